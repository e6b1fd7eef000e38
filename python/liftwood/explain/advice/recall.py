"""What a scikit-learn estimator still knows of its training rows: how many, and their spread."""

import heapq
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from liftwood.engine.scoring import Scores
from liftwood.explain.advice.noise import NEIGHBOURHOOD, Codes, Spread
from liftwood.explain.foreign import parts_of
from liftwood.tables import operable, scan, spell

_MOST_VALUES = 64
_MOST_TREES = 100
_SPLITS_OF_A_TREE = 48
# An estimator with class_weight="balanced" does not keep the weights that this gave.
_ASSUMED_IMBALANCE = 10
#: A node's rows and, if it splits, the column, the last number that goes left, and the children.
_Node = tuple[float, tuple[int, float, Any, Any] | None]
#: The root, and how to read any node.
_Tree = tuple[Any, Callable[[Any], _Node]]


@dataclass(frozen=True)
class Sketch:
    """A column that the estimator reads. Code `k` stands for `values[k - 1]`."""

    values: pl.Series
    shares: Sequence[float]
    #: For numbers, the largest of each code but the last.
    cuts: Sequence[float] | None

    @property
    def spread(self) -> Spread:
        return Spread(np.array([0, *self.shares]) / sum(self.shares), self.cuts is not None)

    def codes(self, values: pl.Series) -> Codes:
        """Gaps and rare levels get the first code, since probes have none."""
        values = operable(values)
        if self.cuts is None:
            codes = dict(zip(spell(self.values), count(1)))
            found = spell(values).replace_strict(codes, default=1).fill_null(1).to_numpy()
        else:
            found = np.searchsorted(self.cuts, values.cast(pl.Float64).to_numpy()) + 1
        return np.asarray(found, dtype=np.uint8)

    @classmethod
    def of(cls, values: pl.Series, is_category: bool = False) -> "Sketch":
        values = operable(values)
        if is_category or not values.dtype.is_numeric():
            common = values.alias("level").drop_nulls().value_counts()
            common = common.sort("count", "level", descending=True).head(_MOST_VALUES)
            if common.height:
                return cls(common["level"], common["count"].to_list(), None)
            return cls(values.head(1), [1], None)
        numbers = values.drop_nulls().drop_nans().sort()
        if numbers.is_empty():
            return cls(values.head(1), [1], [])
        tops = numbers.gather(np.linspace(0, len(numbers) - 1, _MOST_VALUES).astype(int))
        tops = tops.unique(maintain_order=True)
        ends = numbers.search_sorted(tops, side="right").to_numpy()
        return cls(tops, np.diff(ends, prepend=0).tolist(), tops.cast(pl.Float64).to_list()[:-1])


@dataclass(frozen=True)
class Recalled:
    rows: float | None = None
    sketches: list[Sketch] | None = None


def recall(steps: Sequence[Any], estimator: Any) -> Recalled:
    """`steps` are the transformers before the estimator. Anything unfamiliar is left unknown."""
    if calibrated := getattr(estimator, "calibrated_classifiers_", None):
        estimator = calibrated[0].estimator
    if hasattr(estimator, "_fit_X"):  # Nearest neighbours keep their rows.
        return recall_rows(estimator._fit_X)
    try:
        if found := _from_trees(estimator):
            return found
    except (AttributeError, KeyError, TypeError):
        pass  # Some of what it reads is private, and may move.
    counts = (_rows_seen(part) for whole in (*steps, estimator) for part in parts_of(whole))
    rows = next((seen for seen in counts if seen), None)
    return Recalled(rows, _from_scaler(steps[-1]) if steps else None)


def recall_rows(rows: Any, total: int | None = None) -> Recalled:
    frame = scan(rows).lazy().collect()
    return Recalled(total or frame.height, [Sketch.of(values) for values in frame])


def worth_of_a_row(estimator: Any) -> float:
    """Weighting a rare class up makes a fit as noisy as an unweighted one on this share of rows."""
    weights = getattr(estimator, "class_weight", None)
    if isinstance(weights, str) or getattr(estimator, "is_unbalance", False):
        ratio = _ASSUMED_IMBALANCE
    elif isinstance(weights, dict):
        given = [weights.get(label, 1) for label in estimator.classes_]
        ratio = max(given) / min(weight for weight in given if weight)
    else:
        ratio = getattr(estimator, "scale_pos_weight", None) or 1
    return float(4 * ratio / (1 + ratio) ** 2)


def _rows_seen(estimator: Any) -> float | None:
    if hasattr(estimator, "n_samples_seen_"):
        return float(np.max(estimator.n_samples_seen_))
    if hasattr(estimator, "class_count_"):
        return float(estimator.class_count_.sum())
    if hasattr(estimator, "shape_fit_"):
        return float(estimator.shape_fit_[0])
    if getattr(estimator, "t_", 0) and getattr(estimator, "n_iter_", 0):
        return float(estimator.t_ / estimator.n_iter_)
    return None


def _from_scaler(step: Any) -> list[Sketch] | None:
    """The columns that come out of it, if they are standardised numbers or flags of levels."""
    if hasattr(step, "steps"):
        return _from_scaler(step.steps[-1][1])
    if hasattr(step, "transformers_"):
        spans = step.output_indices_
        used = [part for name, part, _ in step.transformers_ if spans[name].stop]
        found = [_from_scaler(part) for part in used]
        return None if None in found else [sketch for part in found for sketch in part or ()]
    if type(step).__name__ == "OneHotEncoder":
        share = min(0.5, max(NEIGHBOURHOOD, 1 / max(map(len, step.categories_))))
        flag = Sketch(pl.Series([0.0, 1.0]), [1 - share, share], [0.5])
        return [flag] * len(step.get_feature_names_out())
    if type(step).__name__ == "StandardScaler" and step.with_mean and step.with_std:
        normal = [NormalDist().inv_cdf((at + 0.5) / _MOST_VALUES) for at in range(_MOST_VALUES)]
        return [Sketch.of(pl.Series(normal))] * int(step.n_features_in_)
    return None


def _from_trees(estimator: Any) -> Recalled | None:
    rows, trees = _trees(estimator)
    if not trees:
        return None
    # By column and cut, the rows that went left and all that came to it.
    tallies: dict[int, dict[float, Any]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    for tree in trees:
        for column, cut, left, whole in islice(_first_cuts(*tree), _SPLITS_OF_A_TREE):
            tallies[column][cut] += (left, whole)
    sketches = [
        _from_cuts(tallies[column], _deep_cuts(estimator, column))
        for column in range(estimator.n_features_in_)
    ]
    if (flags := getattr(estimator, "is_categorical_", None)) is not None:
        # Histogram boosting moves its categories to the front.
        levels = estimator._preprocessor.named_transformers_["encoder"].categories_
        sketches[: len(levels)] = (
            Sketch.of(pl.Series([it for it in own.tolist() if it == it]), True) for own in levels
        )
        sketches = [sketches[at] for at in np.argsort(np.argsort(~flags, kind="stable"))]
    return Recalled(rows, sketches)


def _first_cuts(
    root: Any, read: Callable[[Any], _Node]
) -> Iterator[tuple[int, float, float, float]]:
    """Splits of large nodes that no earlier split on their column has narrowed."""
    order = count()
    queue: list[tuple[float, int, Any, frozenset[int]]] = [(0.0, 0, root, frozenset())]
    for _ in range(4 * _SPLITS_OF_A_TREE):
        if not queue:
            return
        _, _, node, used = heapq.heappop(queue)
        rows, split = read(node)
        if split is not None:
            column, cut, *children = split
            if column not in used and abs(cut) < 1e300:
                yield column, cut, read(children[0])[0], rows
            for child in children:
                heapq.heappush(queue, (-read(child)[0], next(order), child, used | {column}))


def _deep_cuts(estimator: Any, column: int) -> Scores:
    """A lone tree has few first cuts, and probes at so few values would take slivers for bands."""
    tree = getattr(estimator, "tree_", None)
    cuts = np.empty(0) if tree is None else tree.threshold[tree.feature == column]
    return np.asarray(cuts[np.isfinite(cuts)])


def _from_cuts(tallies: dict[float, Any], others: Scores) -> Sketch:
    """The `others` divide the rows between two tallied cuts evenly."""
    tallied = sorted(tallies)
    cuts = np.union1d(tallied, others)
    if not len(cuts):
        return Sketch(pl.Series([0.0]), [1], [])
    # Each node saw other rows, so the shares below the cuts need not rise as they must.
    shares_below = sorted(tallies[cut][0] / tallies[cut][1] for cut in tallied)
    places = [-1, *cuts.searchsorted(tallied), len(cuts)]
    below = np.interp(np.arange(len(cuts)), places, [0, *shares_below, 1])
    kept = np.unique(np.linspace(0, len(cuts) - 1, _MOST_VALUES - 1).astype(int))
    cuts, below = cuts[kept], below[kept]
    margin = np.ptp(cuts) / len(cuts) or max(1.0, abs(cuts[0]) / 1000)
    ends = np.concatenate([[cuts[0] - margin], cuts, [cuts[-1] + margin]])
    shares = np.diff(below, prepend=0, append=1).clip(min=1e-6)
    return Sketch(pl.Series((ends[1:] + ends[:-1]) / 2), shares.tolist(), cuts.tolist())


def _trees(estimator: Any) -> tuple[float, list[_Tree]]:
    """The training rows, and some of the trees."""
    trees: list[_Tree]
    if hasattr(estimator, "get_booster"):
        return _xgboost_trees(estimator)
    if hasattr(estimator, "booster_"):
        dump = estimator.booster_.dump_model(num_iteration=_MOST_TREES)
        trees = [(tree["tree_structure"], _lightgbm_node) for tree in dump["tree_info"]]
        trees = [] if dump["pandas_categorical"] else trees
    elif hasattr(estimator, "_predictors"):
        rounds = estimator._predictors[:_MOST_TREES]
        trees = [(0, _histogram_reader(each[0].nodes)) for each in rounds]
    else:
        members = getattr(estimator, "estimators_", [estimator])
        members = members.ravel() if isinstance(members, np.ndarray) else members
        drawn = getattr(estimator, "estimators_features_", None)
        if not all(hasattr(member, "tree_") for member in members):
            return 0, []
        trees = [
            (0, _array_reader(member.tree_, None if drawn is None else drawn[at]))
            for at, member in enumerate(members[:_MOST_TREES])
        ]
        # A bootstrap counts each distinct row once, and holds this share of them.
        share = 0.632 if getattr(estimator, "bootstrap", False) else 1.0
        return members[0].tree_.n_node_samples[0] / share, trees
    return max((read(root)[0] for root, read in trees), default=0), trees


def _array_reader(tree: Any, columns: Any) -> Callable[[int], _Node]:
    rows, features, cuts = tree.n_node_samples, tree.feature, tree.threshold
    lefts, rights = tree.children_left, tree.children_right

    def read(at: int) -> _Node:
        if lefts[at] < 0:
            return rows[at], None
        column = features[at] if columns is None else columns[features[at]]
        return rows[at], (column, cuts[at], lefts[at], rights[at])

    return read


def _histogram_reader(nodes: Any) -> Callable[[int], _Node]:
    fields = ["count", "is_leaf", "feature_idx", "num_threshold", "left", "right"]
    listed = nodes[fields].tolist()
    return lambda at: (listed[at][0], None if listed[at][1] else listed[at][2:])


def _lightgbm_node(node: dict[str, Any]) -> _Node:
    if "split_feature" not in node:
        return node.get("leaf_count", 0), None
    # A set of levels comes as text, and is a TypeError here.
    split = node["split_feature"], node["threshold"] + 0.0, node["left_child"], node["right_child"]
    return node["internal_count"], split


def _xgboost_trees(estimator: Any) -> tuple[float, list[_Tree]]:
    booster = estimator.get_booster()
    places = {name: at for at, name in enumerate(booster.feature_names or ())}
    if "c" in (booster.feature_types or ()):
        return 0, []

    def read(node: dict[str, Any]) -> _Node:
        if "children" not in node:
            return node["cover"], None
        column = places[node["split"]] if places else int(node["split"][1:])
        cut = float(np.nextafter(np.float32(node["split_condition"]), np.float32(-np.inf)))
        return node["cover"], (column, cut, node["children"][0], node["children"][1])

    dumps = booster.get_dump(with_stats=True, dump_format="json")[:_MOST_TREES]
    trees: list[_Tree] = [(json.loads(dump), read) for dump in dumps]
    # It counts hessians, and in the first tree every row has the same, which is at most 1/2.
    rate = float(estimator.intercept_[0]) if estimator.n_classes_ == 2 else 0.5
    hessian = rate * (1 - rate) if estimator.objective == "binary:logistic" else 0.5
    # Positive rows count scale_pos_weight times, which is chosen to make them half of the total.
    unweighted = (1 + 1 / (estimator.scale_pos_weight or 1)) / 2
    return read(trees[0][0])[0] / hessian * unweighted, trees
