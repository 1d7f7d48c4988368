"""The neural critic and actor. This is the only module that imports PyTorch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.models.rewards.terms import Points, Vocabulary
from pplearn.pmd.actors import ParametricActor
from pplearn.pmd.critics import Envelope
from pplearn.task import Task

try:
    import torch
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        'neural parts need PyTorch, the "torch" extra: pip install ".[torch]"'
    ) from None

LEARNING_RATE = 3e-3  # three times Adam's usual rate, as these networks are small and shallow
MOST_SAMPLED = 2**19  # cells to train a critic on, which is about what its steps can visit
SAMPLES_A_ROW = 4  # so that drawing the cells misses few of a small log's
PREDICTED_ROWS = 2048  # at a time, so that the hidden layers stay in the cache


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
    """Some ReLU networks of one shape, trained side by side.

    Args:
        count: The number of networks.
        widths: The sizes of the input, the hidden layers and the output.
        device: Where they run.
        rng: The source of all their randomness.

    Raises:
        ValueError: If the device is not available.
    """

    def __init__(
        self, count: int, widths: Sequence[int], device: str, rng: np.random.Generator
    ) -> None:
        try:
            self.device = torch.zeros(1, device=device).device
        except (RuntimeError, AssertionError) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"the device {device!r} is not available: {reason}") from None
        self.layers = []
        for inputs, outputs in pairwise(widths):
            weights = rng.standard_normal((count, inputs, outputs)) * np.sqrt(2 / inputs)
            biases = np.zeros((count, 1, outputs))
            self.layers.append([self.tensor(part).requires_grad_() for part in (weights, biases)])
        parameters = [part for layer in self.layers for part in layer]
        self.optimizer = torch.optim.Adam(parameters, LEARNING_RATE)

    def tensor(self, values: Array) -> torch.Tensor:
        """An array, in single precision on the networks' device."""
        return torch.tensor(np.asarray(values, np.float32), device=self.device)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """The outputs ``[count, rows, outputs]``, for shared inputs or each network's own."""
        *hidden, (weights, biases) = self.layers
        for hidden_weights, hidden_biases in hidden:
            values = (values @ hidden_weights + hidden_biases).relu()
        return values @ weights + biases

    def descend(self, loss: torch.Tensor) -> None:
        """Take one step of Adam."""
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def _inputs(vocabulary: Vocabulary, codes: Sequence[Array]) -> Array:
    """``[..., inputs]``: the regression's variables, and the sign of each difference."""
    points = Points(vocabulary, codes)
    columns = [np.ones(1)]
    for index, variable in enumerate(vocabulary.variables):
        columns.append(points.values(index))
        if variable.parity is not None:
            columns.append(np.sign(points.values(index) - variable.parity))
    full = [np.broadcast_to(column, points.shape) for column in columns]
    return np.stack(full, axis=-1, dtype=np.float32)


@dataclass(frozen=True)
class NeuralCritic:
    """The least prediction of a few networks, where equation 11 asks for all of them.

    Each is fitted from its own random start. A finite ensemble lies inside the version space, so
    this envelope is less pessimistic than the true one.

    Attributes:
        device: Where the networks run.
        members: The number of networks.
        width: The size of each of their two hidden layers.
        steps: The steps of training.
        batch: The cells in a step.
    """

    device: str = "cpu"
    members: int = 4
    width: int = 64
    steps: int = 2500
    batch: int = 256

    def _trained(self, inputs: Array, targets: Array, rng: np.random.Generator) -> Networks:
        widths = [inputs.shape[1], self.width, self.width, 1]
        networks = Networks(self.members, widths, self.device, rng)
        x, y = networks.tensor(inputs), networks.tensor(targets[:, None])
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(networks.optimizer, self.steps)
        for _ in range(self.steps):
            drawn = rng.integers(len(x), size=(self.members, self.batch))
            rows = torch.as_tensor(drawn, device=networks.device)
            networks.descend((networks(x[rows]) - y[rows]).square().mean())
            schedule.step()
        return networks

    @one_thread()
    def __call__(self, task: Task, beta: float | None) -> Envelope:
        """Train the networks.

        Args:
            task: The log and the learner's seat.
            beta: Networks whose loss is within this of the best count. By default, all do.

        Returns:
            The envelope.
        """
        counts = task.counts
        rng = np.random.default_rng(task.seed)
        vocabulary = Vocabulary(task.spec)
        means = counts.mean(task.player)
        centre, unit = means.mean(), means.std() or 1.0
        samples = min(MOST_SAMPLED, SAMPLES_A_ROW * counts.rows)
        cells = rng.choice(len(means), samples, p=counts.visits / counts.rows)
        sample = _inputs(vocabulary, [code[cells] for code in counts.codes])
        networks = self._trained(sample, (means[cells] - centre) / unit, rng)

        @torch.no_grad()
        def predict(inputs: Array) -> Array:
            blocks = networks.tensor(inputs).flatten(0, -2).split(PREDICTED_ROWS)
            outputs = torch.cat([networks(block) for block in blocks], dim=1)
            return centre + unit * outputs[:, :, 0].cpu().numpy()

        risks = ((predict(sample) - means[cells]) ** 2).mean(axis=1)
        tolerance = float(np.ptp(risks)) if beta is None else beta
        kept = risks - risks.min() <= tolerance

        @one_thread()
        def lower(codes: Sequence[Array]) -> Array:
            inputs = _inputs(vocabulary, codes)
            return predict(inputs)[kept].min(axis=0).reshape(inputs.shape[:-1])

        return Envelope(lower, tolerance)


class NeuralActor(ParametricActor):
    """A ReLU network from the context to every type's logits.

    Its hidden layers have ``width`` units, and a step is ``steps`` steps of Adam on the objective.
    """

    MOST_FEATURES = 8  # the network makes its own products, so it needs few polynomials
    FLOOR = 1e-3  # the weight that keeps the logits of actions no longer played on track
    LEAST_LOGIT = -20.0  # a target below this is as good as never, and would swamp the loss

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
        super().__init__(spec, seat, contexts, rng, self.MOST_FEATURES)
        self.steps = steps
        widths = [self.inputs.shape[1], width, width, prod(self.shape)]
        self._network = Networks(1, widths, device, rng)
        last_weights, _ = self._network.layers[-1]
        last_weights.data.zero_()  # so that the policy starts uniform
        self._inputs = self._network.tensor(self.inputs)

    def parameters(self) -> list[Array]:
        """Each layer's weights ``[inputs, outputs]`` and then its biases."""
        parts = []
        for weights, biases in self._network.layers:
            parts += [weights[0], biases[0, 0]]
        return [part.detach().cpu().numpy() for part in parts]

    def _log_policy(self, batch: Array) -> torch.Tensor:
        logits = self._network(self._inputs[batch])
        return logits.reshape(-1, *self.shape).log_softmax(dim=2)

    @one_thread()
    @torch.no_grad()
    def probabilities(self, batch: Array) -> Array:
        """The current policy in a batch of contexts, ``[B, X, A]``."""
        return self._log_policy(batch).exp().cpu().numpy()

    @one_thread()
    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        """Move towards the tabular step's policy."""
        with torch.no_grad():
            logits = self._log_policy(batch) + self._network.tensor(gains)
            target = logits.log_softmax(dim=2).clamp(min=self.LEAST_LOGIT)
        mass = self._network.tensor(weights[:, :, None])
        for _ in range(self.steps):
            current = self._log_policy(batch)
            policy = current.clamp(min=2 * self.LEAST_LOGIT).exp()  # denormal numbers are slow
            error = current - target
            self._network.descend((mass * (policy * error + self.FLOOR * error.square())).sum())
