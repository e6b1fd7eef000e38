"""Meta-learners: effects from ordinary regressions."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from liftwood.engine import CrossFit, Predictor, Task, Term
from liftwood.engine.crossfit import within
from liftwood.engine.formula import constant, weighted
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.arms import by_appearance
from liftwood.experiment.learning import cross_fit
from liftwood.metrics.weights import rows_stood_for
from liftwood.models.base import UpliftModel
from liftwood.models.fitted import Fitted
from liftwood.models.learners import Learners, joint_seed
from liftwood.models.nuisance import ADDITIVE, Pair


@dataclass(repr=False, eq=False)
class MetaLearner(UpliftModel):
    """
    Args:
        learner: A BoostedRegressor or BoostedClassifier, or any scikit-learn estimator. A
            classifier needs a 0/1 outcome. By default, boosting on top of an additive model.
        effect_learner: The regressor of the last stage, for the X-, R- and DR-learner. By default
            `learner` if that is a regressor, and otherwise boosting.
        n_folds: For cross-fitting and early stopping. By default 4, or 10 under 2,500 rows.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core. A scikit-learn estimator keeps its own.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    learner: Any = None
    _: KW_ONLY
    n_folds: int | None = None
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    _crosses: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.__doc__ = f"{cls.__doc__}\n{MetaLearner.__doc__}"

    @abstractmethod
    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        """The control's outcome, then each treated arm's effect."""

    def _fit(self, experiment: Experiment) -> Fitted:
        effect_learner = getattr(self, "effect_learner", None)
        learners = Learners.of(self.learner, effect_learner, experiment)
        is_folded = self._crosses or learners.stop_early(isinstance(self, _TwoStages))
        if self.n_folds is not None and not is_folded:
            raise LiftwoodError(
                f"n_folds does nothing here: {type(self).__name__} uses folds only for a "
                "learner that stops early. Leave it out."
            )
        seed = joint_seed(self.random_state, self.learner, effect_learner)
        self._require_weights(experiment, learners)
        folds = cross_fit(experiment, seed, self._threads, self.n_folds, self._progress)
        predictor = Predictor.of(folds.rows.binning, self._terms(experiment, learners, folds))
        return Fitted.of(experiment, predictor, folds.rows)

    def _require_weights(self, experiment: Experiment, learners: Learners) -> None:
        if learners.outcomes(experiment).arm_weights is not None:
            learners.require_weights("the experiment has weights or propensities by row")


@dataclass(repr=False, eq=False)
class _TwoStages(MetaLearner):
    effect_learner: Any = None


class SLearner(MetaLearner):
    """One model of the outcome, with the arm as a feature."""

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        outcomes, codes = learners.outcomes(experiment), experiment.arm_codes
        levels = by_appearance(codes, len(experiment.arms))
        task = Task(
            outcomes.learner,
            experiment.outcomes,
            outcomes.arm_weights,
            logistic=outcomes.logistic,
            arms=levels[codes],
        )
        (fit,) = folds.fit(task)
        return _against_control([fit.term_for(level) for level in levels.tolist()])


class TLearner(MetaLearner):
    """A model of the outcome for each arm."""

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        return _against_control(
            [fit.term for fit in folds.fit(*learners.outcomes(experiment).by_arm())]
        )


class XLearner(_TwoStages):
    """Regresses each arm's outcomes less the other's predictions; blends the two by propensity."""

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        outcomes, y, codes = (
            learners.outcomes(experiment),
            experiment.outcomes,
            experiment.arm_codes,
        )
        means, pairs = folds.fit(*outcomes.by_arm()), Pair.all_of(experiment, folds)
        tasks = []
        for pair in pairs:
            imputed = np.where(
                pair.is_treated, y - means[0].predictions, means[pair.arm].predictions - y
            )
            tasks += [
                Task(learners.effect, imputed, outcomes.arm_weights, codes == arm)
                for arm in (0, pair.arm)
            ]
        fits, effects = iter(folds.fit(*tasks)), []
        for chance in self._chances(experiment, pairs, folds):
            from_control, from_treated = next(fits).term, next(fits).term
            effects.append(from_treated + chance * (from_control - from_treated))
        return [means[0].term, *effects]

    @staticmethod
    def _chances(experiment: Experiment, pairs: list[Pair], folds: CrossFit) -> list[Term]:
        """New rows come without propensities, so varying ones are predicted from the features."""
        if experiment.has_constant_chances:
            return [constant(pair.chance[0]) for pair in pairs]
        tasks = (Task(ADDITIVE, np.log(pair.chance / (1 - pair.chance))) for pair in pairs)
        return [fit.term.sigmoid() for fit in folds.fit(*tasks)]


class RLearner(_TwoStages):
    """Regresses the outcome's residual on the treatment's, for each arm and the control."""

    _crosses = True
    _has_outcomes = False

    def _require_weights(self, experiment: Experiment, learners: Learners) -> None:
        learners.require_weights(
            "the R-learner's last stage is a weighted regression", effect_only=True
        )
        if experiment.weights is not None:
            learners.require_weights("the experiment has weights")

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        pairs = Pair.all_of(experiment, folds)
        means = folds.fit(*map(learners.outcomes(experiment).pooled, pairs))
        tasks = (
            pair.r_task(learners.effect, experiment.outcomes - mean.predictions)
            for pair, mean in zip(pairs, means, strict=True)
        )
        return [constant(0), *(fit.term for fit in folds.fit(*tasks))]


class DRLearner(_TwoStages):
    """Regresses doubly robust scores, which hold if the outcome's model or the propensities do."""

    _crosses = True

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        means = folds.fit(*learners.outcomes(experiment).by_arm(is_crossed=True))
        y, codes = experiment.outcomes, experiment.arm_codes
        is_weighted = experiment.weights is not None
        scales = rows_stood_for(experiment) if is_weighted else 1 / experiment.propensities
        control, *treated = (
            mean.predictions + (codes == arm) * (y - mean.predictions) * scales
            for arm, mean in enumerate(means)
        )
        tasks = (Task(learners.effect, scores - control, experiment.weights) for scores in treated)
        return [means[0].term, *(fit.term for fit in folds.fit(*tasks))]


class TransformedOutcome(MetaLearner):
    """Regresses the outcome, signed by arm and weighted by the inverse of its propensity.

    With a classifier this is the class transformation: it learns whether the outcome equals the
    treatment, and the effect is twice that probability less one.
    """

    _has_outcomes = False

    def _require_weights(self, experiment: Experiment, learners: Learners) -> None:
        if learners.is_classifier:
            learners.require_weights("a classifier is corrected for the treated share by weights")
        elif experiment.weights is not None or self._reweighs(experiment):
            learners.require_weights("the experiment has weights or propensities by row")

    @staticmethod
    def _reweighs(experiment: Experiment) -> bool:
        varies = experiment.propensity == "given" and not experiment.has_constant_chances
        return varies and len(experiment.arms) > 2

    def _terms(self, experiment: Experiment, learners: Learners, folds: CrossFit) -> list[Term]:
        y, tasks = experiment.outcomes, []
        for pair in Pair.all_of(experiment, folds):
            weights = experiment.weights
            if self._reweighs(experiment):
                # Rows that are seldom in this pair stand for more.
                weights = within(pair.rows, weights) / experiment.chances[[0, pair.arm]].sum(axis=0)
            own_chance = np.where(pair.is_treated, pair.chance, 1 - pair.chance)
            if learners.is_classifier:
                agrees = (y == pair.is_treated).astype(np.float64)
                inverse = within(pair.rows, weights) / own_chance
                tasks.append(Task(learners.outcome, agrees, inverse, pair.rows, logistic=True))
            else:
                # Any constant may be subtracted, and the mean leaves the least noise.
                centred = y - np.average(y, weights=within(pair.rows, weights))
                signed = np.where(pair.is_treated, centred, -centred) / own_chance
                tasks.append(Task(learners.effect, signed, weights, pair.rows))
        terms = [fit.term for fit in folds.fit(*tasks)]
        if learners.is_classifier:
            terms = [weighted([(term, 2)], bias=-1) for term in terms]
        return [constant(0), *terms]


def _against_control(means: list[Term]) -> list[Term]:
    return [means[0], *(mean - means[0] for mean in means[1:])]
