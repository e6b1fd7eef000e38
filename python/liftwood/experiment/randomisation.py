"""Testing the claim that no feature predicts the arm.

Each feature offers a few sets of rows: a level, the missing values, or the values up to a
quantile. A set counts against the claim only if its share in one arm differs from its share
in the others by enough to matter, and by more than chance allows in an exact test.
Two further tests add up small imbalances, over a feature's bins and over the features.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from liftwood.errors import LiftwoodError, quoted
from liftwood.experiment.arms import against_the_rest
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.contingency import Fourfold, design_effect
from liftwood.experiment.pooled_evidence import chi_square_z, imbalanced_together

if TYPE_CHECKING:
    from liftwood.experiment.experiment import Experiment

# With the joint test's, under 0.1%.
_FALSE_ALARMS = 0.0006
_POOLED_FALSE_ALARMS = 0.0001

LEAST_IMBALANCE = 0.1  # In standard deviations: the usual bar for balance.
_QUANTILES = 16
_SETS_RETESTED_BY_CLUSTER = 3  # For each feature; every one costs a pass over the rows.

# The test over all bins at once rests on an approximation, so it asks for much more.
_SCATTER_LEAST_IMBALANCE = 0.2
_SCATTER_LEAST_Z = 7.0
_SCATTER_LEAST_EXPECTED = 5.0


class NotRandomisedError(LiftwoodError):
    """The features predict the arm, and no propensities allow for that."""


@dataclass(frozen=True)
class _Suspect:
    feature: int
    arm: int
    bins: range
    table: Fourfold
    #: This set's part of the allowance for false alarms.
    allowance: float


def check_randomised(
    experiment: "Experiment",
    names: Sequence[str],
    is_category: Sequence[bool],
    bins: NDArray[np.uint8],
    counts: NDArray[np.uint32],
) -> None:
    """Refuse an experiment with `propensity=None` if one of its features predicts the arm.

    `bins` is rows x features, with 0 for missing; `counts` is features x arms x bins.
    """
    if experiment.propensity is None and (
        findings := imbalances(experiment, names, is_category, bins, counts)
    ):
        raise refusal(experiment, findings)


def imbalances(
    experiment: "Experiment",
    names: Sequence[str],
    is_category: Sequence[bool],
    bins: NDArray[np.uint8],
    counts: NDArray[np.uint32],
    least_imbalance: float = LEAST_IMBALANCE,
) -> dict[str, str]:
    """The features that predict the arm, worst first, each with the evidence in words."""
    if not names:
        return {}
    totals = counts.sum(axis=1, dtype=np.float64)
    arms = np.array(against_the_rest(len(experiment.arms)))
    tallies = counts[:, arms].astype(np.float64)
    sizes = experiment.arm_counts[arms].astype(np.float64)
    unordered = np.asarray(is_category, dtype=np.bool_)

    findings: dict[int, str] = {}
    retests: Counter[int] = Counter()
    for suspect in _suspects(tallies, totals, sizes, arms, unordered, least_imbalance):
        feature = suspect.feature
        if feature in findings or retests[feature] == _SETS_RETESTED_BY_CLUSTER:
            continue
        if suspect.table.p_value() < suspect.allowance:
            retests[feature] += 1
            if _holds_across_clusters(suspect, experiment, bins):
                findings[feature] = _described(suspect, experiment, is_category[feature])
    # Neither further test allows for clusters. Finding repeated ids is slow, so it comes last.
    if not findings and experiment.cluster is None:
        findings = _diffuse_findings(tallies, totals, sizes, bins)
        if findings and experiment.group_codes is not None:
            return {}
    return {names[feature]: found for feature, found in findings.items()}


def _suspects(
    tallies: Floats,
    totals: Floats,
    sizes: Floats,
    arms: NDArray[np.int_],
    unordered: Mask,
    least_imbalance: float,
) -> Iterator[_Suspect]:
    """The sets that are imbalanced enough to matter and might be significant, worst first."""
    rows = totals[0].sum()
    up_to = totals.cumsum(axis=1)
    features, last_bins = np.nonzero(_sets_to_test(totals, up_to, unordered))
    is_level = unordered[features]
    inside = np.where(is_level, totals[features, last_bins], up_to[features, last_bins])
    hits = np.where(
        is_level[:, None],
        tallies[features, :, last_bins],
        tallies.cumsum(axis=2)[features, :, last_bins],
    )
    share = (inside / rows)[:, None]
    gap = hits / sizes - (inside[:, None] - hits) / (rows - sizes)
    imbalance = np.abs(gap) / np.sqrt(share * (1 - share))
    z = imbalance * np.sqrt(sizes * (rows - sizes) / rows)
    tests = np.bincount(features)
    # No exact test at these allowances can reject a table with z below 2.5.
    found = np.argwhere((imbalance >= least_imbalance) & (z > 2.5))
    for index, arm in found[np.argsort(-z[tuple(found.T)], kind="stable")].tolist():
        feature, last = int(features[index]), int(last_bins[index])
        yield _Suspect(
            feature,
            int(arms[arm]),
            range(last if is_level[index] else 0, last + 1),
            Fourfold(hits[index, arm], inside[index], sizes[arm], rows),
            _FALSE_ALARMS / (np.count_nonzero(tests) * tests[feature] * len(arms)),
        )


def _sets_to_test(totals: Floats, up_to: Floats, unordered: Mask) -> Mask:
    """For each feature, the bins that end a set. The arms play no part in the choice."""
    rows = up_to[0, -1]
    proper = (totals > 0) & (up_to < rows)
    quantile = np.floor(up_to * (_QUANTILES / rows))
    cuts = np.diff(quantile, axis=1, prepend=-1) > 0
    cuts[np.arange(len(cuts)), (up_to * proper).argmax(axis=1)] = True
    # Two levels make one set, as two values of a number do.
    many_levels = unordered & (np.count_nonzero(totals, axis=1) > 2)
    return np.where(many_levels[:, None], totals > 0, cuts & proper)


def _diffuse_findings(
    tallies: Floats, totals: Floats, sizes: Floats, bins: NDArray[np.uint8]
) -> dict[int, str]:
    if scattered := np.flatnonzero(_scattered(tallies, totals, sizes)).tolist():
        return dict.fromkeys(scattered, "the arms' shares differ from value to value")
    blamed = imbalanced_together(tallies, totals, bins, LEAST_IMBALANCE, _POOLED_FALSE_ALARMS)
    return dict.fromkeys(blamed, "with the others, it differs between arms far beyond chance")


def _scattered(tallies: Floats, totals: Floats, sizes: Floats) -> Mask:
    """Features whose imbalance is spread over many bins, by Pearson's chi-square."""
    rows = totals[0].sum()
    shares = sizes / rows
    usable = totals[:, None] * np.minimum(shares, 1 - shares)[:, None] >= _SCATTER_LEAST_EXPECTED
    squares = (tallies - totals[:, None] * shares[:, None]) ** 2 / np.maximum(totals, 1)[:, None]
    variance = shares * (1 - shares)
    statistic = (squares * usable).sum(axis=2) / variance
    freedom = np.maximum(usable.sum(axis=2), 1)
    z = chi_square_z(statistic, freedom)
    matters = statistic - freedom >= _SCATTER_LEAST_IMBALANCE**2 * rows * variance
    return np.asarray((matters & (z > _SCATTER_LEAST_Z)).any(axis=1))


def _holds_across_clusters(
    suspect: _Suspect, experiment: "Experiment", bins: NDArray[np.uint8]
) -> bool:
    if experiment.group_codes is None:
        return True
    column = np.ascontiguousarray(bins[:, suspect.feature])
    in_set = (column >= suspect.bins[0]) & (column <= suspect.bins[-1])
    effect = design_effect(in_set, experiment.arm_codes == suspect.arm, experiment.group_codes)
    return suspect.table.shrunk(effect).p_value() < suspect.allowance


def _described(suspect: _Suspect, experiment: "Experiment", is_category: bool) -> str:
    table = suspect.table
    rows = "with its lower values"
    if suspect.bins == range(1):
        rows = "where it is missing"
    elif is_category:
        rows = "with one of its levels"
    others = (table.in_arm - table.in_both) / (table.rows - table.in_set)
    return (
        f"{experiment.arms[suspect.arm]!r} has {table.in_both / table.in_set:.1%} of the "
        f"{table.in_set:,.0f} rows {rows} and {others:.1%} of the other "
        f"{table.rows - table.in_set:,.0f}"
    )


def refusal(experiment: "Experiment", findings: dict[str, str]) -> LiftwoodError:
    (worst, evidence), *others = findings.items()
    also = f" The same goes for {quoted(name for name, _ in others)}." if others else ""
    clusters = "" if experiment.cluster else "- If whole groups were randomised, name cluster=.\n"
    return NotRandomisedError(
        f"The arms of {experiment.treatment!r} do not look randomised. The feature {worst!r} "
        f"predicts the arm: {evidence}.{also} Effects found in this would be biased.\n"
        "- If a column was measured after treatment, exclude it (exclude=, --exclude).\n"
        "- If the chance of treatment differed between rows, give it as "
        "propensity={arm: column}, or have it estimated: propensity='estimate'.\n"
        f"{clusters}"
        "- If every row had the same chances after all, assert it: propensity='constant'."
    )
