import json

import numpy as np
import polars as pl
import pytest

import liftwood as lw


def experiment(seed, effect=lambda x: 1 + x, shift=0.0, rows=4000, outcome="y"):
    random = np.random.default_rng(seed)
    x, treated = random.normal(shift, size=rows), random.integers(2, size=rows)
    y = treated * effect(x) + random.normal(size=rows)
    table = pl.DataFrame({"x": x, "t": treated, outcome: y})
    return lw.Experiment(table, treatment="t", outcome=outcome, exclude=[])


@pytest.fixture(scope="module")
def fitted():
    model = lw.RLearner().fit(experiment(0, rows=20_000))
    return model, lw.evaluate(model, experiment(1))


def moved(fitted, newer):
    found = lw.detect_effect_drift(fitted[0], newer, reference=fitted[1])
    json.dumps(found.to_dict(), allow_nan=False)
    assert found.drifted == ("moved\n" in f"{found}\n")
    return {change.measure for change in found.changes if change.moved}


def test_the_same_effect_has_not_moved(fitted):
    assert not any(moved(fitted, experiment(seed)) for seed in range(2, 12))


def test_other_customers_with_the_same_effect_have_not_moved(fitted):
    assert not moved(fitted, experiment(2, shift=0.7))


def test_a_weaker_offer_is_found_where_the_features_show_nothing(fitted):
    newer = experiment(2, lambda x: 0.5 + x)
    assert not lw.detect_drift(experiment(1), newer).drifted
    assert moved(fitted, newer) == {"observed less predicted effect"}


def test_lost_differences_are_found(fitted):
    newer = experiment(2, lambda x: 1)
    assert moved(fitted, newer) == {"calibration slope", "Qini"}
    found = lw.detect_effect_drift(fitted[0], newer, reference=experiment(1))
    assert found.changes[1].change.value == pytest.approx(-1, abs=0.2)


def test_there_must_be_something_alike_to_compare_with(fitted):
    with pytest.raises(lw.LiftwoodError, match="nothing to compare with"):
        lw.detect_effect_drift(fitted[0], experiment(2))
    with pytest.raises(lw.LiftwoodError, match="Give both the same"):
        lw.detect_effect_drift(fitted[0], experiment(2, outcome="z"), reference=fitted[1])
    with pytest.raises(lw.LiftwoodError, match="fitted on"):
        lw.detect_effect_drift(fitted[0], experiment(2), reference=experiment(0, rows=20_000))
