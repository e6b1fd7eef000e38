"""The table of features: what each test found, as one row a feature and worst first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from liftwood.drift.balance import standardised_differences
from liftwood.drift.columns import is_id_or_time, is_mostly_unique
from liftwood.drift.pooled import Pooled

#: The least share of the gain at which the classifier can be said to rely on a feature.
NOTABLE_GAIN = 0.1
_SEPARATES = 0.9
_COLUMNS = {
    "feature": pl.String(),
    "drifted": pl.Boolean(),
    "gain_share": pl.Float64(),
    "psi": pl.Float64(),
    "std_difference": pl.Float64(),
    "null_change": pl.Float64(),
    "unseen_share": pl.Float64(),
    "set_aside": pl.Boolean(),
    "finding": pl.String(),
}
_Row = dict[str, Any]


class Note(NamedTuple):
    """Something about a column as a whole, such as its absence."""

    feature: str
    finding: str
    is_drift: bool = False


def against_model(marginals: pl.DataFrame, notes: Sequence[Note]) -> pl.DataFrame:
    return _table({row["feature"]: row for row in marginals.to_dicts()}, notes)


def between_rows(
    pooled: Pooled, reference_rows: pl.DataFrame, notes: Sequence[Note]
) -> tuple[pl.DataFrame, Pooled, list[str]]:
    """The table, the features left to the classifier, and those on which the sides never meet."""
    if not pooled.names:
        return _table({}, notes), pooled, []
    before, after = pooled.sides
    rows, disjoint = {row["feature"]: row for row in pooled.marginals.to_dicts()}, []
    for (name, row), gap in zip(rows.items(), standardised_differences(before, after), strict=True):
        row["std_difference"], feature = gap, pooled.columns[name].feature
        if row["separation"] >= _SEPARATES:
            row["set_aside"] = True
            if is_id_or_time(feature, before.get_column(name), after.get_column(name)):
                row["finding"] = "an id or a time, which tells the two sides apart trivially"
                # It matters only if a model is going to read it.
                row["drifted"] = pooled.reference.experiment is not None
            else:
                row["finding"] += "; it alone tells the two sides apart"
                disjoint.append(name)
        elif _is_free_text(pooled, reference_rows.get_column(name)) and not row["drifted"]:
            row["set_aside"], row["finding"] = True, "an id or free text, which cannot be compared"
    pooled = pooled.only([name for name, row in rows.items() if not row.get("set_aside")])
    if pooled.names:
        _add_pairs(rows, pooled)
        _add_gains(rows, pooled)
    return _table(rows, notes), pooled, disjoint


def _is_free_text(pooled: Pooled, values: pl.Series) -> bool:
    lone, _ = pooled.columns[values.name].novelty or (0, 0)
    return lone >= _SEPARATES * len(values) and is_mostly_unique(values)


def _add_pairs(rows: dict[str, _Row], pooled: Pooled) -> None:
    for first, second, divergence in reversed(pooled.pairs):
        names = pooled.names[first], pooled.names[second]
        before, after = (_rank_correlation(*map(side.get_column, names)) for side in pooled.sides)
        for name, other in (names, names[::-1]):
            finding = f"its correlation with {other!r} went from {before:z.2f} to {after:z.2f}"
            rows[name] |= {"drifted": True, "finding": finding, "excess": divergence / 2}


def _rank_correlation(one: pl.Series, other: pl.Series) -> float:
    both = pl.DataFrame({"one": one, "other": other}).cast(pl.Float64).fill_nan(None).drop_nulls()
    found = both.select(pl.corr("one", "other", method="spearman").fill_nan(None)).item()
    return float(found or 0)


def _add_gains(rows: dict[str, _Row], pooled: Pooled) -> None:
    contest, settings = pooled.contest, pooled.settings
    is_drift = contest.exceeds(settings.min_auc)
    shares = zip(pooled.names, contest.gain_shares, contest.divergences, strict=True)
    for name, share, divergence in shares:
        row = rows[name]
        row["gain_share"] = share
        if contest.exceeds(0.5):
            row["excess"] = max(row["excess"], divergence)
        is_notable = share >= NOTABLE_GAIN and divergence >= settings.min_psi
        if is_drift and is_notable and not row["drifted"]:
            row["drifted"], row["finding"] = True, "it differs in combination with others"


def _table(rows: dict[str, _Row], notes: Sequence[Note]) -> pl.DataFrame:
    for name, finding, is_drift in notes:
        if name in rows:
            rows[name]["finding"] = "; ".join(filter(None, [rows[name]["finding"], finding]))
        else:
            rows[name] = {"feature": name, "drifted": is_drift, "finding": finding}
            rows[name] |= {"set_aside": True, "excess": float("inf")}

    def rank(row: _Row) -> tuple[bool, bool, float, float]:
        is_aside = row.get("set_aside", False)
        return not row["drifted"], is_aside != row["drifted"], -row["excess"], -row.get("psi", 0)

    ordered = [{"set_aside": False} | row for row in sorted(rows.values(), key=rank)]
    return pl.DataFrame(
        [[row.get(key) for key in _COLUMNS] for row in ordered], _COLUMNS, orient="row"
    )
