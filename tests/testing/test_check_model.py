"""Each property is shown to fail, on a model that is broken in that one way."""

import itertools
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import liftwood as lw
from liftwood.testing import PROPERTIES, check_model
from liftwood.testing.simulation import Shape, simulate
from liftwood.testing.variants import flipped, restated

SHAPE = Shape(
    rows=400, arms=("c", "a", "b"), binary=False, goal="min", features=("integer", "string")
)
EXPERIMENT = simulate(SHAPE, seed=0)
FITS = itertools.count()


class Own:
    """A user's own model: it follows the protocol, and inherits nothing."""

    def __init__(self, random_state=0, n_jobs=None):
        self.random_state, self.n_jobs = random_state, n_jobs
        self.tree, self.shift = lw.UpliftTree(min_samples_leaf=30), 0.0

    def get_params(self, deep=True):
        return {"random_state": self.random_state, "n_jobs": self.n_jobs}

    def set_params(self, **params):
        vars(self).update(params)
        return self

    def fit(self, experiment):
        self.tree.fit(experiment)
        return self

    def predict(self, data, keep=()):
        scores = self.tree.predict(data, keep)
        return scores.with_columns(pl.col("^uplift_.*$") + self.shift + self.error(data))

    def error(self, data):
        return 0.0

    def save(self, path):
        raise lw.LiftwoodError("Pickle it.")

    def __getattr__(self, name):
        if name == "tree":
            raise AttributeError(name)
        return getattr(self.tree, name)


def scoring(error):
    """A model whose effects are off by `error(data)`."""
    return {"error": lambda self, data: error(data)}


def fitting(shift):
    """A model whose effects are off by `shift(model, experiment)`."""

    def fit(self, experiment):
        self.shift = shift(self, experiment)
        return Own.fit(self, experiment)

    return {"fit": fit}


def fitting_on(change):
    return {"fit": lambda self, experiment: Own.fit(self, change(experiment))}


def predicting_on(change):
    return {"predict": lambda self, data, keep=(): Own.predict(self, change(data), keep)}


def reduced(experiment, **roles):
    """The experiment without its weights and propensities."""
    named = {"treatment": "arm", "outcome": "outcome", "control": experiment.control}
    return lw.Experiment(experiment.frame, features=experiment.features, **named, **roles)


def predict_before_fit(self, data, keep=()):
    with suppress(lw.LiftwoodError):
        return self.tree.predict(data, keep)
    return pl.DataFrame()


def fit_that_changes_a_parameter(self, experiment):
    self.n_jobs = self.n_jobs or 2
    return Own.fit(self, experiment)


def unseen_levels_in_silence(data):
    known = pl.col("string").is_in(EXPERIMENT.frame["string"].unique().implode())
    return data.with_columns(pl.when(known).then("string"))


FAULTS = [
    ("result_columns", {"predict": lambda self, data, keep=(): self.tree.predict(data)}),
    ("finite_predictions", scoring(lambda data: data["integer"] * 0.0)),
    ("row_order", scoring(lambda data: pl.int_range(pl.len()))),
    ("column_order", scoring(lambda data: data.columns.index("string"))),
    ("extra_columns", scoring(lambda data: data.width)),
    ("missing_columns", predicting_on(lambda data: data.with_columns(string=None))),
    ("batch_independence", scoring(lambda data: data.height)),
    ("lazy_input", predicting_on(lambda data: data.lazy().collect())),
    ("lazy_input", scoring(lambda data: isinstance(data, pl.LazyFrame) * 1.0)),
    ("changed_types", scoring(lambda data: data["integer"].dtype.is_float() * 1.0)),
    ("missing_values", scoring(lambda data: (data["string"].dtype == pl.Null) * 1.0)),
    ("unseen_levels", scoring(lambda data: data["string"].is_null() * 1.0)),
    ("unseen_levels", predicting_on(unseen_levels_in_silence)),
    (
        "predict_array",
        {"predict_array": lambda self, data, arm=None: self.tree.predict_array(data)},
    ),
    ("predict_one", {"predict_one": lambda self, row: {"uplift_a": 0.0, "uplift_b": 0.0}}),
    (
        "predict_one",
        {"predict_one": lambda self, row: self.tree.predict_one({"string": None} | row)},
    ),
    ("outcome_differences", fitting(lambda model, experiment: 1e-6)),
    ("recommend", {"recommend": lambda self, data: self.tree.recommend(data).reverse()}),
    ("parameters", {"fit": fit_that_changes_a_parameter}),
    ("parameters", {"set_params": lambda self, **params: self}),
    ("parameters", {"get_params": lambda self, deep=True: {}}),
    ("not_fitted", {"predict": predict_before_fit}),
    ("same_seed", fitting(lambda model, experiment: 1e-13 * next(FITS))),
    ("thread_count", fitting(lambda model, experiment: 1e-13 * (model.n_jobs or 1))),
    ("refit", fitting(lambda model, experiment: model.shift + 1)),
    ("pickling", {"__reduce__": lambda self: (Own, (), vars(self) | {"shift": 1e-13})}),
    ("save_and_load", {"save": lambda self, path: lw.UpliftTree().fit(EXPERIMENT).save(path)}),
    ("training_rows", fitting_on(lambda e: simulate(SHAPE, seed=1))),
    ("renamed_arms", fitting(lambda model, e: sorted(e.arms).index(e.control) + len(e.control))),
    ("renamed_arms", fitting(lambda model, e: e.arm_counts[1] / 100)),
    ("flipped_goal", fitting(lambda model, experiment: 0.1)),
    ("weight_scale", fitting(lambda model, e: e.frame[e.weight].mean() if e.weight else 0)),
    ("weights_used", fitting_on(reduced)),
    ("propensities_used", fitting_on(reduced)),
    ("confounding", fitting_on(lambda experiment: reduced(experiment, propensity="constant"))),
]


def test_a_sound_model_of_a_users_own_passes_and_stays_unfitted():
    model = Own()
    check_model(model, EXPERIMENT)
    assert not hasattr(model, "arms_")


@pytest.mark.parametrize(("name", "methods"), FAULTS, ids=[name for name, _ in FAULTS])
def test_each_fault_is_caught_by_its_own_property(name, methods):
    broken = type("Broken", (Own,), methods)()
    with pytest.raises(AssertionError, match=f"^Broken fails '{name}'") as failure:
        check_model(broken, EXPERIMENT, skip=set(PROPERTIES) - {name})
    # The check itself found it: the broken model did not merely crash.
    assert isinstance(failure.value.__cause__, AssertionError)


def test_every_property_has_a_fault():
    assert {name for name, _ in FAULTS} == set(PROPERTIES)


def test_a_crash_is_a_failure_that_names_the_property():
    broken = type("Broken", (Own,), {"recommend": lambda self, data: 1 / 0})()
    with pytest.raises(AssertionError, match=r"'recommend'.*ZeroDivisionError"):
        check_model(broken, EXPERIMENT)


def test_refused_outcomes_are_passed_over_but_the_others_are_checked():
    def continuous_only(experiment):
        if experiment.is_binary:
            raise lw.LiftwoodError("Not for 0/1 outcomes.")
        return experiment

    methods = fitting_on(continuous_only) | scoring(lambda data: pl.int_range(pl.len()))
    with pytest.raises(AssertionError, match="'row_order'"):
        check_model(type("Broken", (Own,), methods)())


@pytest.mark.parametrize(
    ("model", "experiment"), [(lw.UpliftTree("gini"), None), (lw.UpliftTree("kl"), EXPERIMENT)]
)
def test_refusing_every_experiment_is_a_failure(model, experiment):
    with pytest.raises(AssertionError, match=r"no experiment was accepted.*criterion"):
        check_model(model, experiment)


def test_wrong_arguments_are_refused():
    with pytest.raises(lw.LiftwoodError, match="skip must be one of"):
        check_model(Own(), skip="row order")
    with pytest.raises(lw.LiftwoodError, match="needs an Experiment"):
        check_model(Own(), EXPERIMENT.frame)


def test_a_users_own_experiment_may_have_every_role(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "rows.csv"
    EXPERIMENT.frame.with_row_index("person").with_columns(
        school=pl.col("person") // 4,
        weight=rng.integers(0, 3, len(EXPERIMENT)),
        outcome=pl.when(pl.col("outcome") > 4).then(pl.lit("left")).otherwise(pl.lit("stayed")),
    ).write_csv(path)
    roles = {"id": "person", "cluster": "school", "weight": "weight", "categorical": "integer"}
    experiment = lw.Experiment(
        path, treatment="arm", control="c", outcome="outcome", positive="left", exclude=[], **roles
    )
    check_model(lw.UpliftTree("kl", min_samples_leaf=30), experiment.split(test_share=0.2)[0])


def test_variants_change_one_thing():
    opposite, renamed = flipped(EXPERIMENT), restated(EXPERIMENT, arms=["z", "y", "x"])
    assert opposite.goal == "max"
    assert np.array_equal(opposite.outcomes, -EXPERIMENT.outcomes)
    assert renamed.arms == ["z", "x", "y"]
    assert renamed.arm_counts.tolist() == EXPERIMENT.arm_counts[[0, 2, 1]].tolist()
