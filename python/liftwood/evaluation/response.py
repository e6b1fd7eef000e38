"""The baseline that uplift models have to beat: ranking rows by their likely outcome."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from liftwood import arguments
from liftwood.engine import Predictor
from liftwood.engine.formula import constant, weighted
from liftwood.experiment import Experiment
from liftwood.experiment.learning import NUISANCE, cross_fit
from liftwood.metrics.robust import robust_scores
from liftwood.models import UpliftModel
from liftwood.models.fitted import Fitted
from liftwood.models.nuisance import Outcomes


@dataclass(repr=False, eq=False, kw_only=True)
class ResponseModel(UpliftModel):
    """Predicts the outcome of each treated arm from that arm's rows alone.

    A straight line turns that into an effect, so that it can recommend an arm. The line only
    settles which end of the ranking to treat, and how far.
    """

    random_state: int = 0
    n_jobs: int | None = None

    _has_outcomes: ClassVar[bool] = False

    def _fit(self, experiment: Experiment) -> Fitted:
        folds = cross_fit(experiment, arguments.seed(self.random_state), self._threads)
        responses = folds.fit(*Outcomes(experiment, NUISANCE, experiment.is_binary).by_arm()[1:])
        scores, terms = robust_scores(experiment), [constant(0)]
        for arm, response in enumerate(responses, start=1):
            effects, predicted = scores.effects(arm), response.predictions
            effect, mean = (np.average(x, weights=scores.weights) for x in (effects, predicted))
            excess = predicted - mean
            spread = (scores.weights * excess * excess).sum()
            slope = (scores.weights * excess * (effects - effect)).sum() / spread if spread else 0
            terms.append(weighted([(response.term, slope)], effect - slope * mean))
        return Fitted.of(experiment, Predictor.of(folds.rows.binning, terms), folds.rows)
