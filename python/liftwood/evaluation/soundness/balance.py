"""How far the arms differ in each feature, and whether that is beyond chance."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from liftwood.engine import BINS, Binned
from liftwood.evaluation.soundness.report import Balance
from liftwood.experiment import Experiment
from liftwood.experiment.columns import Floats
from liftwood.experiment.joint_test import joint_imbalances
from liftwood.experiment.randomisation import LEAST_IMBALANCE, imbalances
from liftwood.tables import Feature

_FALSE_ALARMS = 0.0005


class Evidence(NamedTuple):
    """For each feature that predicts the arm, how it does."""

    #: By enough to matter. With constant chances, these are what `fit` refuses.
    clear: dict[str, str]
    #: Beyond chance, whatever the size.
    any_size: dict[str, str]


class _Contrast(NamedTuple):
    balance: Balance
    #: The value that each bin stands for.
    values: Floats
    #: How many contrasts the feature had to choose from.
    among: int


def balance_of(
    experiment: Experiment, rows: Binned, threads: int
) -> tuple[list[Balance], Evidence]:
    features = rows.binning.schema.features
    contrasts = [
        _worst_contrast(experiment, feature, _tallies(experiment, rows, at))
        for at, feature in enumerate(features)
    ]
    table = sorted((found.balance for found in contrasts), key=lambda row: -abs(row.difference))
    if not experiment.has_constant_chances:
        return table, _beyond_propensities(experiment, rows, contrasts)
    names, is_category = [f.name for f in features], [f.is_category for f in features]
    tested = (experiment, names, is_category, rows.matrix[:, : len(names)], rows.group_counts)
    clear = imbalances(*tested) or joint_imbalances(experiment, rows, threads)
    return table, Evidence(clear, imbalances(*tested, least_imbalance=0) | clear)


def _tallies(experiment: Experiment, rows: Binned, feature: int) -> Floats:
    """Each arm's share of its weight in each bin."""
    counts = rows.group_counts[feature].astype(np.float64)
    if experiment.balancing_weights is not None:
        cells = experiment.arm_codes.astype(np.int64) * BINS + rows.matrix[:, feature]
        counts = np.bincount(cells, experiment.balancing_weights, counts.size).reshape(-1, BINS)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _worst_contrast(experiment: Experiment, feature: Feature, shares: Floats) -> _Contrast:
    """Numbers are compared by rank, so that an outlier can neither hide nor fake a difference."""
    pooled = shares.mean(axis=0)
    levels = np.flatnonzero(pooled if feature.is_category else pooled[:1])
    values = (levels[:, None] == np.arange(BINS)).astype(np.float64)
    labels = [_label(feature, level) for level in levels.tolist()]
    if not feature.is_category:
        ranks = pooled[1:].cumsum() - (pooled[1:] + pooled[1:].sum()) / 2
        values, labels = np.vstack([np.append(0, ranks), values]), ["ranks", *labels]
    means = np.einsum("vb,ab->va", values, shares)
    variances = np.einsum("vb,ab->va", values * values, shares) - means * means
    gaps = means[:, 1:] - means[:, :1]
    # The floor keeps the difference finite where an arm and the control have no value in common.
    spreads = np.sqrt(np.maximum((variances[:, 1:] + variances[:, :1]) / 2, (gaps / 100) ** 2))
    differences = np.divide(gaps, spreads, out=np.zeros_like(gaps), where=np.abs(gaps) > 1e-12)
    at, arm = np.unravel_index(np.abs(differences).argmax(), differences.shape)
    found = Balance(feature.name, float(differences[at, arm]), experiment.arms[arm + 1], labels[at])
    return _Contrast(found, values[at], differences.size)


def _label(feature: Feature, bin: int) -> str:
    levels = feature.bin_levels(bin) if bin else []
    return "missing" if not levels else repr(levels[0]) if len(levels) == 1 else "rare levels"


def _beyond_propensities(
    experiment: Experiment, rows: Binned, contrasts: list[_Contrast]
) -> Evidence:
    """Tests each feature's worst contrast, which is 0 on average if the propensities are right."""
    codes, chances, groups = experiment.arm_codes, experiment.chances, experiment.group_codes
    weights = 1.0 if experiment.weights is None else experiment.weights
    evidence = Evidence({}, {})
    for at, (found, values, among) in enumerate(contrasts):
        arm, column = experiment.arm_index(found.arm), values[rows.matrix[:, at]]
        centred = weights * (column - column.mean())
        pulls = centred * ((codes == arm) / chances[arm] - (codes == 0) / chances[0])
        by_design = (centred * centred * (1 / chances[arm] + 1 / chances[0])).sum()
        observed = np.square(pulls if groups is None else np.bincount(groups, pulls)).sum()
        bar = -NormalDist().inv_cdf(_FALSE_ALARMS / (2 * among * len(contrasts)))
        if abs(pulls.sum()) > bar * np.sqrt(max(by_design, observed)):
            evidence.any_size[found.feature] = (
                f"even after weighting by the propensities, {found.arm!r} differs from the "
                f"control by {abs(found.difference):.2f} standard deviations"
            )
            if abs(found.difference) >= LEAST_IMBALANCE:
                evidence.clear[found.feature] = evidence.any_size[found.feature]
    return evidence
