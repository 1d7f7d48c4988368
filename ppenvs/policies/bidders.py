"""Whatever a user offers as a policy, in a seat of an auction with continuous bids."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.continuous import ContinuousLayout, ContinuousSpec, checked_bids
from ppenvs.core.continuous_prior import refuse_grids
from ppenvs.core.sampling import Bits, uniform
from ppenvs.engine import Game
from ppenvs.policies.base import Policy
from ppenvs.policies.function import LARGEST_BATCH, TRIALS, Batched, reply_of

if TYPE_CHECKING:
    from ppenvs.policies.bid_function import BidFunction

CONTINUOUS_KINDS = ("bid_schedule", "bid_function")
"""The kinds of saved policy that make continuous bids."""
ANSWER = "a policy function's answer"
FEWEST_BATCHED = 256
"""Fewer observations are given to a function one at a time, without finding out if it need be."""
BATCH_AGREEMENT = 1e-5
"""Of the highest bid. A float32 network's answers to a batch and to one row differ by less."""


class Bidder(Policy):
    """A seated policy, whose bids are as the game counts them.

    Args:
        spec: The description of the game.
        player: The seat.
    """

    spec: ContinuousSpec

    def __init__(self, spec: ContinuousSpec, player: int) -> None:
        super().__init__(spec, player)
        self._layout = ContinuousLayout(spec)

    @property
    def is_random(self) -> bool:
        """Whether it may make different bids with one type."""
        return False

    def bids(self, bits: Bits, types: Array) -> Array:
        """One bid ``[n]`` for each of ``types``, with ``bits`` as the source of randomness."""
        return self.spec.played(self._offers(bits, self._observations(types)))

    def _observations(self, types: Array) -> Array:
        return self._layout.observations(self.player, None, types)

    @abstractmethod
    def _offers(self, bits: Bits, observations: Array) -> Array:
        """The bids ``[n]``, which may be out of range."""

    def at(self, contexts: Array) -> Array:
        """Raise ``ValueError``, since there is no table of probabilities for any ``contexts``."""
        refuse_grids()

    def arrays(self) -> dict[str, Array]:
        """None are needed to tell it from others of its kind."""
        return {}


class UniformBidder(Bidder):
    """Draws its bid evenly from the whole range, whatever its type."""

    kind = "uniform"
    is_random = True

    def _offers(self, bits: Bits, observations: Array) -> Array:
        return self.spec.highest_bid * uniform(bits, len(observations))


class PolicyBidder(Bidder):
    """Bids as a ``Policy`` of one of the ``CONTINUOUS_KINDS`` acts."""

    kind = "policy"

    def __init__(self, spec: ContinuousSpec, player: int, policy: Policy) -> None:
        super().__init__(spec, player)
        self._policy = policy

    def _offers(self, bits: Bits, observations: Array) -> Array:
        return np.ravel(self._policy.act(observations)).astype(np.float64)

    def arrays(self) -> dict[str, Array]:
        """The bytes of the policy's own arrays, some of which may be text."""
        stored = self._policy.arrays()
        return {name: np.frombuffer(array.tobytes(), np.uint8) for name, array in stored.items()}


class FunctionBidder(Bidder):
    """A function from one observation to a bid.

    It is given whole batches if it is seen to answer them as it answers their rows one by one.
    """

    kind = "function"

    def __init__(
        self, spec: ContinuousSpec, player: int, function: Callable[[Array], object]
    ) -> None:
        super().__init__(spec, player)
        self._function = function

    def arrays(self) -> dict[str, Array]:
        """A function has none, so this raises ``ValueError``."""
        raise ValueError("a function cannot be saved as a policy; save a BidSchedule of its bids")

    def _reply(self, observation: Array) -> object:
        reply = reply_of(self._function, observation)
        return reply.copy() if isinstance(reply, np.ndarray) else reply  # it may reuse its array

    def _ask_at_once(self, observations: Array) -> Array:
        return checked_bids(ANSWER, self._reply(observations), len(observations))

    def _ask_each(self, observations: Array) -> Array:
        replies = [self._reply(observation) for observation in observations]
        with suppress(ValueError):  # replies of one shape are read together, which is quicker
            return checked_bids(ANSWER, replies, len(replies))
        return np.concatenate([checked_bids(ANSWER, reply, 1) for reply in replies])

    @cached_property
    def _probes(self) -> Array:
        """Observations that are spread evenly over the seat's types."""
        low, high = self.spec.types[self.player].values
        count = TRIALS // 2  # each is asked twice
        return self._observations(low + (high - low) * (np.arange(count) + 0.5) / count)

    @cached_property
    def _probe_answers(self) -> Array:
        return self._ask_each(self._probes)

    @cached_property
    def is_random(self) -> bool:
        """Whether it changed any answer when it was asked again."""
        return not np.array_equal(self._ask_each(self._probes), self._probe_answers)

    @cached_property
    def _takes_batches(self) -> bool:
        twice = np.concatenate([self._probes, self._probes])
        try:
            first, second = np.split(self._ask_at_once(twice), 2)
        except Exception:  # a function of one observation may fail on a batch in any way
            return False
        if self.is_random:
            return not np.array_equal(first, second)  # or else one draw serves the whole batch
        tolerance = BATCH_AGREEMENT * self.spec.highest_bid
        return np.allclose([first, second], self._probe_answers, rtol=0, atol=tolerance)

    def _offers(self, bits: Bits, observations: Array) -> Array:
        is_declared = isinstance(self._function, Batched)
        if not is_declared and (len(observations) < FEWEST_BATCHED or not self._takes_batches):
            return self._ask_each(observations)
        batches = np.array_split(observations, -(-len(observations) // LARGEST_BATCH))
        return np.concatenate([self._ask_at_once(batch) for batch in batches])


def as_bidder(
    game: Game, policy: object, player: int, strict: bool = False, opponent: bool = False
) -> Bidder:
    """``as_policy`` for a game with continuous types and bids."""
    spec = cast(ContinuousSpec, game.spec)
    if isinstance(policy, Bidder) and (policy.spec, policy.player) == (spec, player):
        return policy
    if policy is None:
        return UniformBidder(spec, player)
    if callable(policy) and not isinstance(policy, Policy):
        return FunctionBidder(spec, player, policy)
    if not isinstance(policy, Policy) or policy.kind not in CONTINUOUS_KINDS:
        raise ValueError(
            "a policy for continuous bids is a function from an observation to a bid, one that "
            "solve, best_response or fit made for such bids, or None, "
            f"and not a {type(policy).__name__}"
        )
    cause = _other_purpose(game, policy, player, strict, opponent)
    if cause is not None:
        raise ValueError(
            f"the policy was made for {cause}; to use it here anyway, pass its method policy.act"
        )
    return PolicyBidder(spec, player, policy)


def _other_purpose(
    game: Game, policy: Policy, player: int, strict: bool, opponent: bool
) -> str | None:
    """What the policy is for, if not this seat. One from a user's own log may take any seat."""
    spec = cast(ContinuousSpec, game.spec)
    if policy.kind == "bid_function":
        rules = cast("BidFunction", policy).terms.rules
        if rules != spec.rules:
            return f"{rules} auctions, not {spec.rules}"
    if policy.fingerprint is None:
        return None
    if policy.game not in (None, game.name):
        return f"the game {policy.game}, not {game.name}"
    if policy.player != player and (strict or not spec.symmetric):
        return f"player {policy.player}, not player {player}"
    if not opponent and policy.fingerprint != game.fingerprint:
        return "another game, with other players, types or limits on the bids"
    return None
