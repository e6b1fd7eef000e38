"""A tree's leaves as conditions on the user's own columns."""

from collections.abc import Iterator, Sequence

import polars as pl

from liftwood.engine import BINS
from liftwood.experiment.goals import better_way
from liftwood.models.fitted import Fitted
from liftwood.tables import Feature

_MISSING = 0
#: For each feature that a path tests, the bins that pass.
_Path = dict[int, frozenset[int]]


def leaf_table(fitted: Fitted) -> pl.DataFrame:
    control, *treated = fitted.roles.arms
    numbers = [f"outcome_{control}", *(f"uplift_{arm}" for arm in treated)]
    types = {"rule": pl.String, "rows": pl.Int64, **dict.fromkeys(numbers, pl.Float64)}
    rows = [(rule, size, *values) for rule, size, values in _leaves(fitted)]
    return pl.DataFrame(rows, schema=types, orient="row")


def as_text(fitted: Fitted) -> str:
    roles, leaves = fitted.roles, list(_leaves(fitted))
    total = sum(size for _, size, _ in leaves)
    better = better_way(roles.goal)
    lines = [f"Effects on {roles.outcome!r} against {roles.arms[0]!r}; {better} is better."]
    for rule, size, values in leaves:
        by_arm = zip(roles.arms[1:], values[1:], strict=True)
        effects = ", ".join(f"{arm!r} {effect:+.4g}" for arm, effect in by_arm)
        lines += [rule, f"    {size:,} rows ({size / total:.1%}): {effects}"]
    return "\n".join(lines)


def _leaves(fitted: Fitted) -> Iterator[tuple[str, int, list[float]]]:
    binning, nodes = fitted.predictor.binning, fitted.predictor.ensemble.nodes(0)
    features, edges = binning.schema.features, binning.bins.edges()
    has_gaps = fitted.bin_counts[:, _MISSING] > 0
    pending: list[tuple[int, _Path]] = [(0, {})]
    while pending:
        node, path = pending.pop()
        size, values, split = nodes[node]
        if split is None:
            tests = (describe_bins(features[at], edges[at], path[at], has_gaps[at]) for at in path)
            yield " and ".join(tests) or "all rows", size, values
            continue
        feature, left, _, right_bins = split
        reaching = path.get(feature, frozenset(range(BINS)))
        pending.append((left + 1, path | {feature: reaching.intersection(right_bins)}))
        pending.append((left, path | {feature: reaching.difference(right_bins)}))


def branches(fitted: Fitted, feature: int, right_bins: bytes) -> tuple[str, str]:
    """The conditions for going left and right at one split."""
    binning, right = fitted.predictor.binning, frozenset(right_bins)
    known = binning.schema.features[feature], binning.bins.edges()[feature]
    has_gaps = bool(fitted.bin_counts[feature, _MISSING])
    left = frozenset(range(BINS)) - right
    return describe_bins(*known, left, has_gaps), describe_bins(*known, right, has_gaps)


def describe_bins(
    feature: Feature, edges: Sequence[float], bins: frozenset[int], has_gaps: bool
) -> str:
    name, last = feature.name, feature.level_bins - 1 if feature.is_category else len(edges) + 1
    present = sorted(bin for bin in bins if _MISSING < bin <= last)
    if not present:
        return f"{name} is missing"
    if len(present) == last:
        return f"{name} is not missing"
    if feature.is_category:
        test = _among(feature, present, last)
    else:
        low = feature.show(edges[present[0] - 2]) if present[0] > 1 else None
        high = feature.show(edges[present[-1] - 1]) if present[-1] < last else None
        test = f"{name} <= {high}" if low is None else f"{name} > {low}"
        if low is not None and high is not None:
            test = f"{low} < {name} <= {high}"
    return f"({test} or missing)" if has_gaps and _MISSING in bins else test


def _among(feature: Feature, bins: list[int], last: int) -> str:
    """Names the levels on whichever side has fewer."""
    inside, outside = (
        [level for bin in side for level in feature.bin_levels(bin)]
        for side in (bins, sorted(set(range(1, last + 1)).difference(bins)))
    )
    test, levels = ("in", inside) if len(inside) <= len(outside) else ("not in", outside)
    return f"{feature.name} {test} {{{', '.join(map(repr, levels))}}}"
