"""What can be learned about a user's game by playing it: its reward ranges, and its faults."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import stream
from ppenvs.engine.stages.information import key_radix, number_histories
from ppenvs.engine.stages.playing import Playable, play, uniform_choice
from ppenvs.engine.survey import SUM_TOLERANCE, Ranges, checked_ranges

SAMPLED_EPISODES = 4096
"""Episodes that stand in for a tree that is too large. They take hundredths of a second."""


def sampled_totals(game: Playable) -> Array:
    """Play some uniform episodes twice, and check the rules on the way.

    Args:
        game: A game without noise.

    Returns:
        Each seat's total reward ``[P, n]``.

    Raises:
        ValueError: A mask leaks hidden information, or a function is random.
    """
    totals, trace = _checked_episodes(game)
    again, second_trace = _checked_episodes(game)
    if not np.array_equal(totals, again) or trace != second_trace:
        raise ValueError(
            "the rules must not be random; leave randomness to chance, and noisy rewards to noise="
        )
    return totals


def _checked_episodes(game: Playable) -> tuple[Array, list[bytes]]:
    """Each seat's totals, and the bytes of every state and history that occurred."""
    layout, players = game.protocol.layout, game.protocol.players
    totals = np.zeros((players, SAMPLED_EPISODES))
    keys = np.zeros((players, SAMPLED_EPISODES), np.int64)
    trace = []
    choosers = [uniform_choice] * players
    for episodes, move, rewards, masks in play(game, choosers, stream(0), SAMPLED_EPISODES):
        totals[:, episodes] += rewards
        for seat, legal in enumerate(masks):
            own = keys[seat, episodes] if move.at.step else move.at.types[seat]
            _, _, histories = number_histories(seat, move.at.step, own, legal)
            keys[seat, episodes] = histories * key_radix(layout) + layout.events(move, seat)
        trace += [codes.tobytes() for codes in (keys[:, episodes], *move.state.values())]
    return totals, trace


def measured_ranges(
    totals: Array, declared: tuple[float, float] | None
) -> tuple[Ranges, float | None]:
    """Each seat's range of totals, and their constant sum if two players have one.

    Args:
        totals: Each seat's total reward ``[P, n]`` in some episodes.
        declared: The user's range, or None.

    Returns:
        The ranges, and the sum or None.

    Raises:
        ValueError: A total lies outside the declared range.
    """
    sums = totals.sum(axis=0)
    slack = SUM_TOLERANCE * np.abs(totals).max()
    constant_sum = None
    if len(totals) == 2 and np.ptp(sums) <= slack:
        constant_sum = 0.0 if abs(sums[0]) <= slack else float(sums[0])
    seen = tuple((float(own.min()), float(own.max())) for own in totals)
    if declared is None:
        return seen, constant_sum
    return checked_ranges(declared, seen, constant_sum), constant_sum
