"""Cross-fitting: each row's prediction comes from a model that did not see its fold."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from liftwood.engine import _core
from liftwood.engine.bins import Binned
from liftwood.engine.design import Design
from liftwood.engine.formula import Term, constant, outputs_of, weighted
from liftwood.engine.learning import Job, Recipe, learn, score_rows
from liftwood.engine.numbers import reach_of
from liftwood.engine.outside import Floats, OutsideLearner, OutsideModel, with_arms
from liftwood.tables import Frame, collect, column

Learner = Recipe | OutsideLearner
Mask = NDArray[np.bool_]
#: What one experiment's models have worked out and may share.
Memo = dict[Hashable, Any]
_Value = TypeVar("_Value")


def remembered(memo: Memo, key: Hashable, work: Callable[[], _Value]) -> _Value:
    if key not in memo:
        memo[key] = work()
    found: _Value = memo[key]
    return found


def within(rows: Mask, weights: Floats | None) -> Floats:
    """The weights of `rows`, and 0 elsewhere."""
    return np.where(rows, 1.0 if weights is None else weights, 0.0)


@dataclass(frozen=True)
class Task:
    learner: Learner
    targets: Floats
    weights: Floats | None = None
    #: The rows to learn from; by default all.
    rows: Mask | None = None
    #: Whether a recipe uses logistic loss. An outside learner knows what it is.
    logistic: bool = False
    #: Whether the training rows need predictions from models that did not see them.
    is_crossed: bool = False
    #: Each row's arm, as one more feature.
    arms: NDArray[np.uint8] | None = None
    #: Tasks with the same name, learner and folds are fitted once.
    name: Hashable = None


@dataclass(frozen=True)
class Fit:
    """A task's models: one for each fold, or one in all."""

    #: The mean of the models, for new rows. If the arm was a feature, it is assumed to be this.
    term_for: Callable[[int | None], Term]
    #: A model's predictions for chosen rows.
    predict: Callable[[int, Mask], Floats]
    folds: NDArray[np.uint8]
    models: int

    @cached_property
    def term(self) -> Term:
        return self.term_for(None)

    @cached_property
    def predictions(self) -> Floats:
        """For every row, also those outside the task, from the model that held out its fold."""
        found = np.empty(len(self.folds))
        for model in range(self.models):
            chosen = (self.folds == model) | (self.models == 1)
            found[chosen] = self.predict(model, chosen)
        return found


@dataclass(frozen=True)
class CrossFit:
    rows: Binned
    #: The rows' own values, for outside learners.
    source: Frame
    folds: NDArray[np.uint8]
    fold_count: int
    #: Rows that are not independent share a number.
    groups: NDArray[np.uint32] | None
    seed: int
    threads: int
    progress: bool | None = None
    #: It must belong to these rows and folds.
    memo: Memo = field(default_factory=dict)

    def fit(self, *tasks: Task) -> list[Fit]:
        """Recipes run together, so that they share the threads."""
        keys = [self._key(task) for task in tasks]
        fits = {at: self.memo[key] for at, key in enumerate(keys) if key in self.memo}
        jobs = {}
        for at, task in enumerate(tasks):
            if at not in fits and isinstance(task.learner, Recipe):
                jobs[at] = self._job(task, task.learner)
            elif at not in fits and isinstance(task.learner, OutsideLearner):
                fits[at] = self._outside_fit(task, task.learner)
        if jobs:
            learned = learn(self.rows, list(jobs.values()), self.threads, self.progress)
            for at, models in zip(jobs, learned, strict=True):
                fits[at] = self._own_fit(models, jobs[at].logistic)
        self.memo.update({key: fits[at] for at, key in enumerate(keys) if key is not None})
        return [fits[at] for at in range(len(tasks))]

    def subset(self, chosen: Mask, source: Frame) -> "CrossFit":
        """The `chosen` rows, whose values are in `source`, in the same bins and folds."""
        return replace(
            self,
            rows=replace(self.rows, matrix=self.rows.matrix[chosen]),
            source=source,
            folds=self.folds[chosen],
            groups=None if self.groups is None else self.groups[chosen],
            memo={},
        )

    def _models(self, task: Task) -> int:
        stops_early = isinstance(task.learner, Recipe) and task.learner.patience is not None
        return self.fold_count if task.is_crossed or stops_early else 1

    def _key(self, task: Task) -> Hashable:
        if task.name is None:
            return None
        learner = task.learner if isinstance(task.learner, Recipe) else task.learner.identity()
        return task.name, learner, task.logistic, self._models(task)

    def _job(self, task: Task, recipe: Recipe) -> Job:
        weights, models = task.weights, self._models(task)
        if task.rows is not None:
            weights = within(task.rows, weights)
        rows = len(self.folds) if weights is None else np.count_nonzero(weights)
        return Job(
            targets=task.targets,
            weights=weights,
            folds=self.folds if models > 1 else np.ones_like(self.folds),
            models=models,
            # Log-odds never reach a rate of exactly 0 or 1.
            logistic=task.logistic and _varies(task.targets, weights),
            design_effect=_design_effect(task.targets, weights, self.groups),
            recipe=recipe.for_rows(int(rows)),
            seed=self.seed,
            extra_feature=task.arms,
        )

    def _own_fit(self, models: Sequence[_core.Ensemble], logistic: bool) -> Fit:
        rows, threads = self.rows, self.threads

        def term_for(arm: int | None) -> Term:
            place = len(rows.bin_counts)
            given = models if arm is None else [model.given(place, arm) for model in models]
            shares = [(model, 1 / len(models)) for model in given]
            (mean,) = outputs_of(_core.Ensemble.weighted_sum(shares, rows.bin_counts))
            return mean.sigmoid() if logistic else mean

        def predict(model: int, chosen: Mask) -> Floats:
            return score_rows(rows, models[model], chosen, logistic, threads)

        return Fit(term_for, predict, self.folds, len(models))

    def _outside_fit(self, task: Task, learner: OutsideLearner) -> Fit:
        takes_nan, count = learner.takes_nan, self._models(task)
        design, matrix = remembered(
            self.memo, ("design", takes_nan), lambda: self._design(takes_nan)
        )
        arm_count = 0 if task.arms is None else int(task.arms.max()) + 1
        inputs = matrix if task.arms is None else with_arms(matrix, task.arms, arm_count)
        rows = np.ones(len(matrix), dtype=np.bool_) if task.rows is None else task.rows
        rows = rows if task.weights is None else rows & (task.weights > 0)

        def fitted(fold: int) -> OutsideModel | float:
            others = rows & (self.folds != fold)
            used = others if count > 1 and others.any() else rows
            targets, weights = (
                task.targets[used],
                None if task.weights is None else task.weights[used],
            )
            if np.ptp(targets) == 0:  # A classifier would refuse a single class.
                return float(targets[0])
            estimator = learner.fit(inputs[used], targets, weights, self.seed)
            return OutsideModel(design, estimator, learner.is_classifier)

        models = [fitted(fold) for fold in range(count)]

        def term_for(arm: int | None) -> Term:
            assumed = None if arm is None else (arm, arm_count)
            terms = (
                constant(model)
                if isinstance(model, float)
                else outputs_of(replace(model, arm=assumed))[0]
                for model in models
            )
            return weighted((term, 1 / count) for term in terms)

        def predict(number: int, chosen: Mask) -> Floats:
            model = models[number]
            return (
                np.full(chosen.sum(), model)
                if isinstance(model, float)
                else model.predict(matrix[chosen])
            )

        return Fit(term_for, predict, self.folds, count)

    def _design(self, takes_nan: bool) -> tuple[Design, Floats]:
        schema = self.rows.binning.schema
        features = collect(self.source.lazy().select(map(column, schema.names)))
        columns = schema.encode(features).columns
        design = Design.of(schema, columns, takes_nan)
        return design, design.matrix(columns)


def _varies(targets: Floats, weights: Floats | None) -> bool:
    return bool(np.ptp(targets if weights is None else targets[weights > 0]) > 0)


def _design_effect(
    targets: Floats, weights: Floats | None, groups: NDArray[np.uint32] | None
) -> float:
    """The variance of the targets' mean, over what it would be if the rows were independent."""
    if groups is None or not _varies(targets, weights):
        return 1.0
    scaled = targets / reach_of(targets)
    pulls = (scaled - np.average(scaled, weights=weights)) * (1.0 if weights is None else weights)
    return max(1.0, float(np.square(np.bincount(groups, pulls)).sum() / np.square(pulls).sum()))
