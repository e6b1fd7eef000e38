import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import liftwood as lw
from liftwood.models.grown import CRITERIA
from liftwood.testing import PROPERTIES, check_model, experiments
from liftwood.testing.check import _built_in
from liftwood.testing.simulation import Shape, simulate

BINARY_ONLY = ("kl", "chi2")
KINDS_OF_TEXT = ("string", "enum")


def grown(is_forest, criterion, **settings):
    if is_forest:
        return lw.UpliftForest(criterion, n_estimators=5, **settings)
    return lw.UpliftTree(criterion, **settings)


every_criterion = pytest.mark.parametrize("criterion", CRITERIA)
forest_or_tree = pytest.mark.parametrize("is_forest", [True, False], ids=["forest", "tree"])


def test_a_forest_with_default_arguments():
    check_model(lw.UpliftForest(criterion="kl"))


@forest_or_tree
def test_every_model_splits_the_built_in_experiments_and_passes(growth, is_forest):
    criterion, honest = growth["criterion"], growth["honest"]
    unfitted = grown(is_forest, criterion, honest=honest, min_samples_leaf=80)
    accepted = [e for e in _built_in() if e.is_binary or criterion not in BINARY_ONLY]
    # Each takes one of them, so that a criterion meets all four.
    experiment = accepted[(2 * is_forest + honest) % len(accepted)]
    check_model(unfitted, experiment)
    assert max(unfitted.fit(experiment).leaf_counts_) > 2


@every_criterion
@settings(max_examples=6, phases=[Phase.generate])
@given(data=st.data(), is_forest=st.booleans(), honest=st.booleans(), leaf=st.integers(1, 40))
def test_every_model_on_drawn_experiments(criterion, data, is_forest, honest, leaf):
    experiment = data.draw(experiments(binary=True if criterion in BINARY_ONLY else None))
    honest = honest or criterion == "causal"
    check_model(grown(is_forest, criterion, honest=honest, min_samples_leaf=leaf), experiment)


def test_ties_between_splits_do_not_depend_on_the_order_of_four_arms():
    kinds = ("decimal", "datetime", "large_integer", "enum", "float", "integer")
    arms = ("10% off", "Zürich", "^.*$", "2")
    shape = Shape(rows=505, arms=arms, binary=True, goal="max", features=kinds, gaps=False)
    forest = lw.UpliftForest("euclidean", 5, 8, 5, "sqrt", honest=True)
    check_model(forest, simulate(shape, 28770), skip=set(PROPERTIES) - {"renamed_arms"})


@pytest.mark.parametrize("criterion", sorted(set(CRITERIA) - set(BINARY_ONLY)))
def test_ties_among_thin_levels_do_not_depend_on_the_outcomes_sign(criterion):
    shape = Shape(rows=200, arms=("c", "t"), binary=False, goal="max", features=KINDS_OF_TEXT)
    tree = lw.UpliftTree(criterion, max_depth=None, min_samples_leaf=3)
    for seed in range(10):
        check_model(tree, simulate(shape, seed), skip=set(PROPERTIES) - {"flipped_goal"})
