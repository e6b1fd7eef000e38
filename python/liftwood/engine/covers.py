"""The training rows that stand in for an unknown feature when a prediction is explained."""

import numpy as np

from liftwood.engine import _core
from liftwood.engine.bins import Binned, spread_sample
from liftwood.engine.scoring import Predictor

_MOST_ROWS = 1 << 15


def covering_all_arms(predictor: Predictor, rows: Binned) -> Predictor:
    """The same predictions, from boosted trees whose nodes count the rows of every arm.

    A model of one arm has counted only that arm's rows. Where the arms differ in their features,
    each would be explained against another population, and a confounder would get the credit for
    the difference. A forest's trees, which have several outputs, have seen every arm already.
    """
    if not predictor.is_own:
        return predictor
    chosen = spread_sample(len(rows.matrix), min(len(rows.matrix), _MOST_ROWS), 0).astype(np.uint32)
    ensembles = [
        _core.recounted(ensemble, rows.binning.bins, rows.matrix, chosen, 1)
        if ensemble.width == 1
        else ensemble
        for ensemble in predictor.ensembles
    ]
    return Predictor(predictor.binning, ensembles, predictor.head)
