"""How much commoner each kind of row is now than in the reference."""

from dataclasses import dataclass

import numpy as np

from liftwood.drift.pooled import Pooled
from liftwood.engine import Census, CrossFit, Predictor, Task
from liftwood.engine.bins import bounded_batches
from liftwood.experiment.columns import Floats
from liftwood.experiment.learning import NUISANCE
from liftwood.experiment.splitting import choose_folds

_FOLDS = 4
_SUREST = 1e-9
_STEEPEST = 2.0
_NEWTON_STEPS = 8


@dataclass(frozen=True)
class Odds:
    """Logarithms of the current density over the reference's, each from a model that did not see
    the row."""

    #: For every row of the reference, sampled or not.
    reference: Floats
    #: For the current sample.
    current: Floats

    @classmethod
    def of(cls, pooled: Pooled) -> "Odds":
        settings, side, sampled = pooled.settings, pooled.reference, len(pooled.places)
        labels = pooled.is_current.astype(np.float64)
        codes = choose_folds(pooled.is_current, None, _FOLDS, settings.seed)
        folds = CrossFit(
            pooled.binned, pooled.table, codes, _FOLDS, None, settings.seed, settings.threads
        )
        (fit,) = folds.fit(Task(NUISANCE, labels, logistic=True, is_crossed=True))
        reference, held_out = np.empty(side.rows), _log_odds(fit.predictions)
        if sampled < side.rows:
            predictor = Predictor.of(pooled.binned.binning, [fit.term])
            compute = predictor.outputs(range(1))
            parts = [
                predictor.array(pooled.comparable(batch), compute, settings.threads, Census())[0]
                for batch in bounded_batches(side.source, pooled.names)
            ]
            reference = _log_odds(np.concatenate(parts))
        reference[pooled.places] = held_out[:sampled]
        prior = float(_log_odds(labels.mean(keepdims=True))[0])
        slope, offset = _calibration(held_out - prior, labels, prior)
        return cls(*(slope * (odds - prior) + offset for odds in (reference, held_out[sampled:])))


def _log_odds(chances: Floats) -> Floats:
    chances = chances.clip(_SUREST, 1 - _SUREST)
    return np.log(chances / (1 - chances))


def _calibration(scores: Floats, labels: Floats, prior: float) -> tuple[float, float]:
    """Platt's slope and offset. Early stopping shrinks the odds, which would undercorrect."""
    design, line = np.array([scores, np.ones_like(scores)]), np.array([1.0, 0.0])
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-(prior + np.einsum("i,ir->r", line, design))))
        # The 1 on the diagonal holds the slope where the scores hardly vary.
        curvature = np.einsum("ir,jr,r->ij", design, design, chances * (1 - chances)) + np.eye(2)
        step = np.linalg.solve(curvature, np.einsum("ir,r->i", design, labels - chances))
        line += step.clip(-1, 1)
        line[0] = np.clip(line[0], 0, _STEEPEST)
    return float(line[0]), float(line[1])
