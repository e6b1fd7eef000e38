"""Features that are credited together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import Binned, Binning
from liftwood.engine.bins import sample
from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment import Experiment, rows_of
from liftwood.experiment.columns import Floats
from liftwood.experiment.sources import column_names, count_rows, unused_name
from liftwood.explain.quantities import read
from liftwood.models.estimator import Estimator
from liftwood.tables import Frame, Rows, scan

#: Features by the name of their group, or "correlated".
Groups: TypeAlias = Mapping[str, str | Iterable[str]] | str | None
Codes = NDArray[np.intp]

_USUAL_THRESHOLD = 0.7
_SAMPLE_ROWS = 10_000
_FEWEST_ROWS = 30
_MOST_FEATURES = 2_000


@dataclass(frozen=True)
class Players:
    """Groups, and each other feature by itself, in the order of their first features."""

    members: dict[str, list[str]]
    #: For each feature, the place of its player.
    places: list[int]

    @property
    def names(self) -> list[str]:
        return list(self.members)

    @classmethod
    def of(cls, features: Sequence[str], groups: Groups, model: object, rows: Frame) -> "Players":
        if isinstance(groups, str) and groups == "correlated":
            known = model if isinstance(model, Estimator) else features
            groups = correlated_groups(rows, known)
        owners = _owners(features, {} if groups is None else groups)
        members: dict[str, list[str]] = {}
        for feature in features:
            members.setdefault(owners.get(feature, feature), []).append(feature)
        places = {name: place for place, name in enumerate(members)}
        return cls(members, [places[owners.get(feature, feature)] for feature in features])


def _owners(features: Sequence[str], groups: object) -> dict[str, str]:
    if not isinstance(groups, Mapping) or not all(isinstance(it, str) for it in groups):
        raise LiftwoodError(
            "groups must be 'correlated', or give each group a name and its features, as in "
            f"{{'spending': ['basket', 'orders']}}. It is {groups!r}."
        )
    owners: dict[str, str] = {}
    known = set(features)
    for group, listed in groups.items():
        if not (members := arguments.names(listed)):
            raise LiftwoodError(f"The group {group!r} is empty. Give it features, or drop it.")
        if unknown := [name for name in members if name not in known]:
            raise LiftwoodError(
                f"The group {group!r} names {quoted(unknown)}, but the features are "
                f"{quoted(features)}."
            )
        if shared := [name for name in members if name in owners]:
            raise LiftwoodError(
                f"{quoted(shared)} is in both {owners[shared[0]]!r} and {group!r}, so it would "
                "count twice. Put each feature in one group."
            )
        owners |= dict.fromkeys(members, str(group))
    if clashing := [group for group in groups if group in known and group not in owners]:
        raise LiftwoodError(
            f"The group {quoted(clashing)} has the name of a feature outside it. Rename the group."
        )
    return owners


def correlated_groups(
    data: Experiment | Rows,
    features: Estimator[Any] | Iterable[str] | None = None,
    *,
    threshold: float = _USUAL_THRESHOLD,
) -> dict[str, list[str]]:
    """Groups in which every two features are associated at least as strongly as `threshold`.

    Two numbers are compared by rank correlation, a number and a category by the correlation
    ratio, and two categories by Cramér's V, on a sample of 10,000 rows.

    Args:
        features: Their names, or a model whose features they are. By default an Experiment's
            features, or else every column.
    """
    threshold = arguments.number("threshold", threshold, 0, 1, "(]")
    binning, matrix = _binned_sample(data, features)
    names = binning.schema.names
    found: dict[str, list[str]] = {}
    for cluster in _complete_linkage(_associations(binning, matrix), threshold):
        members = [names[place] for place in sorted(cluster)]
        name = " + ".join(
            members if len(members) <= 3 else [*members[:2], f"{len(members) - 2} more"]
        )
        found[unused_name(name, [*names, *found])] = members
    return found


def _binned_sample(
    data: Experiment | Rows, features: Estimator[Any] | Iterable[str] | None
) -> tuple[Binning, NDArray[np.uint8]]:
    if isinstance(features, Estimator):
        frame, names = read(features, data), features.features_
    else:
        frame = scan(rows_of(data))
        usual = data.features if isinstance(data, Experiment) else column_names(frame)
        names = arguments.names(usual if features is None else features)
    if len(names) > _MOST_FEATURES:
        raise LiftwoodError(
            f"Correlated groups are sought among at most {_MOST_FEATURES:,} features, not "
            f"{len(names):,}. Name the groups yourself."
        )
    if (count := count_rows(frame)) < _FEWEST_ROWS:
        raise LiftwoodError(
            f"Correlations need at least {_FEWEST_ROWS} rows, not {count}. Find the groups on more "
            "rows with explain.correlated_groups, and pass those as groups=."
        )
    rows, _ = sample(frame, names, count, _SAMPLE_ROWS)
    if isinstance(features, Estimator):
        binning: Binning = features.fitted_.predictor.binning
        return binning, binning.matrix(rows, rows.height, 1)
    binned = Binned.of(rows, names, (), (np.zeros(rows.height, dtype=np.uint8), 1), 255, 1)
    return binned.binning, binned.matrix


def _associations(binning: Binning, matrix: NDArray[np.uint8]) -> Floats:
    """From 0 to 1 for each pair, less what many levels would show by chance."""
    features, rows = binning.schema.features, len(matrix)
    ranks = np.array([_standard_ranks(matrix[:, place]) for place in range(len(features))])
    found: Floats = np.abs(ranks @ ranks.T)
    levels = {
        place: np.unique(matrix[:, place], return_inverse=True)[1]
        for place, feature in enumerate(features)
        if feature.is_category
    }
    for place, codes in levels.items():
        counts = np.bincount(codes)
        explained = np.array([(np.bincount(codes, rank) ** 2 / counts).sum() for rank in ranks])
        chance = (len(counts) - 1) / (rows - 1)
        share = (explained - chance) / (1 - chance) if chance < 1 else np.zeros(len(ranks))
        found[place] = found[:, place] = np.sqrt(share.clip(0))
    for one, other in combinations(levels, 2):
        found[one, other] = found[other, one] = _cramers_v(levels[one], levels[other])
    # Rounding keeps exact copies together at a threshold of 1.
    return found.round(9)


def _standard_ranks(bins: NDArray[np.uint8]) -> Floats:
    """With mean 0 and length 1. A missing value sits at the mean."""
    counts = np.bincount(bins)
    counts[0] = 0
    by_bin = counts.cumsum() - (counts + counts.sum()) / 2
    by_bin[0] = 0
    ranks: Floats = by_bin[bins]
    return ranks / (float(np.linalg.norm(ranks)) or 1.0)


def _cramers_v(one: Codes, other: Codes) -> float:
    """With Bergsma's correction for bias."""
    rows, shape = len(one), (int(one.max()) + 1, int(other.max()) + 1)
    table = np.bincount(one * shape[1] + other, minlength=shape[0] * shape[1]).reshape(shape)
    square = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    square -= (shape[0] - 1) * (shape[1] - 1) / (rows - 1)
    most = min(size - 1 - (size - 1) ** 2 / (rows - 1) for size in shape)
    return float(np.sqrt(max(square, 0) / most)) if most > 0 else 0.0


def _complete_linkage(associations: Floats, threshold: float) -> list[list[int]]:
    """Joins the two clusters whose weakest pair is strongest, until none reaches the threshold."""
    weakest, clusters = associations.copy(), [[place] for place in range(len(associations))]
    np.fill_diagonal(weakest, -1)
    while weakest.max() >= threshold:
        kept, joined = sorted(divmod(int(weakest.argmax()), len(weakest)))
        clusters[kept], clusters[joined] = clusters[kept] + clusters[joined], []
        weakest[kept] = weakest[:, kept] = np.minimum(weakest[kept], weakest[joined])
        weakest[joined] = weakest[:, joined] = -1
    return [cluster for cluster in clusters if len(cluster) > 1]
