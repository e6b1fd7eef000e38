"""Training several networks side by side, and stopping them together."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError
from liftwood.experiment.columns import Floats, Mask
from liftwood.neural import descent
from liftwood.neural.architecture import Architecture, Batch, Terms
from liftwood.neural.layers import Role, unpacked
from liftwood.neural.network import ROWS_IN_PASS, in_blocks
from liftwood.neural.sample import Sample, Singles
from liftwood.neural.settings import Settings
from liftwood.progress import progress_bar

_STEPS_IN_CALL = 32
_LEAST_WINDOW = 50
# A smaller gain, as a share of the loss, does not prolong the training.
_LEAST_GAIN = 1e-4
#: The slopes of the penalties on a weight's size and on its square, in units of log-likelihood.
_PENALTIES: dict[Role, tuple[float, float]] = {
    "input": (8.0, 1.0),
    "hidden": (0.0, 1.0),
    "output": (0.0, 1.0),
    "departure": (0.0, 20.0),
    "free": (0.0, 0.0),
}
_TINY = 1e-6


@dataclass(frozen=True)
class Trained:
    #: A row for each network.
    vectors: Singles
    #: The validation loss before training and after each epoch.
    losses: list[float]


def train(architecture: Architecture, sample: Sample, terms: Terms, settings: Settings) -> Trained:
    masks = sample.held_out(settings.networks, settings.validation_share, settings.seed)
    streams = np.random.default_rng(settings.seed).spawn(len(masks))
    cancelled = Event()
    learners = [
        _Learner(architecture, sample, terms, settings, mask, rng, cancelled)
        for mask, rng in zip(masks, streams, strict=True)
    ]
    held_weight = sum(float(sample.weights[mask].sum()) for mask in masks)
    with (
        ThreadPoolExecutor(settings.threads) as pool,
        progress_bar("Training", settings.max_epochs, settings.progress) as report,
    ):
        try:
            losses: list[float] = []
            best, last_gain = [], 0
            for epoch in range(settings.max_epochs + 1):
                if epoch:
                    list(pool.map(partial(_Learner.run_epoch, loss=min(losses)), learners))
                loss = sum(pool.map(_Learner.validation_loss, learners)) / held_weight
                if not np.isfinite(loss):
                    raise LiftwoodError(
                        f"The training diverged in epoch {epoch}. Lower learning_rate, which is "
                        f"{settings.learning_rate:g}, or the weights of the loss's terms."
                    )
                least = min(losses, default=np.inf)
                losses.append(loss)
                if loss < least:
                    best = [learner.vector() for learner in learners]
                if loss < least * (1 - _LEAST_GAIN):
                    last_gain = epoch
                if report:
                    report(epoch)
                if epoch - last_gain >= settings.patience:
                    break
            return Trained(np.array(list(pool.map(_Learner.levelled, learners, best))), losses)
        finally:
            cancelled.set()  # After Ctrl-C, the pool would otherwise wait for a whole epoch.


class _Learner:
    """One network in training."""

    def __init__(
        self,
        architecture: Architecture,
        sample: Sample,
        terms: Terms,
        settings: Settings,
        held_out: Mask,
        rng: np.random.Generator,
        cancelled: Event,
    ) -> None:
        self.architecture, self.sample, self.terms = architecture, sample, terms
        self.settings, self.rng, self.cancelled = settings, rng, cancelled
        self.rows, self.held_out = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.layout = architecture.layout()
        totals = sample.totals(~held_out)
        levels = sample.totals(sample.y * ~held_out) / totals
        if sample.is_binary:
            rates = (levels * totals + 0.5) / (totals + 1)
            levels = np.log(rates / (1 - rates))
        vector = architecture.start(rng, levels, totals / totals.sum())
        # An input that never varied teaches nothing, so it must count for nothing when it does.
        unpacked(self.layout, vector)["trunk.0.weights"][~sample.x.any(axis=0)] = 0
        self.state = descent.at_rest(vector)
        slopes = np.array([_PENALTIES[tensor.role] for tensor in self.layout.values()])
        sizes = [tensor.size for tensor in self.layout.values()]
        self.penalties = np.repeat(slopes.T * settings.penalty / len(self.rows), sizes, axis=1)

    def run_epoch(self, loss: float) -> None:
        sample, size = self.sample, self.settings.batch_size
        steps = -(-len(self.rows) // size)
        lasso, ridge = (self.penalties * self.architecture.unit_of_loss(loss, self.terms)).astype(
            np.float32
        )
        window = np.float32(max(steps, _LEAST_WINDOW))
        pace = descent.Pace(np.float32(self.settings.learning_rate), window, lasso, ridge)
        order = np.resize(self.rng.permutation(self.rows), (steps, size))
        for start in range(0, steps, _STEPS_IN_CALL):
            if self.cancelled.is_set():
                return
            count = min(steps - start, _STEPS_IN_CALL)
            rows = np.resize(order[start : start + count], (_STEPS_IN_CALL, size))
            noise = np.zeros((*rows.shape, self.architecture.noise_width), dtype=np.float32)
            self.rng.standard_normal(dtype=np.float32, out=noise[:count])
            x = sample.x.take(rows, axis=0)
            batches = Batch(x, sample.flags(rows), sample.y[rows], sample.weights[rows], noise)
            self.state = descent.descend(
                self.architecture, self.state, batches, count, pace, self.terms
            )

    def vector(self) -> Singles:
        vector = np.asarray(self.state.average)
        # Weights that the penalty has all but removed would make slow, subnormal products.
        return np.where(np.abs(vector) < 1e-10, 0, vector)

    def validation_loss(self) -> float:
        sample, rows = self.sample, self.held_out
        means, y = self._expectations(self.vector(), rows), sample.y[rows]
        if sample.is_binary:
            errors = -np.log(np.maximum(np.where(y, means, 1 - means), _TINY))
        else:
            errors = (means - y) ** 2
        return float((errors * sample.weights[rows]).sum())

    def levelled(self, vector: Singles) -> Singles:
        """With each arm's last bias moved until its residuals on all rows add up to 0.

        Stopping early, Adam's scaling and the penalties would otherwise bias the average effect.
        """
        sample = self.sample
        biases = unpacked(self.layout, vector)[self.architecture.heads.last_biases][:, 0, 0]
        for _ in range(2 if sample.is_binary else 1):
            means = self._expectations(vector, np.arange(len(sample.y)))
            rates = means * (1 - means) if sample.is_binary else 1.0
            gaps, slopes = (
                np.bincount(sample.arms, sample.balancing * each)
                for each in (sample.y - means, rates)
            )
            # The 1 keeps Newton's step short in an arm without events.
            biases += gaps / (slopes + sample.is_binary)
        return vector

    def _expectations(self, vector: Singles, rows: NDArray[np.intp]) -> Floats:
        architecture, weights = self.architecture, unpacked(self.layout, vector)
        means = np.zeros(len(rows))
        for start in range(0, len(rows), ROWS_IN_PASS):
            if self.cancelled.is_set():
                break
            part = rows[start : start + ROWS_IN_PASS]
            x = in_blocks(self.sample.x[part], architecture.inputs, np.float32)
            flags = self.sample.flags(np.resize(part, x.shape[:2]))
            with np.errstate(all="ignore"):
                found = architecture.expectations(np, weights, x, flags)
            means[start : start + len(part)] = found.ravel()[: len(part)]
        return means
