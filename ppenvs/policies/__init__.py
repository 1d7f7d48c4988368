"""What a player does with what it sees, and the files that hold that."""

from ppenvs.policies.capped import CappedPolicy
from ppenvs.policies.network import ContextFeatures, NetworkPolicy
from ppenvs.policies.policy import Policy, TablePolicy, draw_rows
from ppenvs.policies.seating import (
    ActionSampler,
    Behavior,
    FunctionPolicy,
    as_behavior,
    as_policy,
    as_profile,
)

__all__ = [
    "ActionSampler",
    "Behavior",
    "CappedPolicy",
    "ContextFeatures",
    "FunctionPolicy",
    "NetworkPolicy",
    "Policy",
    "TablePolicy",
    "as_behavior",
    "as_policy",
    "as_profile",
    "draw_rows",
]
