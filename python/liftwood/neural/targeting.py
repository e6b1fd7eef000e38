"""DragonNet's estimate of the average effect."""

import numpy as np

from liftwood.neural.architecture import own
from liftwood.neural.network import Networks
from liftwood.neural.representation import LEAST_CHANCE, Dragon
from liftwood.neural.sample import Sample


def targeted_effects(networks: Networks, sample: Sample) -> list[float | None]:
    """For each treated arm, or None if no row had a fair chance of both it and the control.

    Training leaves each epsilon only near its optimum, so it is solved again here, exactly.
    """
    architecture = networks.architecture
    assert isinstance(architecture, Dragon)
    outcomes = networks.of_matrix(architecture.outcomes, sample.x)
    chances = networks.of_matrix(architecture.chances, sample.x)
    flags = sample.flags(slice(None))
    residuals = sample.y - own(outcomes, flags)
    # A small arm has small chances everywhere, which is no lack of overlap.
    shares = sample.totals() / sample.totals().sum()
    is_fair = chances >= LEAST_CHANCE * np.minimum(1, 10 * shares)[:, None]
    inverses = np.divide(1, chances, out=np.zeros_like(chances), where=is_fair)
    effects: list[float | None] = []
    for arm in sample.places[1:]:
        weights = sample.weights * (is_fair[arm] & is_fair[0])
        if not (weights * flags[[0, arm]]).any(axis=1).all():
            effects.append(None)
            continue
        clever = flags[arm] * inverses[arm] - flags[0] * inverses[0]
        epsilon = (weights * clever * residuals).sum() / (weights * clever**2).sum()
        by_row = outcomes[arm] - outcomes[0] + epsilon * (inverses[arm] + inverses[0])
        effects.append(sample.spread * float(np.average(by_row, weights=weights)))
    return effects
