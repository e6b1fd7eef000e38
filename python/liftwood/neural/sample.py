"""An experiment's rows as a network learns from them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from liftwood.engine.bins import bounded_batches
from liftwood.engine.design import Design
from liftwood.engine.numbers import reach_of
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment
from liftwood.experiment.arms import by_appearance
from liftwood.experiment.columns import Floats, Mask
from liftwood.experiment.splitting import Codes, choose_folds
from liftwood.tables import Schema

Singles = NDArray[np.float32]

# Inputs are padded to a multiple of this, so that similar tables share a compiled loop.
_INPUT_STEP = 16
_MOST_INPUTS = 10_000
_ROWS_AT_ONCE = 1 << 14
_GOLDEN_SECTION = (5**0.5 - 1) / 2


def padded(width: int) -> int:
    return -(-width // _INPUT_STEP) * _INPUT_STEP


@dataclass(frozen=True)
class Sample:
    """The rows with a weight above 0, in a form that the arms' names and the outcome's sign and
    units do not change. Training is chaotic, so anything else would act like another seed.
    """

    design: Design
    #: Columns that never vary are 0.
    x: Singles
    #: The control is 0, and the treated arms are numbered by their first row.
    arms: NDArray[np.uint8]
    #: That number, for each of the experiment's arms.
    places: list[int]
    #: The outcome is `centre + spread * y`. A 0/1 outcome stays 0/1.
    y: Singles
    centre: float
    spread: float
    is_binary: bool
    weights: Singles
    #: Under these the arms' rows are alike, even where the features confound them.
    balancing: Floats
    groups: Codes | None

    @classmethod
    def of(cls, experiment: Experiment, schema: Schema) -> "Sample":
        weights, balancing = _weights(experiment)
        counts = weights > 0
        codes, outcomes = experiment.arm_codes[counts], experiment.outcomes[counts]
        places = by_appearance(codes, len(experiment.arms))
        is_binary = bool(np.isin(outcomes, (0, 1)).all() and np.ptp(outcomes))
        groups = experiment.group_codes
        if groups is not None:
            groups = np.unique(groups[counts], return_inverse=True)[1].astype(np.uint32)
        design, x = _inputs(experiment, schema, counts)
        y, centre, spread = _as_flags(outcomes) if is_binary else _standardised(outcomes)
        return cls(
            design,
            x,
            places[codes],
            places.tolist(),
            y,
            centre,
            spread,
            is_binary,
            (weights[counts] / weights[counts].mean()).astype(np.float32),
            balancing[counts].astype(np.float32).astype(np.float64),
            groups,
        )

    def totals(self, values: NDArray[np.floating] | Mask | float = 1.0) -> Floats:
        """Each arm's weighted sum."""
        return np.bincount(self.arms, self.weights * values).astype(np.float64)

    def flags(self, rows: NDArray[np.integer] | slice) -> Singles:
        """Arms x rows, after any leading axes of `rows`."""
        arms = np.arange(len(self.places))[:, None]
        return np.asarray(self.arms[rows][..., None, :] == arms, dtype=np.float32)

    def held_out(self, networks: int, share: float, seed: int) -> list[Mask]:
        """Each network's validation rows: a share of each arm, in whole groups.

        They are arcs of a circle, spaced evenly, so that they overlap as little as they can.
        """
        folds = choose_folds(self.arms, self.groups, 255, seed)
        # A small arm fills only the first folds, which these steps spread around the circle.
        angles = folds * _GOLDEN_SECTION
        masks = [(angles - at / networks) % 1 < share for at in range(networks)]
        for mask in masks:
            is_trained = np.bincount(self.arms[~mask], minlength=len(self.places)) > 0
            mask &= is_trained[self.arms]
        if not any(mask.any() for mask in masks):
            raise LiftwoodError(
                "No rows can be held out to stop the training, since each arm lies in one cluster "
                "or id. A network needs at least two in each arm."
            )
        return masks


def _weights(experiment: Experiment) -> list[Floats]:
    """Those of the loss, and those that balance the arms."""
    if experiment.propensity == "estimate":
        # Towards the rows with a fair chance of every arm, which adds the least noise.
        overlap = 1 / (1 / experiment.chances).sum(axis=0)
        pair = experiment.weights, experiment.weights_towards(overlap)
    elif experiment.propensity == "given":
        # These may rest on more than the features can adjust for.
        pair = experiment.balancing_weights, experiment.balancing_weights
    else:
        pair = experiment.weights, experiment.balancing_weights
    return [np.ones(len(experiment)) if each is None else each for each in pair]


def _inputs(experiment: Experiment, schema: Schema, counts: Mask) -> tuple[Design, Singles]:
    table = pl.concat(bounded_batches(experiment.source, schema.names))
    table = table if counts.all() else table.filter(pl.Series(counts))
    design = Design.of(schema, schema.encode(table).columns, takes_nan=False, tames=True)
    if design.width > _MOST_INPUTS:
        raise LiftwoodError(
            f"The features make {design.width:,} inputs, with one for each level of a category, "
            f"and a network takes {_MOST_INPUTS:,}. Exclude some, or use AutoUplift."
        )
    x = np.zeros((table.height, padded(design.width)), dtype=np.float32)
    for start in range(0, table.height, _ROWS_AT_ONCE):
        columns = schema.encode(table.slice(start, _ROWS_AT_ONCE)).columns
        x[start : start + _ROWS_AT_ONCE, : design.width] = design.matrix(columns)
    x[:, np.ptp(x, axis=0) == 0] = 0
    return design, x


def _as_flags(outcomes: Floats) -> tuple[Singles, float, float]:
    first = float(outcomes[0])
    return (outcomes != first).astype(np.float32), first, 1 - 2 * first


def _standardised(outcomes: Floats) -> tuple[Singles, float, float]:
    reach = reach_of(outcomes)
    shrunk = outcomes / reach
    if not np.ptp(shrunk):
        return np.zeros(len(outcomes), dtype=np.float32), float(outcomes[0]), 0.0
    deviations = shrunk - shrunk.mean()
    spread = float(deviations.std() * np.sign(deviations[np.argmax(np.abs(deviations))]))
    return (deviations / spread).astype(np.float32), float(shrunk.mean()) * reach, spread * reach
