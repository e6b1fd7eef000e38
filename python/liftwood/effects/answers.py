"""From a contrast to an estimate with its interval, or to the reason why there is none."""

import math
from dataclasses import dataclass, replace

import numpy as np

from liftwood.effects.estimators import ESTIMATORS, Contrast, Found
from liftwood.effects.overlap import MOST_UNMATCHED, unmatched_shares
from liftwood.effects.result import Answer, Question
from liftwood.experiment.columns import Floats
from liftwood.metrics import Estimate
from liftwood.metrics.intervals import Intervals, student_quantile

FEW_ROWS, POOR_OVERLAP = "too few rows", "poor overlap"
_FEWEST_DRAWS = 2
_FEWEST_DRAWS_IN_SEGMENT = 5


@dataclass(frozen=True)
class Answerer:
    question: Question
    arms: list[str]
    intervals: Intervals

    def answer(self, contrast: Contrast, segment: str | None) -> tuple[Answer, list[Floats]]:
        """With each row's weight among the controls and among the treated."""
        sample = contrast.sample
        blank = Answer(self.arms[contrast.arm], segment, int(np.count_nonzero(contrast.population)))
        draws = min(np.count_nonzero(sample.by_draw(contrast.members(s))) for s in contrast.sides)
        if draws < (_FEWEST_DRAWS if segment is None else _FEWEST_DRAWS_IN_SEGMENT):
            return replace(blank, obstacle=FEW_ROWS), []
        blank = replace(blank, unmatched_share=min(sum(unmatched_shares(contrast)), 1.0))
        if blank.unmatched_share > MOST_UNMATCHED:
            return replace(blank, obstacle=POOR_OVERLAP), []
        found = ESTIMATORS[self.question.method](contrast)
        controls, treated = map(sample.effective_draws, found.weights)
        if min(controls, treated) < _FEWEST_DRAWS - 0.5:
            return replace(blank, obstacle=POOR_OVERLAP), []
        estimate = self._estimate(contrast, found, (controls, treated))
        return (
            replace(
                blank, estimate=estimate, effective_controls=controls, effective_treated=treated
            ),
            found.weights,
        )

    def _estimate(self, contrast: Contrast, found: Found, draws: tuple[float, float]) -> Estimate:
        """Welch's interval, in which each arm has as many draws as its weights leave it."""
        sample, (value, influences) = contrast.sample, found.effect
        inflation = np.ones(len(self.arms))
        inflation[list(contrast.sides)] = [math.sqrt(count / (count - 1)) for count in draws]
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.square(sample.by_draw(influences * inflation[sample.arm_codes])).sum()
        # It refuses what cannot be squared. The arms' own corrections replace its one for all.
        value = self.intervals.from_variance(value, float(variance)).value
        stderr, level = math.sqrt(variance), self.question.level
        margin = stderr * student_quantile((1 - level) / 2, max(min(draws) - 1, 1))
        return Estimate(value, stderr, value - margin, value + margin, level)
