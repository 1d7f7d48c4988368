"""The Bellman errors of a class's infosets, in expectation and on one episode.

For an infoset's Q-function f, its policy π_φ, and each step h and feature j:

    target    y = what the step earned of feature j + f_{h+1}(s_{h+1}, π_φ(s_{h+1}))
    residual  ℓ = (f_h(s_h, a_h) − y) / B
    backup    (T_M f)_h(s, a) = E_M[y | s, a]
    D_av      = max over j of the mean over h of (E_{M,π} ℓ)²
    D_sq      = the mean over h of Σ_j E_{M,π} ((f_h − (T_M f)_h)(s_h, a_h) / B)²

D_av and D_sq are the average and squared estimation errors of Liu, Wei and Zimmert, and B is the
largest reward of a step. In ``einsum``, f is an infoset, l a law, k an arm and t a next state.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.episodic.mdp import Mdp
from pplearn.online.problems.base import Moves


class BellmanErrors:
    """Tables of both divergences, and the residuals from which a learner estimates them.

    Args:
        rules: Each law's rules.
        mean_rewards: ``[L, H, S, A, J]``: what one step expects to earn of each feature.
        q_functions: ``[Φ, H, S, A, J]``: each infoset's predictions.
        infoset_policies: ``[Φ, H, S]``: each infoset's policy.
        arm_policies: ``[K, H, S]``: each arm's policy.
        bound: B.

    Attributes:
        start_values: ``[Φ, J]``: what each infoset predicts for a whole episode of its policy.

    Raises:
        TooLargeError: If the tables would not fit in memory.
    """

    def __init__(
        self,
        rules: Sequence[Mdp],
        mean_rewards: Array,
        q_functions: Array,
        infoset_policies: Array,
        arm_policies: Array,
        bound: float,
    ) -> None:
        infosets, steps, _, _, features = q_functions.shape
        # For each law, about four float64 copies of the errors [Φ, H, S, A, J] and [Φ, K, H, J].
        entries = q_functions.size + infosets * len(arm_policies) * steps * features
        require_memory(
            32.0 * len(rules) * entries,
            "this class's table of Bellman errors",
            "use fewer steps, states or models",
        )
        self._q_functions = q_functions
        self._bound = bound

        own_actions = infoset_policies[..., None, None]
        values = np.take_along_axis(q_functions, own_actions, axis=3).squeeze(axis=3)
        self.start_values = values[:, 0, rules[0].start]
        self._next_values = np.zeros_like(values)
        self._next_values[:, :-1] = values[:, 1:]

        transitions = np.array([mdp.transitions for mdp in rules])
        continuation = np.einsum(
            "lhsat,fhtj->flhsaj", transitions, self._next_values, optimize=True
        )
        self._backups = mean_rewards + continuation
        errors = (q_functions[:, None] - self._backups) / bound

        visits = np.array([mdp.occupancy(arm_policies) for mdp in rules])
        mean_errors = np.einsum("lkhsa,flhsaj->flkhj", visits, errors, optimize=True)
        by_feature = (mean_errors**2).mean(axis=3)
        squared = np.einsum("lkhsa,flhsaj->flk", visits, errors**2, optimize=True)
        self._divergences = {"average": by_feature.max(axis=-1), "squared": squared / steps}

    def divergence(self, kind: str, rho: Array) -> Array:
        """Average a divergence over the infosets.

        Args:
            kind: ``"squared"`` or ``"average"``.
            rho: ``[Φ]``: their weights.

        Returns:
            ``[L, K]``: the mean divergence if the law is true and the arm is played.
        """
        table = self._divergences[kind]
        infosets, laws, arms = table.shape
        return (rho @ table.reshape(infosets, -1)).reshape(laws, arms)

    def _targets(self, moves: Moves, earned: Array) -> Array:
        return earned + self._next_values[:, moves.steps, moves.next_states]

    def residuals(self, moves: Moves, earned: Array) -> Array:
        """Compute each infoset's residuals on one episode.

        Args:
            moves: The episode's H moves.
            earned: ``[H, J]``: what each earned of each feature.

        Returns:
            ``[Φ, H, J]``: ℓ.
        """
        predictions = self._q_functions[:, *moves.decisions]
        return (predictions - self._targets(moves, earned)) / self._bound

    def backup_residuals(self, moves: Moves, earned: Array) -> Array:
        """Compute the residuals with each law's backup in the place of the prediction.

        Args:
            moves: The episode's H moves.
            earned: ``[H, J]``: what each earned of each feature.

        Returns:
            ``[Φ, L, H, J]``: (T_M f − y) / B.
        """
        predictions = self._backups[:, :, *moves.decisions]
        return (predictions - self._targets(moves, earned)[:, None]) / self._bound
