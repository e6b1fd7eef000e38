import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from liftwood.errors import LiftwoodError
from liftwood.experiment import Experiment, as_experiment

X = np.random.default_rng(0).random((120, 2))
T = np.arange(120) % 2
Y = (np.arange(120) % 3 == 0).astype(int)
ARMS = np.array(["mail", "none", "call"])[np.arange(120) % 3]
TABLE = pl.DataFrame({"a": X[:, 0], "code": T, "offer": ARMS, "churn": Y * 2.5})
ROLES = {"treatment": "offer", "outcome": "churn", "control": "none", "exclude": []}


class MeanDifference(BaseEstimator):
    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, X, y):
        self.arms_ = as_experiment(X, y).arms
        return self

    def score(self, X, y):
        experiment = as_experiment(X, y)
        means = np.bincount(experiment.arm_codes, experiment.outcomes) / experiment.arm_counts
        return self.scale * experiment.sign * (means[experiment.arm_index("mail")] - means[0])


def test_control_and_goal_survive_scikit_learn():
    features, target = Experiment(TABLE, goal="min", **ROLES).to_sklearn()
    assert (features.columns, target.width) == (["a", "code"], 2)
    pipeline = make_pipeline(StandardScaler(), MeanDifference())
    assert cross_val_score(pipeline, features, target, cv=2).tolist() == [-2.5, -2.5]
    search = GridSearchCV(pipeline, {"meandifference__scale": [2, 1]}, cv=2).fit(features, target)
    assert search.best_score_ == -2.5
    assert search.best_estimator_[-1].arms_ == ["none", "call", "mail"]


def test_every_setting_comes_back_from_a_two_column_target():
    experiment = Experiment(TABLE, goal="min", propensity="constant", categorical="code", **ROLES)
    features, _, target, _ = train_test_split(*experiment.to_sklearn(), random_state=0)
    assert features["code"].dtype == pl.Categorical
    for y in (target, target.to_pandas()):
        back = as_experiment(features, y)
        assert (back.treatment, back.outcome, back.arms) == ("offer", "churn", experiment.arms)
        assert (back.goal, back.propensity, back.features) == ("min", "constant", ["a", "code"])
    for contradiction in ({"goal": "max"}, {"control": "mail"}):
        with pytest.raises(LiftwoodError, match="contradicts y"):
            as_experiment(features, target, **contradiction)


@pytest.mark.parametrize(
    ("role", "lost"),
    [
        ({"weight": "a"}, "weights"),
        ({"cluster": "code"}, "clusters"),
        ({"id": "code"}, "repeated ids"),
        ({"propensity": {"mail": 0.3, "call": 0.3}}, "propensities"),
    ],
)
def test_what_two_columns_cannot_carry_is_refused(role, lost):
    with pytest.raises(LiftwoodError, match=f"lose.*{lost}"):
        Experiment(TABLE, **ROLES, **role).to_sklearn()


@pytest.mark.parametrize(
    ("y", "treatment"),
    [
        (Y, T),
        (Y.tolist(), T.tolist()),
        (Y[:, None], T.astype(float)),
        (np.ma.array(Y), np.ma.array(T)),
        (pl.Series(Y), pl.Series(T)),
        (pd.Series(Y, index=range(120, 0, -1), dtype="Int64"), pd.Series(T, dtype="category")),
        (np.column_stack([Y, T]).astype(float), None),
        (pd.DataFrame({"y": Y, "t": T}), None),
        (list(zip(Y, T, strict=True)), None),
    ],
)
def test_arrays_of_every_kind_give_the_same_experiment(y, treatment):
    for data in (X, pl.LazyFrame(X, schema=["x0", "x1"])):
        experiment = as_experiment(data, y, treatment=treatment)
        assert (experiment.arms, experiment.features) == (["0", "1"], ["x0", "x1"])
        assert np.array_equal(experiment.outcomes, Y)
        assert np.array_equal(experiment.arm_codes, T)


def test_further_roles_take_arrays_and_never_clash_with_features():
    names = ["outcome", "treatment", "cluster", "weight"]
    data = pl.DataFrame(np.hstack([X, X]), schema=names)
    chance = 0.25 + X[:, 1] / 2
    experiment = as_experiment(
        data,
        np.where(Y, "yes", "no"),
        treatment=np.where(T, "a", "b"),
        control="b",
        positive="yes",
        sample_weight=X[:, 0],
        propensity=chance,
        cluster=np.arange(120) // 4,
    )
    assert experiment.frame.select(experiment.features).equals(data)
    assert np.array_equal(experiment.outcomes, Y)
    assert np.array_equal(experiment.cluster_codes, np.arange(120) // 4)
    np.testing.assert_allclose(experiment.weights, X[:, 0] / X[:, 0].mean())
    np.testing.assert_allclose(experiment.propensities, np.where(T, chance, 1 - chance))


def test_integers_name_the_columns_of_a_pandas_frame():
    table = pd.DataFrame(np.column_stack([X, Y, T]))
    experiment = as_experiment(table, treatment=3, outcome=2, exclude=[0])
    assert (experiment.treatment, experiment.outcome, experiment.features) == ("3", "2", ["1"])


def test_an_experiment_passes_through_alone():
    experiment = as_experiment(TABLE, **ROLES)
    assert as_experiment(experiment, None, sample_weight=None) is experiment
    with pytest.raises(LiftwoodError, match="'goal' cannot be given"):
        as_experiment(experiment, goal="min")


def test_a_whole_table_still_needs_its_features_chosen():
    with pytest.raises(LiftwoodError, match="which columns to learn from"):
        _ = as_experiment(TABLE, treatment="code", outcome="churn").features
    with pytest.raises(LiftwoodError, match="which columns to learn from"):
        _ = as_experiment(TABLE, "churn", treatment="code").features


@pytest.mark.parametrize(
    ("data", "y", "roles", "message"),
    [
        (X, None, {}, "Pass an Experiment"),
        (X, Y, {}, "Pass treatment="),
        (X, Y[:-1], {"treatment": T}, "y has 119 values"),
        (X, Y, {"treatment": T[:5]}, "treatment has 5 values"),
        (X, Y, {"treatment": T, "weights": T}, "Unknown argument 'weights'"),
        (X, Y, {"treatment": T, "weight": T, "sample_weight": T}, "mean the same"),
        (X, Y, {"treatment": "nope", "propensity": X[:, 0]}, "nope"),
        (X, ARMS, {"treatment": Y}, "swapped"),
        (X, T, {"treatment": X[:, 0]}, "swapped"),
        (X, np.column_stack([T, X[:, 0]]), {}, "swapped"),
        (X, Y, {"treatment": [np.nan, *ARMS[1:]], "control": "none"}, "missing.* 1 of"),
        (X, Y, {"treatment": pd.Series([None, *ARMS[1:]], dtype="string")}, "missing.* 1 of"),
        (X, pl.DataFrame({"y": Y, "t": pl.Series(ARMS, dtype=pl.Categorical)}), {}, "control="),
        (X, Y, {"treatment": ARMS, "control": "none", "propensity": X[:, 0]}, "which of"),
        (X, np.ma.masked_equal(Y, 1), {"treatment": T}, "missing.* 40 of"),
        (X, Y, {"treatment": np.ma.masked_equal(ARMS, "call")}, "missing.* 40 of"),
        (X, np.ma.masked_equal(np.column_stack([Y * 2, T]), 2), {}, "missing.* 40 of"),
        (X, Y, {"treatment": T, "propensity": np.ma.array(X[:, :1], mask=Y)}, "missing.* 40 of"),
        (TABLE, TABLE["churn"], {"treatment": T}, "still holds the outcome"),
        (TABLE, Y, {"treatment": TABLE["code"]}, "still holds the treatment"),
    ],
)
def test_mistaken_calls_are_refused(data, y, roles, message):
    with pytest.raises(LiftwoodError, match=message):
        as_experiment(data, y, **roles)
