"""From a game's prior and rules to a ``Payoff``, in the smallest form that holds it."""

from typing import cast

import numpy as np

from ppenvs.core.checks import require_memory
from ppenvs.core.grids import Context
from ppenvs.core.limits import MOST_SAMPLED_CONTEXTS
from ppenvs.core.priors import LazyPrior, Prior
from ppenvs.core.progress import working
from ppenvs.engine.cells import probes
from ppenvs.engine.rewards import MeanRewards
from ppenvs.payoffs import PAIRS, Payoff, dense_payoff, require_table, tracing

TRACING_TOLERANCE = 1e-12
"""The relative error that reordering a few sums and products can explain."""


@working("building the payoff")
def compile_payoff(prior: Prior, rewards: MeanRewards, player: int) -> Payoff:
    """A player's expected reward as a function of everyone's policies.

    Args:
        prior: The distribution of the context and the types.
        rewards: The game's expected rewards.
        player: Whose reward it is.

    Returns:
        A payoff that needs no table over all players where the rules allow, and else a dense one.

    Raises:
        TooLargeError: The payoff does not fit in memory.
    """
    spec = rewards.spec
    payoff = rewards.rules.structured_payoff(spec, prior, player, rewards.relative)
    if payoff is None and spec.players == 2:
        payoff = _factored(prior, rewards, player)
    if payoff is not None:
        return payoff
    weights = prior.table()
    require_table(spec.shape)
    return dense_payoff(weights, rewards.table(player))


def _factored(prior: Prior, rewards: MeanRewards, player: int) -> Payoff | None:
    """Run the rules on symbolic arrays, and keep the result if it agrees with real ones."""
    if rewards.rules.by_code:
        return None
    shape = rewards.spec.shape
    _require_factors(prior, shape)
    weights = prior.table()
    cells = probes(shape)
    expected = rewards.at(cells)[player]
    mesh = np.ix_(*map(np.arange, shape))
    symbols = [_symbolic(values) for values in rewards.raw_values(mesh)]
    try:
        with np.errstate(all="ignore"):
            traced = rewards.pay(symbols)[player]
            error = np.abs(tracing.evaluate_at(traced, cells, shape) - expected).max()
            if error <= TRACING_TOLERANCE * np.abs(expected).max():
                return tracing.factored_payoff(traced, weights, shape)
    except (tracing.NoStructureError, TypeError, AttributeError, IndexError, ValueError):
        pass  # the rules ran on real arrays above, so only the symbolic ones failed them
    return None


def _symbolic(values: Context) -> Context:
    """A raw value, or each component of a vector, as a symbol that stands in for an array."""
    if isinstance(values, tuple):
        return cast(Context, tuple(map(tracing.Traced.of, values)))
    return cast(Context, tracing.Traced.of(values))


def _require_factors(prior: Prior, shape: tuple[int, ...]) -> None:
    """Refuse a game whose tables over pairs of axes would not fit in memory."""
    contexts = prior.contexts
    if isinstance(prior, LazyPrior) and contexts > MOST_SAMPLED_CONTEXTS:
        return  # its own refusal has better advice
    entries = sum(shape[first] * shape[second] for first, second in PAIRS)
    # About four terms in each context, and eight temporaries, of 8 bytes an entry.
    size = 8.0 * (4 * contexts + 8) * entries
    advice = "use fewer types, actions or contexts"
    require_memory(size, f"the payoff of a game of shape {shape}", advice)
