import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import liftwood as lw
from liftwood.explain import what_if

RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "lever": RNG.integers(0, 2, 3000),
        "dial": RNG.normal(size=3000),
        "hiss": RNG.normal(size=3000),
    }
)
Y = (2 * ROWS["lever"] + ROWS["dial"] - 1).to_numpy() + RNG.logistic(size=3000) > 0
ACTIONS = {"lever": [0, 1], "dial": [-1.0, 1.0], "hiss": [-1.0, 0.0, 1.0]}
FEW = ROWS.head(100)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """OpenMP's waiting threads crawl on a busy machine."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(DecisionTreeClassifier(), {"max_depth": [4]}, cv=2),
        RandomForestClassifier(10, min_samples_leaf=20, random_state=0),
        GradientBoostingClassifier(n_estimators=20),
        HistGradientBoostingClassifier(max_iter=20),
        KNeighborsClassifier(50),
        LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_classifier_advises_the_lever_and_never_the_noise(model, check_by_predicting):
    def score(rows):
        return model.predict_proba(rows.to_pandas())[:, 1]

    model.fit(ROWS.to_pandas(), Y)
    check_by_predicting(what_if(model, FEW.to_pandas(), ACTIONS, caution=0), score, FEW, ACTIONS)
    advice = what_if(model, FEW, ACTIONS)
    check_by_predicting(advice, score, FEW, ACTIONS, is_complete=False)
    assert "hiss" not in advice["feature"]
    assert advice.filter(feature="lever").height > 0.6 * FEW.filter(lever=0).height


def test_a_model_that_forgot_its_rows_warns_until_it_is_given_them():
    model = LogisticRegression().fit(ROWS, Y)
    with pytest.warns(lw.LiftwoodWarning, match="reference="):
        assert "lever" in what_if(model, FEW, ACTIONS)["feature"]
    assert set(what_if(model, FEW, ACTIONS, reference=ROWS)["feature"]) == {"lever", "dial"}


def test_arrays_margins_and_several_classes(check_by_predicting):
    rows = FEW.rename(dict(zip(FEW.columns, ["x0", "x1", "x2"], strict=True)))
    actions, train = {"x0": [0, 1], "x1": [-1.0, 1.0]}, ROWS.to_numpy()
    margins = LinearSVC().fit(train, Y)
    advice = what_if(margins, FEW.to_numpy(), actions, caution=0, reference=train)
    check_by_predicting(advice, lambda it: margins.decision_function(it.to_numpy()), rows, actions)
    three = GaussianNB().fit(train, np.where(Y, "won", np.where(ROWS["dial"] > 0, "lost", "left")))
    advice = what_if(three, FEW.to_numpy(), actions, caution=0, reference=train, positive="lost")
    check_by_predicting(advice, lambda it: three.predict_proba(it.to_numpy())[:, 1], rows, actions)
    with pytest.raises(lw.LiftwoodError, match="'left', 'lost', 'won'"):
        what_if(three, train, actions)


@pytest.mark.parametrize("is_encoded", [True, False])
def test_levels_are_advised_and_unknown_ones_refused(is_encoded, check_by_predicting):
    rows = ROWS.with_columns(
        pl.col("lever").replace_strict({0: "off", 1: "on"}).cast(pl.Categorical)
    )
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["lever"]), (StandardScaler(), ["dial", "hiss"])
    )
    model = HistGradientBoostingClassifier(max_iter=20)
    model = (make_pipeline(columns, LogisticRegression()) if is_encoded else model).fit(rows, Y)
    few, actions = rows.head(100), ACTIONS | {"lever": ["off", "on"]}
    advice = what_if(model, few, actions)
    check_by_predicting(advice, lambda it: model.predict_proba(it)[:, 1], few, actions, False)
    assert set(advice["feature"]) == {"lever", "dial"}
    assert_frame_equal(what_if(model, few.lazy(), actions).collect(), advice)
    with pytest.raises(lw.LiftwoodError, match="never saw the level 'half'"):
        what_if(model, few, {"lever": ["half"]})


@pytest.mark.parametrize("model", [LogisticRegression(), LinearRegression().fit(ROWS, Y), "model"])
def test_anything_else_is_refused(model):
    with pytest.raises(lw.LiftwoodError, match="fitted scikit-learn classifier"):
        what_if(model, FEW, ACTIONS)


@pytest.mark.parametrize(
    ("model", "rarity"),
    [
        (XGBClassifier(n_estimators=40, max_depth=4, scale_pos_weight=20, n_jobs=1), 4),
        (LGBMClassifier(n_estimators=30, class_weight="balanced", verbose=-1, n_jobs=1), 4),
        (DecisionTreeClassifier(random_state=0), 1),
    ],
    ids=["scale_pos_weight", "balanced", "unpruned"],
)
def test_weighted_classes_and_unpruned_trees_give_no_advice_on_noise(model, rarity):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(4000, 4)), schema=["dial", "a", "b", "c"])
    rows = rows.with_columns(lever=rng.integers(0, 2, 4000))
    y = (1.2 * rows["lever"] + rows["dial"]).to_numpy() + rng.logistic(size=4000) > rarity
    actions = {"lever": [1]} | dict.fromkeys("abc", (-1.0, 0.0, 1.0))
    model.fit(rows[200:].to_pandas(), y[200:])
    assert set(what_if(model, rows[:200], actions, caution=0)["feature"]) == set(actions)
    assert set(what_if(model, rows[:200], actions)["feature"]) <= {"lever"}


def test_margins_that_pose_as_probabilities_are_refused():
    model = XGBClassifier(n_estimators=5, objective="binary:logitraw", n_jobs=1).fit(ROWS, Y)
    with pytest.raises(lw.LiftwoodError, match="outside 0 to 1"):
        what_if(model, FEW, ACTIONS)
