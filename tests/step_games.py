"""A user's own game of several moves, for the tests of logs and environments."""

import numpy as np

from ppenvs.engine.stages import StagedGame

DIE = (0.7, 0.2, 0.1)


def race(steps=3, prize=1.0, **options):
    """Each player stakes 0 or 1 in secret, and a skewed public die moves a marker. At 2 it ends."""

    def move(at, actions, outcome):
        marker = np.minimum(at.state["marker"] + outcome, 2)
        return {"marker": marker}, {"die": outcome}, marker == 2

    def pay(move):
        pairs = zip(move.at.types, move.actions, strict=True)
        return [stake * (prize * own * move.outcome - 0.25) for own, stake in pairs]

    return StagedGame.from_functions(
        types=[[0, 1], [0, 1, 2]],
        actions=[["hold", "stake"], ["hold", "stake"]],
        steps=steps,
        state={"marker": 3},
        signals={"die": 3},
        outcomes=3,
        move=move,
        pay=pay,
        chance=lambda at, actions: DIE,
        prior=np.outer([0.8, 0.2], [0.5, 0.3, 0.2]),
        **options,
    )
