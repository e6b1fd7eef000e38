"""Simulation designs from the literature."""

import numpy as np
import polars as pl

from liftwood import arguments
from liftwood.datasets.draws import Floats, generator, logistic
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment

_NIE_WAGER_FEATURES = 12
_CTS_ARMS = 4
_CTS_FEATURES = 50
_CTS_PEAKS = 50
_CTS_LARGEST_GAIN = 0.4
_CTS_NOISE = 0.8
# The paper's surface has a mean of 4.18 and a mean size near 8, which this spread gives.
_CTS_SURFACE_MEAN = 4.18
_CTS_SURFACE_SPREAD = 9.0


def make_nie_wager(design: str, rows: int, random_state: int = 0) -> Experiment:
    """Design "A", "B", "C" or "D" of Nie and Wager (2021): `treatment` 0 or 1, `y`, `x1`-`x12`.

    A has strong confounding and an easy effect. B is randomised. C has a constant effect under a
    difficult baseline. In D the two arms' outcomes are unrelated.

    `.frame` also holds `true_uplift_1` and `true_propensity`. They are not features, and the
    experiment takes the latter as its given propensities. A few rows of D have poor overlap, so
    it usually warns.
    """
    if design not in ("A", "B", "C", "D"):
        raise LiftwoodError(f'design must be "A", "B", "C" or "D", not {design!r}.')
    rows = arguments.count("rows", rows, 2)
    rng = generator(random_state, rows)
    shape = (_NIE_WAGER_FEATURES, rows)
    x = rng.random(shape) if design == "A" else rng.standard_normal(shape)
    baseline, propensity, effect = _nie_wager_surfaces(design, x)
    treated = rng.random(rows) < propensity
    features = _numbered(x)
    table = features.with_columns(
        treatment=treated.astype(np.int8),
        y=baseline + (treated - 0.5) * effect + rng.standard_normal(rows),
        true_propensity=propensity,
        true_uplift_1=effect,
    )
    return Experiment(
        table,
        treatment="treatment",
        outcome="y",
        features=features.columns,
        propensity={"1": "true_propensity"},
    )


def _nie_wager_surfaces(design: str, x: Floats) -> tuple[Floats, Floats, Floats]:
    """The baseline, the propensity and the effect."""
    x1, x2, x3, x4, x5 = x[:5]
    if design == "A":
        wave = np.sin(np.pi * x1 * x2)
        return wave + 2 * (x3 - 0.5) ** 2 + x4 + x5 / 2, wave.clip(0.1, 0.9), (x1 + x2) / 2
    if design == "B":
        baseline = np.maximum(x1 + x2, x3).clip(0) + (x4 + x5).clip(0)
        return baseline, np.full_like(x1, 0.5), x1 + np.logaddexp(0, x2)
    if design == "C":
        return 2 * np.logaddexp(0, x1 + x2 + x3), logistic(-x2 - x3), np.ones_like(x1)
    treated, untreated = (x1 + x2 + x3).clip(0), (x4 + x5).clip(0)
    return (treated + untreated) / 2, 1 / (1 + np.exp(-x1) + np.exp(-x2)), treated - untreated


def make_cts(rows_per_arm: int, random_state: int = 0) -> Experiment:
    """The model of Zhao, Fang and Simchi-Levi (2017): `treatment` 1 to 4, `y`, `x1`-`x50`.

    Arm t adds a uniform draw between 0 and 0.4 times feature t to a surface that dwarfs it. The
    paper does not print its surface, so this one has the same form, mean and size. It is the same
    for every `random_state`.

    Arm 1 is the control. `.frame` also holds `true_uplift_2`, `true_uplift_3` and
    `true_uplift_4`, which are not features.
    """
    rows_per_arm = arguments.whole_number(
        "rows_per_arm", rows_per_arm, 1, arguments.MOST_ROWS // _CTS_ARMS
    )
    rows = _CTS_ARMS * rows_per_arm
    rng = generator(random_state, rows)
    x = rng.uniform(0, 10, (_CTS_FEATURES, rows))
    arms = rng.permutation(np.arange(rows) % _CTS_ARMS)
    gain = rng.uniform(0, _CTS_LARGEST_GAIN * x[arms, np.arange(rows)])
    effects = _CTS_LARGEST_GAIN / 2 * (x[1:_CTS_ARMS] - x[0])
    features = _numbered(x)
    table = features.with_columns(
        treatment=(arms + 1).astype(np.int8),
        y=_cts_surface(x) + gain + rng.normal(0, _CTS_NOISE, rows),
        **{f"true_uplift_{arm}": effect for arm, effect in enumerate(effects, 2)},
    )
    return Experiment(
        table, treatment="treatment", control=1, outcome="y", features=features.columns
    )


def _cts_surface(x: Floats) -> Floats:
    rng = np.random.default_rng(0)
    heights = rng.standard_normal(_CTS_PEAKS)
    # Distances to a peak add up to about 167, so much steeper slopes would flatten the surface.
    slopes = rng.uniform(0, 0.04, (_CTS_PEAKS, _CTS_FEATURES))
    centres = rng.uniform(0, 10, (_CTS_PEAKS, _CTS_FEATURES, 1))

    def unscaled(points: Floats) -> Floats:
        total = np.zeros(points.shape[1])
        for height, slope, centre in zip(heights, slopes, centres, strict=True):
            # Not a matrix product, whose last bits may depend on the number of threads.
            total += height * np.exp(-np.einsum("f,fr->r", slope, np.abs(points - centre)))
        return total

    reference = unscaled(rng.uniform(0, 10, (_CTS_FEATURES, 10_000)))
    standard = (unscaled(x) - float(reference.mean())) / float(reference.std())
    return _CTS_SURFACE_MEAN + _CTS_SURFACE_SPREAD * standard


def _numbered(x: Floats) -> pl.DataFrame:
    return pl.DataFrame({f"x{number}": column for number, column in enumerate(x, 1)})
