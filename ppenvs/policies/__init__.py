"""What a player does with what it sees, and the files that hold that.

A new kind of policy is a subclass of ``Policy`` and a line in ``files.KINDS``. Its file is its
``arrays``. One that answers raw values in its own way, as a bid function does, overrides
``probabilities``.
"""

from ppenvs.core.sampling import draw_rows
from ppenvs.policies.base import Policy
from ppenvs.policies.capped import CappedPolicy
from ppenvs.policies.files import load_policy
from ppenvs.policies.function import FunctionPolicy
from ppenvs.policies.network import ContextFeatures, NetworkPolicy
from ppenvs.policies.sampler import ActionSampler
from ppenvs.policies.seating import (
    Behavior,
    as_behavior,
    as_policy,
    as_profile,
    as_staged_policy,
    policy_table,
)
from ppenvs.policies.staged import StagedPolicy, TreePolicy
from ppenvs.policies.table import TablePolicy, UniformPolicy

__all__ = [
    "ActionSampler",
    "Behavior",
    "CappedPolicy",
    "ContextFeatures",
    "FunctionPolicy",
    "NetworkPolicy",
    "Policy",
    "StagedPolicy",
    "TablePolicy",
    "TreePolicy",
    "UniformPolicy",
    "as_behavior",
    "as_policy",
    "as_profile",
    "as_staged_policy",
    "draw_rows",
    "load_policy",
    "policy_table",
]
