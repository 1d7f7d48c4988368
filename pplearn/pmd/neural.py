"""The neural critic and actor. This is the only module that imports PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.models.terms import Points, Vocabulary
from pplearn.pmd.actors import ParametricActor
from pplearn.pmd.critics import Envelope
from pplearn.task import Task

try:
    import torch
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'neural parts need PyTorch, the "torch" extra: pip install ".[torch]"'
    ) from None


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain nothing from threads, and lose a great deal on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Networks:
    """Some ReLU networks of one shape, trained side by side. All randomness comes from ``rng``."""

    def __init__(
        self, count: int, widths: Sequence[int], device: str, rng: np.random.Generator, rate: float
    ) -> None:
        try:
            self.device = torch.zeros(1, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(
                f"the device {device!r} is not available: {str(error).splitlines()[0]}"
            ) from None
        self.parameters = []
        for inputs, outputs in pairwise(widths):
            weights = rng.standard_normal((count, inputs, outputs)) * np.sqrt(2 / inputs)
            self.parameters += [
                self.tensor(part).requires_grad_()
                for part in (weights, np.zeros((count, 1, outputs)))
            ]
        self.optimizer = torch.optim.Adam(self.parameters, rate)

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(np.asarray(values, np.float32), device=self.device)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        for index in range(0, len(self.parameters), 2):
            values = (values.relu() if index else values) @ self.parameters[
                index
            ] + self.parameters[index + 1]
        return values

    def descend(self, loss: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


@dataclass(frozen=True)
class NeuralCritic:
    """An approximation: the least prediction of a few networks, where equation 11 asks for all of them.

    Each is fitted from its own random start. Those within β of the best loss count, and by default all do.
    A finite ensemble lies inside the version space, so this envelope is less pessimistic than the true one.
    """

    device: str = "cpu"
    members: int = 4
    width: int = 64
    steps: int = 2500
    batch: int = 256

    @one_thread()
    def __call__(self, task: Task, beta: float | None) -> Envelope:
        counts, rng, vocabulary = (
            task.counts,
            np.random.default_rng(task.seed),
            Vocabulary(task.spec),
        )

        def inputs(codes: Sequence[Array]) -> Array:
            """The regression's variables, and the sign of each difference."""
            points, columns = Points(vocabulary, codes), [np.ones(1)]
            for index, variable in enumerate(vocabulary.variables):
                columns.append(points.values(index))
                if variable.parity is not None:
                    columns.append(np.sign(points.values(index) - variable.parity))
            return np.stack(
                [np.broadcast_to(c, points.shape) for c in columns], axis=-1, dtype=np.float32
            )

        shares, means = counts.visits / counts.rows, counts.mean(task.player)
        centre, unit = means.mean(), means.std() or 1.0
        cells = rng.choice(len(means), min(2**19, 4 * counts.rows), p=shares)
        sample = inputs([code[cells] for code in counts.codes])
        networks = Networks(
            self.members, [sample.shape[1], self.width, self.width, 1], self.device, rng, 3e-3
        )
        x, y = networks.tensor(sample), networks.tensor((means[cells, None] - centre) / unit)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(networks.optimizer, self.steps)
        for _ in range(self.steps):
            rows = torch.as_tensor(
                rng.integers(len(x), size=(self.members, self.batch)), device=networks.device
            )
            networks.descend((networks(x[rows]) - y[rows]).square().mean())
            schedule.step()

        @torch.no_grad()
        def predict(features: torch.Tensor) -> Array:
            outputs = torch.cat([networks(block) for block in features.split(2048)], dim=1)
            return centre + unit * outputs[:, :, 0].cpu().numpy()

        risks = ((predict(x) - means[cells]) ** 2).mean(axis=1)
        tolerance = float(np.ptp(risks)) if beta is None else beta
        kept = risks - risks.min() <= tolerance

        @one_thread()
        def lower(codes: Sequence[Array]) -> Array:
            features = inputs(codes)
            return (
                predict(networks.tensor(features).flatten(0, -2))[kept]
                .min(axis=0)
                .reshape(features.shape[:-1])
            )

        return Envelope(lower, tolerance)


class NeuralActor(ParametricActor):
    """A ReLU network from the context to every type's logits. A step is a few Adam steps on the objective."""

    FLOOR = 1e-3  # the weight that keeps the logits of actions no longer played on track

    def __init__(
        self,
        spec: Spec,
        seat: int,
        contexts: Array,
        rng: np.random.Generator,
        device: str = "cpu",
        width: int = 64,
        steps: int = 8,
    ) -> None:
        super().__init__(spec, seat, contexts, rng, most_features=8)
        self.steps = steps
        self._network = Networks(
            1, [self.inputs.shape[1], width, width, prod(self.shape)], device, rng, 3e-3
        )
        self._network.parameters[-2].data.zero_()
        self._inputs = self._network.tensor(self.inputs)

    def parameters(self) -> list[Array]:
        parts = [part.detach().cpu().numpy()[0] for part in self._network.parameters]
        return [part[0] if index % 2 else part for index, part in enumerate(parts)]

    def _log_policy(self, batch: Array) -> torch.Tensor:
        return self._network(self._inputs[batch]).reshape(-1, *self.shape).log_softmax(dim=2)

    @one_thread()
    @torch.no_grad()
    def probabilities(self, batch: Array) -> Array:
        return self._log_policy(batch).exp().cpu().numpy()

    @one_thread()
    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        with torch.no_grad():
            target = (
                (self._log_policy(batch) + self._network.tensor(gains))
                .log_softmax(dim=2)
                .clamp(min=-20)
            )
        mass = self._network.tensor(weights[:, :, None])
        for _ in range(self.steps):
            current = self._log_policy(batch)
            error = current - target
            self._network.descend(
                (mass * (current.clamp(min=-40).exp() * error + self.FLOOR * error.square())).sum()
            )
