"""The former names of ``KnownRules`` and ``MECHANISMS``, until their last users have moved."""

from ppenvs.mechanisms.known import KnownRules
from ppenvs.mechanisms.registry import MECHANISMS

KINDS = MECHANISMS


class Mechanism(KnownRules):
    @property
    def alike(self) -> bool:
        return self.mechanism.alike

    def sells(self, seat: int) -> bool:
        return self.mechanism.sells(seat)
