"""Correlated types with given distributions, as a mixture over one hidden factor."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize, require_memory
from ppenvs.core.priors import MixturePrior

FACTOR_REACH = 6.5
"""Standard deviations of the hidden factor that are covered. The tails beyond hold under 1e-10."""
STEPS_A_SIDE = 10
"""Steps of the factor on each side of 0, divided by the deviation that is a player's own. The
trapezoid rule converges geometrically once its step resolves that deviation."""
MOST_STEPS_A_SIDE = 1000
"""The cap on those steps, which is reached at a correlation of 0.9999."""


def copula(marginals: Sequence[Array], correlation: float, contexts: int) -> MixturePrior:
    """Couple the players' types by a Gaussian copula.

    Args:
        marginals: Each player's distribution of types, ``[C, X]`` or ``[1, X]``.
        correlation: Of the normals behind the types. It can be negative only for two players.
        contexts: The number of contexts, which are equally likely.

    Returns:
        The prior.

    Raises:
        TooLargeError: The prior does not fit in memory.
    """
    if not correlation:
        weights = np.full((contexts, 1), 1 / contexts)
        return MixturePrior(weights, [marginal[:, None] for marginal in marginals])
    from scipy.special import ndtr, ndtri

    shared = np.sqrt(abs(correlation))
    own = np.sqrt(1 - abs(correlation))
    steps = int(min(STEPS_A_SIDE / own, MOST_STEPS_A_SIDE))
    factor = np.linspace(-FACTOR_REACH, FACTOR_REACH, 2 * steps + 1)
    entries = len(factor) * sum(marginal.size for marginal in marginals)
    require_memory(16.0 * entries, "this prior", "use fewer contexts")

    conditionals = []
    for seat, marginal in enumerate(marginals):
        cuts = ndtri(marginal.cumsum(axis=1)[:, :-1].clip(0, 1))
        loading = -shared if correlation < 0 and seat == 1 else shared
        below = ndtr((cuts[:, None, :] - loading * factor[:, None]) / own)
        conditionals.append(np.diff(below, prepend=0, append=1).clip(0))
    density = normalize(np.exp(-(factor**2) / 2))
    return MixturePrior(np.tile(density / contexts, (contexts, 1)), conditionals)
