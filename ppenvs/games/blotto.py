"""Colonel Blotto's game with private budgets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array, Values, distribution, number
from ppenvs.core.grids import Context
from ppenvs.core.lattices import simplex_grid, unit_grid
from ppenvs.core.limits import MOST_ISSUES
from ppenvs.core.priors import Prior
from ppenvs.core.spec import Spec
from ppenvs.engine import Game, Rules
from ppenvs.games.setting import Options, Setting
from ppenvs.mechanisms.base import Bids
from ppenvs.mechanisms.one_item import SCORE_DECIMALS
from ppenvs.payoffs import FactoredPayoff, Payoff
from ppenvs.payoffs.factored import KroneckerTerm
from ppenvs.payoffs.relabelled import RelabelledPair


def _force(budget: Values, share: Values) -> Array:
    """Rounded, so that equal forces tie."""
    return np.round(np.multiply(budget, share), SCORE_DECIMALS)


def _taken(ours: Values, theirs: Values) -> Values:
    return (1 + np.sign(ours - theirs)) / 2


@dataclass(frozen=True)
class Blotto(Rules):
    """The rules of ``blotto``.

    Attributes:
        weights: What each field is worth. They sum to 1.
    """

    weights: tuple[float, ...]

    @property
    def monotone(self) -> bool:
        """A larger budget never takes fewer fields."""
        return True

    def __call__(self, context: Context, types: Bids, actions: Bids) -> Sequence[Values]:
        """The weight of the fields that each side takes."""
        won: Values = 0.0
        for weight, ours, theirs in zip(self.weights, *actions, strict=True):
            won = won + weight * _taken(_force(types[0], ours), _force(types[1], theirs))
        return won, 1 - won

    def structured_payoff(self, spec: Spec, prior: Prior, player: int, relative: bool) -> Payoff:
        """A sum over the fields, in each of which only the two forces matter."""
        beliefs = prior.table()
        parts = []
        for field, weight in enumerate(self.weights):
            forces, effects = [], []
            for budgets, splits in zip(spec.types, spec.actions, strict=True):
                sent = _force(budgets.values[:, None], splits.values[:, field])
                distinct, codes = np.unique(sent, return_inverse=True)
                forces.append(distinct)
                effects.append(codes.reshape(sent.shape))
            first_takes = np.asarray(_taken(forces[0][None, :, None], forces[1]))
            taken = 1 - first_takes if player else first_takes
            reward = weight * (2 * taken - 1 if relative else taken)
            ones = [np.ones((1, len(spec.types[seat]), len(forces[seat]))) for seat in (0, 1)]
            term = KroneckerTerm(beliefs, reward, *ones)
            parts.append((FactoredPayoff([term], (*beliefs.shape, *map(len, forces))), effects))
        return RelabelledPair(parts)


def blotto(
    weights: Sequence[float] = (0.5, 0.3, 0.2), power: float = 1.0, **options: Unpack[Options]
) -> Game:
    """Two colonels split private budgets over some fields, and the larger force takes each field.

    Each earns the `weights` of the fields that it takes, and half of those that tie. The rewards
    sum to 1, so the game is zero-sum as it stands. Each colonel alone knows its budget B, whose
    distribution function on [0, 1] is B^`power`. Everyone knows the context: which side tends to
    have more. An action is each field's share of the budget, with `actions` levels each: 11 unless
    told otherwise. If `power` is at most 1, splitting in proportion to the weights is optimal.
    """
    sized: Options = {"actions": 11, **options}
    setting = Setting(**sized)
    setting.two_players("blotto")
    worth = distribution("weights", weights)
    if worth.ndim != 1 or not 2 <= len(worth) <= MOST_ISSUES:
        raise ValueError(f"weights must list 2 to {MOST_ISSUES} fields, not {weights!r}")
    if min(setting.actions) < 2:
        raise ValueError("a field's share of the budget needs actions of at least 2")
    exponent = 1 / number("power", power, 0, strict=True)
    names = [f"field {field + 1}" for field in range(len(worth))]
    budgets = [unit_grid(levels) ** exponent for levels in setting.types]
    splits = [simplex_grid(levels, names) for levels in setting.actions]
    return setting.build(Blotto(tuple(worth.tolist())), "colonel", budgets, splits)
