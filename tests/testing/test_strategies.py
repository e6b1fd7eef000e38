import subprocess
import sys

import polars as pl
import pytest
from hypothesis import Phase, find, given, settings

import liftwood as lw
from liftwood.testing import experiments
from liftwood.testing.simulation import FEATURE_KINDS


@given(experiments())
def test_every_experiment_can_be_fitted_and_has_an_effect_to_find(experiment):
    tree = lw.UpliftTree(min_samples_leaf=20).fit(experiment)
    assert 2 <= len(experiment.arms) <= 4
    assert tree.leaf_counts_[0] > 1


@pytest.mark.parametrize(
    "wanted",
    [
        lambda e: len(e.arms) == 4 and e.arms != sorted(e.arms),
        lambda e: e.is_binary and e.goal == "min",
        lambda e: not e.is_binary and e.weights is not None,
        lambda e: e.propensity == "given" and len(set(e.propensities)) > len(e.arms),
        lambda e: e.arm_counts.max() > 1.3 * e.arm_counts.min(),
        lambda e: "date" in e.features and e.frame["date"].has_nulls(),
    ],
)
def test_the_default_draws_every_sort_of_experiment(wanted):
    assert wanted(find(experiments(), wanted, settings=settings(phases=[Phase.generate])))


@settings(max_examples=5)
@given(
    experiments(
        rows=30,
        arms=3,
        binary=False,
        goal="min",
        weights=True,
        propensities=False,
        gaps=False,
        features=["date", "enum"],
    )
)
def test_arguments_narrow_the_draw(experiment):
    assert experiment.arm_counts.tolist() == [10, 10, 10]
    assert not experiment.is_binary
    assert (experiment.goal, experiment.propensity) == ("min", "constant")
    assert experiment.weights is not None
    assert experiment.features == ["date", "enum"]
    assert experiment.frame.null_count().sum_horizontal().item() == 0


@settings(max_examples=2)
@given(experiments(features=FEATURE_KINDS, gaps=True))
def test_every_kind_of_feature_has_its_own_type_and_gaps(experiment):
    features = experiment.frame.select(experiment.features)
    assert len(set(features.dtypes)) == len(FEATURE_KINDS)
    assert features.select(pl.all_horizontal(pl.all().has_nulls())).item()


@pytest.mark.parametrize(
    "wrong",
    [
        {"rows": 5},
        {"rows": (300, 200)},
        {"arms": 1},
        {"goal": "up"},
        {"binary": "yes"},
        {"features": ["list"]},
        {"features": []},
    ],
)
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(lw.LiftwoodError, match=next(iter(wrong))):
        experiments(**wrong)


def test_without_hypothesis_the_error_names_the_extra():
    script = (
        "import sys; sys.modules['hypothesis'] = None; import liftwood as lw; "
        "print(lw.testing.check_model.__name__); lw.testing.experiments()"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "check_model"
    assert "liftwood[testing]" in run.stderr.splitlines()[-1]
