"""Plain gradient boosting, on the engine that the uplift models use."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from liftwood import arguments
from liftwood.engine import Binned, Census, Predictor, Recipe
from liftwood.engine.formula import outputs_of
from liftwood.engine.learning import Job, learn, require_boostable
from liftwood.engine.numbers import standard_error
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.columns import Floats, as_series, finite_numbers, require_complete
from liftwood.models.estimator import Estimator, Keep, or_default
from liftwood.tables import Frame, Rows, count_rows, scan

_MOST_ROUNDS = 100_000
_MOST_LEAVES = 4_096
# A table this small cannot spare its held-out rows, and is quick to fit twice.
_FEW_ROWS = 10_000


@dataclass(frozen=True)
class Boosted:
    """All that plain boosting learns."""

    predictor: Predictor
    bin_counts: NDArray[np.uint32]
    #: A classifier's two labels, in order.
    classes: list[Any] | None
    #: Of the targets' mean. It says how finely the training rows can tell two means apart.
    standard_error: float


@dataclass(repr=False, eq=False)
class Boosting(Estimator[Boosted]):
    """
    Args:
        n_estimators: The most trees.
        learning_rate: What each tree's step is multiplied by.
        max_leaf_nodes: The most leaves in a tree. The best splits are made first.
        early_stopping: Whether to hold rows out, and keep the number of trees that suits them best.
        max_depth: Splits from root to leaf, or None for no limit.
        min_samples_leaf: The fewest rows in a leaf. Under weights or logistic loss, a row counts
            by its share of the node's hessian.
        l2_regularization: Added to each leaf's hessian, with weights scaled to mean 1.
        validation_fraction: The share that early stopping holds out. By default 0.1.
        n_iter_no_change: Trees without improvement before it stops. By default 20.
        max_bins: The most bins for a numeric feature, besides the one for missing values.
        random_state: The seed. The same seed gives the same bits at any `n_jobs`.
        n_jobs: Threads. None or -1 uses every core.
        progress: Whether to show a bar. By default it appears on long fits in a terminal.
    """

    n_estimators: int = 500
    learning_rate: float = 0.1
    max_leaf_nodes: int = 31
    early_stopping: bool = True
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2_regularization: float = 0.0
    validation_fraction: float | None = None
    n_iter_no_change: int | None = None
    max_bins: int = 255
    random_state: int = 0
    n_jobs: int | None = None
    progress: bool | None = None

    def recipe(self) -> Recipe:
        """The arguments that shape the trees, checked."""
        stops = arguments.flag("early_stopping", self.early_stopping)
        for name in ("validation_fraction", "n_iter_no_change"):
            if getattr(self, name) is not None and not stops:
                raise LiftwoodError(f"{name} does nothing unless early_stopping=True.")
        patience = arguments.count("n_iter_no_change", or_default(self.n_iter_no_change, 20))
        return Recipe(
            rounds=arguments.whole_number("n_estimators", self.n_estimators, 1, _MOST_ROUNDS),
            learning_rate=arguments.number("learning_rate", self.learning_rate, 0, 1, "(]"),
            l2=arguments.number("l2_regularization", self.l2_regularization, 0),
            patience=patience if stops else None,
            max_leaves=arguments.whole_number(
                "max_leaf_nodes", self.max_leaf_nodes, 2, _MOST_LEAVES
            ),
            max_depth=None
            if self.max_depth is None
            else arguments.count("max_depth", self.max_depth),
            min_leaf_rows=arguments.count("min_samples_leaf", self.min_samples_leaf),
        )

    @property
    def n_estimators_(self) -> int:
        """The number of trees that were kept."""
        return len(self.fitted_.predictor.ensemble.leaf_counts) - 1  # The first is the constant.

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of all split gains, in the order of `features_`."""
        return self.fitted_.predictor.importances()

    def _boost(
        self, data: Rows, targets: Floats, weights: ArrayLike | None, classes: list[Any] | None
    ) -> Self:
        recipe, seed, threads = self.recipe(), arguments.seed(self.random_state), self._threads
        share = arguments.number(
            "validation_fraction", or_default(self.validation_fraction, 0.1), 0, 1, "()"
        )
        most_bins = arguments.whole_number("max_bins", self.max_bins, 2, 255)
        require_boostable(len(targets))
        counted = _read_weights(weights, len(targets))
        source, groups = scan(data), np.zeros(len(targets), dtype=np.uint8)
        rows = Binned.of(
            source, source.collect_schema().names(), (), (groups, 1), most_bins, threads
        )
        folds = np.ones(len(targets), dtype=np.uint8)
        if recipe.patience is not None:
            order = np.random.default_rng(seed).permutation(len(targets))
            strata = [order] if classes is None else [order[targets[order] == it] for it in (0, 1)]
            for members in strata:
                folds[members[: int(share * len(members))]] = 0
            if folds.all():
                raise LiftwoodError(
                    f"{len(targets):,} rows are too few to hold out {share:.0%} of them. "
                    "Set early_stopping=False."
                )
        logistic = classes is not None
        job = Job(
            targets=targets,
            weights=counted,
            folds=folds,
            models=1,
            logistic=logistic,
            recipe=recipe,
            seed=seed,
        )
        ((ensemble,),) = learn(rows, [job], threads, self._progress)
        if recipe.patience is not None and len(targets) < _FEW_ROWS:
            settled = replace(recipe, rounds=len(ensemble.leaf_counts) - 1, patience=None)
            again = replace(job, recipe=settled, folds=np.ones_like(folds))
            ((ensemble,),) = learn(rows, [again], threads, self._progress)
        (total,) = outputs_of(ensemble)
        predictor = Predictor.of(rows.binning, [total.sigmoid() if logistic else total])
        self._fitted = Boosted(
            predictor, rows.bin_counts, classes, standard_error(targets, counted)
        )
        return self

    def _predictions(self, data: Rows) -> Floats:
        return self._array(data, range(1)).ravel()

    def predict_one(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """One row's `prediction`, and for a classifier the `probability` of its second class."""
        fitted = self.fitted_
        scores = fitted.predictor.one(0, "", ("prediction",))(row)
        if fitted.classes is None:
            return scores
        chance = scores["prediction"]
        return {"prediction": fitted.classes[chance > 0.5], "probability": chance}

    def _predict(self, data: Rows, keep: Keep, census: Census) -> Frame:
        """`prediction`, and for a classifier the `probability` of its second class."""
        classes = self.fitted_.classes

        def present(scores: Floats) -> pl.DataFrame:
            if classes is None:
                return pl.DataFrame({"prediction": scores[0]})
            labels = pl.Series(classes).gather((scores[0] > 0.5).astype(np.uint32))
            return pl.DataFrame({"prediction": labels, "probability": scores[0]})

        return self._frame(data, keep, self.fitted_.predictor.outputs(range(1)), present, census)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags

        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if isinstance(self, BoostedClassifier):
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(multi_class=False),
            )
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


class BoostedRegressor(Boosting):
    __doc__ = f"Gradient-boosted trees under squared loss.\n{Boosting.__doc__}"

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the numbers `y` from every column of `X`."""
        source, targets = _beside(X, y)
        return self._boost(source, finite_numbers(targets, "target"), sample_weight, None)

    def predict(self, X: Rows) -> Floats:
        """Each row's expected target."""
        return self._predictions(X)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the variance that is explained, as in scikit-learn."""
        source, targets = _beside(X, y)
        values, weights = (
            finite_numbers(targets, "target"),
            _read_weights(sample_weight, len(targets)),
        )
        error = np.average(np.square(values - self.predict(source)), weights=weights)
        variance = np.average(
            np.square(values - np.average(values, weights=weights)), weights=weights
        )
        return float(1 - error / variance) if variance > 0 else float(error == 0)


class BoostedClassifier(Boosting):
    __doc__ = f"Gradient-boosted trees under logistic loss, for two classes.\n{Boosting.__doc__}"

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn `y`, which holds two labels, from every column of `X`."""
        source, labels = _beside(X, y)
        labels = labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum) else labels
        classes = labels.unique().sort().to_list()
        if len(classes) != 2 or not isinstance(classes[0], str | int | float):
            raise LiftwoodError(
                f"BoostedClassifier needs two classes, as numbers, Booleans or text, but y has "
                f"{len(classes):,}: {quoted(classes)}. For amounts use BoostedRegressor."
            )
        events = (labels == classes[1]).cast(pl.Float64).to_numpy()
        return self._boost(source, events, sample_weight, classes)

    @property
    def classes_(self) -> NDArray[Any]:
        """The two labels, in sorted order."""
        return np.array(self.fitted_.classes)

    def predict_proba(self, X: Rows) -> Floats:
        """A column for each of `classes_`."""
        chances = self._predictions(X)
        return np.column_stack([1 - chances, chances])

    def predict(self, X: Rows) -> NDArray[Any]:
        """Each row's likelier label."""
        return self.classes_.take(self._predictions(X) > 0.5)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of labels that are right, as in scikit-learn."""
        source, labels = _beside(X, y)
        is_right = self.predict(source) == labels.to_numpy()
        return float(np.average(is_right, weights=_read_weights(sample_weight, len(labels))))


def _beside(data: Rows, y: ArrayLike) -> tuple[Rows, pl.Series]:
    source = scan(data)
    rows = count_rows(source)
    if rows == 0:
        raise LiftwoodError("X has no rows. Check the file, and any filter on it.")
    targets = as_series(y, "y", rows)
    require_complete(targets, "target")
    return source, targets


def _read_weights(weights: ArrayLike | None, rows: int) -> Floats | None:
    if weights is None:
        return None
    values = finite_numbers(as_series(weights, "sample_weight", rows), "weight")
    if values.min() < 0 or values.max() == 0:
        raise LiftwoodError("sample_weight must be 0 or more in every row, and above 0 in some.")
    return values
