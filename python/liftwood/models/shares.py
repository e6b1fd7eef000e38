"""A forest in shares, each grown on its own random shard of the rows under the same bins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liftwood import arguments
from liftwood.engine import Binned, ForestSettings, Predictor, Term, _core
from liftwood.engine.formula import outputs_of, weighted
from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, Provenance
from liftwood.models.causal import grow_causal_forest
from liftwood.models.fitted import Fitted
from liftwood.models.forest import UpliftForest
from liftwood.models.growth import Growth

# Every shard's centre estimates the same function, so more of them would only slow scoring.
_MOST_CENTRES = 4


class Grown(NamedTuple):
    growth: Growth
    fitted: Fitted


@dataclass(repr=False, eq=False, kw_only=True)
class ForestShare(UpliftForest):
    """The trees of one shard. Their defaults are those of a tree on all rows, as far as can be."""

    shards: int = 1

    def grown(self, shard: Experiment) -> Grown:
        fitted = self.fit(shard).fitted_
        return Grown(self._growth, fitted)

    def _rows_of_forest(self, experiment: Experiment) -> int:
        return len(experiment) * self.shards

    def _sampling(self) -> dict[str, Any]:
        # A shard is already a smaller sample than a tree would draw from all rows.
        takes_all = self.max_samples is None and self.shards > 1
        return super()._sampling() | ({"row_share": 1.0} if takes_all else {})

    def _grow(
        self, experiment: Experiment, settings: ForestSettings, most_bins: int
    ) -> tuple[Growth, Binned]:
        if settings.paired and self.shards > 1:
            self._growth, rows = grow_causal_forest(
                experiment, settings, most_bins, self._threads, False, len(experiment)
            )
        else:
            self._growth, rows = super()._grow(experiment, settings, most_bins)
        return self._growth, rows


def most_shards(forest: UpliftForest) -> int:
    """Each needs a tree, or in a causal forest a pair."""
    sampling = forest._sampling()
    return max(int(sampling["trees"]) // (1 + sampling["paired"]), 1)


def shares_of(forest: UpliftForest, shards: int) -> list[ForestShare]:
    most, trees = most_shards(forest), int(forest.n_estimators)
    if arguments.count("shards", shards) > most:
        raise LiftwoodError(
            f"n_estimators={trees} is enough for {most:,} shards, not {shards:,}. Raise it, or "
            "ask for fewer shards."
        )
    step = 2 if forest.criterion == "causal" else 1
    ends = [step * (most * number // shards) for number in range(shards)] + [trees]
    seeds = np.random.SeedSequence(arguments.seed(forest.random_state)).generate_state(shards)
    common = ForestShare(**forest.get_params(), shards=int(shards))
    return [
        replace(common, n_estimators=int(size), random_state=int(seed), n_jobs=1, progress=False)
        for size, seed in zip(np.diff(ends), seeds, strict=True)
    ]


def merged(parts: Sequence[Grown]) -> Fitted:
    growths, fits = [part.growth for part in parts], [part.fitted for part in parts]
    if len(parts) == 1:
        return fits[0]
    bin_counts = np.asarray(np.sum([fit.bin_counts for fit in fits], axis=0), np.uint32)
    outputs = _outputs(growths, bin_counts)
    details = next((fit for fit in fits if fit.details.get("too_thin")), fits[0]).details
    details = details | {"shards": len(parts)}
    by_arm = zip(*(fit.details["standard_errors"] for fit in fits), strict=True)
    details["standard_errors"] = [math.hypot(*errors) / len(parts) for errors in by_arm]
    return replace(
        fits[0],
        predictor=Predictor.of(fits[0].predictor.binning, outputs),
        bin_counts=bin_counts,
        provenance=reduce(Provenance.including, (fit.provenance for fit in fits)),
        details=details,
    )


def _outputs(growths: Sequence[Growth], bin_counts: NDArray[np.uint32]) -> list[Term]:
    trees = _core.Ensemble.merged([growth.trees for growth in growths])
    centres = [growth.centre for growth in growths[:_MOST_CENTRES] if growth.centre is not None]
    if not centres:
        return Growth(trees).outputs()
    control, *effects = Growth(trees, weighted((it, 1 / len(centres)) for it in centres)).outputs()
    missed = [_mean(terms, bin_counts) for terms in zip(*(g.biases for g in growths), strict=True)]
    # Trees that see fewer rows flatten slopes more, so what they miss is added to the effects.
    # Intervals still reach back to the trees' own estimate.
    corrected = [effect + bias for effect, bias in zip(effects, missed, strict=True)]
    return [control, *corrected, *(weighted([(bias, -1)]) for bias in missed)]


def _mean(additive: Sequence[Term], bin_counts: NDArray[np.uint32]) -> Term:
    """As one table for each feature, however many shards there are."""
    tables = [term.source for term in additive if isinstance(term.source, _core.Ensemble)]
    shares = [(table, 1 / len(additive)) for table in tables]
    return outputs_of(_core.Ensemble.weighted_sum(shares, bin_counts))[0]
