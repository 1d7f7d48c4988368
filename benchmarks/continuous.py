"""Solves random continuous auctions among unequal bidders: python benchmarks/continuous.py"""

import time

import numpy as np

import ppenvs
import pplearn

SEED = 2026
GAMES = 40  # under each of the rules


def random_arguments(name: str, rng: np.random.Generator) -> dict:
    """Two to six bidders, whose supports within [0, 2] and tilts all differ."""
    players = int(rng.integers(2, 7))
    lows = rng.uniform(0, 0.8, players) * rng.integers(2)
    highs = lows + rng.uniform(0.2, 1.2, players)
    arguments = {
        "players": players,
        "support": np.c_[lows, highs],
        "strength": rng.uniform(-3, 3, players),
    }
    if name == "procurement":
        return arguments | {"budget": rng.uniform(0.6, 2.5)}
    return arguments | {"reserve": rng.uniform(0, 0.7) * rng.integers(2)}


def main() -> None:
    rng = np.random.default_rng(SEED)
    print("| Rules | Median gap | Largest gap | Median seconds | Most seconds |")
    print("| --- | --- | --- | --- | --- |")
    for name in ["first_price", "procurement", "all_pay"]:
        gaps, seconds = [], []
        for _ in range(GAMES):
            game = ppenvs.make_game(name, continuous=True, **random_arguments(name, rng))
            start = time.process_time()
            gaps.append(pplearn.solve(game).gap)
            seconds.append(time.process_time() - start)
        gap_cells = f"{np.median(gaps):.1e} | {max(gaps):.1e}"
        print(f"| `{name}` | {gap_cells} | {np.median(seconds):.1f} | {max(seconds):.1f} |")


if __name__ == "__main__":
    main()
