"""The former home of these names, until their last users have moved."""

from ppenvs.policies.base import Policy
from ppenvs.policies.files import load_policy
from ppenvs.policies.table import TablePolicy

__all__ = ["Policy", "TablePolicy", "load_policy"]
