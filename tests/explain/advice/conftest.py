import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.tables import spell_value


@pytest.fixture(scope="session")
def rides():
    return lw.datasets.make_rides(40_000, random_state=11)


@pytest.fixture(scope="session")
def booking(rides):
    return lw.BoostedClassifier().fit(rides.drop("booked"), rides["booked"])


@pytest.fixture(scope="session")
def drivers():
    return lw.datasets.make_rides(60, random_state=12).drop("booked")


@pytest.fixture(scope="session")
def actions():
    return {
        "price_ratio": [0.8, 0.9, 1.0],
        "instant_booking": [False, True],
        "has_photo": [False, True],
        "stops": [0, 1, 2],
        "departure": ["morning", "night"],
        "car_colour": ["black", "white", "red"],
        "bio_length": [0, 150, 300],
        "plays_music": [False, True],
    }


@pytest.fixture(scope="session")
def check_by_predicting():
    """The plain twin: holds advice to `score` of each changed row. With `is_complete`, no action
    may be better than a row's first, and a row without advice may have nothing to gain."""

    def check(advice, score, rows, actions, is_complete=True):
        def changed(frame, feature, values):
            return frame.with_columns(pl.Series(feature, values, dtype=rows.schema[feature]))

        assert advice.height
        before = score(rows)
        gains = {
            (feature, spell_value(value)): score(changed(rows, feature, [value] * len(rows)))
            - before
            for feature, values in actions.items()
            for value in values
        }
        lines = advice.select("row", "feature", "value").rows()
        assert len({line[:2] for line in lines}) == len(lines)
        expected = [gains[feature, value][row] for row, feature, value in lines]
        np.testing.assert_allclose(advice["gain"], expected, atol=1e-6)
        together = rows.to_dict(as_series=False)
        for _, ranked in advice.sort("rank", "row").group_by("rank", maintain_order=True):
            for row, feature, value in ranked.select("row", "feature", "value").rows():
                together[feature][row] = {spell_value(it): it for it in actions[feature]}[value]
            joint = score(pl.DataFrame(together, schema=rows.schema)) - before
            np.testing.assert_allclose(ranked["joint_gain"], joint[ranked["row"]], atol=1e-6)
        if is_complete:
            first, found = advice.filter(rank=1), np.zeros(len(rows))
            found[first["row"]] = first["gain"]
            best = np.max(list(gains.values()), axis=0).clip(min=0)
            np.testing.assert_allclose(found, best, atol=1e-6)

    return check
