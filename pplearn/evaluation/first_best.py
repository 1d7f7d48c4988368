"""What the best allocation of a market is worth on average: the denominator of efficiency."""

from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.priors import MixturePrior
from ppenvs.core.progress import working
from ppenvs.core.sampling import stream
from ppenvs.engine import Game, blocks

LISTED_STATES = 2**20
"""Up to this many combinations of context and types, a sum over them all takes milliseconds."""
MOST_LISTED_STATES = 2**26
"""Beyond this many, half a gigabyte of prior, only a sum by rank is tried."""
STATES_TRIED = 2**12
"""Sampled states in which a sum by rank must give the first best."""


@working("valuing the best allocation")
def first_best(game: Game) -> Array | None:
    """The expected surplus of the best allocation.

    Args:
        game: A game whose rules have a ``surplus`` account.

    Returns:
        ``[C]``, weighted by the contexts' probabilities. None if the states are too many to list,
        and the best allocation is not worth a weighted sum of the highest private values.
    """
    states = prod(game.state_prior.shape)
    by_rank = _by_rank(game) if states > LISTED_STATES else None
    if by_rank is not None or states > MOST_LISTED_STATES:
        return by_rank
    prior = game.prior
    totals = np.zeros(len(prior))
    for index, codes in blocks([np.arange(size) for size in prior.shape]):
        context, *types = game.raw_values(codes)
        weighted = prior[index] * game.rules.first_best(game.rules.surpluses(context, types))
        totals[index[game.spec.axes.context]] += weighted.reshape(len(weighted), -1).sum(axis=1)
    return totals


def _own_surpluses(game: Game) -> list[Array] | None:
    """Each seat's ``[C, X]``, if that is one number which does not depend on its rivals' types."""
    contexts, *types = map(np.arange, game.state_prior.shape)
    tables = []
    for seat, own in enumerate(types):
        codes = [np.zeros((1, 1), int)] * game.players
        codes[seat] = own[None]
        context, *values = game.raw_values([contexts[:, None], *codes])
        surplus = game.rules.surpluses(context, values)[seat]
        if isinstance(surplus, tuple):
            return None
        tables.append(np.broadcast_to(surplus, (len(contexts), len(own))).clip(0))
    return tables


def _by_rank(game: Game) -> Array | None:
    """The first best where it is a weighted sum of the sorted surpluses, as a sample must show.

    The sum is then an integral over levels of what the seats who reach each level are worth, and
    their number is a sum of coins that are independent given the prior's hidden factor.
    """
    prior, players = game.state_prior, game.players
    surpluses = _own_surpluses(game)
    if surpluses is None or not isinstance(prior, MixturePrior):
        return None
    reaching = np.triu(np.ones((players, players + 1)), 1)  # column k has k seats at a surplus of 1
    worth = np.asarray(game.rules.first_best(list(reaching)))

    contexts, types = prior.sample(stream(0), STATES_TRIED)
    context, *values = game.raw_values([contexts, *types])
    actual = game.rules.first_best(game.rules.surpluses(context, values))
    drawn = [table[contexts, own] for table, own in zip(surpluses, types, strict=True)]
    if not np.allclose(actual, np.diff(worth) @ np.sort(drawn, axis=0)[::-1]):
        return None

    totals = np.zeros(prior.contexts)
    for code, weights in enumerate(prior.weights):
        levels = np.unique(np.concatenate([table[code] for table in surpluses]))
        counts = np.zeros((len(weights), len(levels), players + 1))
        counts[..., 0] = 1
        for table, conditional in zip(surpluses, prior.conditionals, strict=True):
            reaches = (conditional[code] @ (table[code, :, None] >= levels))[..., None]
            counts = counts * (1 - reaches) + np.roll(counts, 1, axis=2) * reaches
        totals[code] = weights @ (counts @ worth) @ np.diff(levels, prepend=0)
    return totals
