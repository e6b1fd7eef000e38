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


def model(is_forest, criterion, **settings):
    if is_forest:
        return lw.UpliftForest(criterion, n_estimators=5, **settings)
    return lw.UpliftTree(criterion, **settings)


every_criterion = pytest.mark.parametrize("criterion", CRITERIA)
honest_or_not = pytest.mark.parametrize("honest", [False, True], ids=["adaptive", "honest"])
forest_or_tree = pytest.mark.parametrize("is_forest", [True, False], ids=["forest", "tree"])


def test_a_forest_with_default_arguments():
    check_model(lw.UpliftForest(criterion="kl"))


@every_criterion
@honest_or_not
@forest_or_tree
def test_every_model_splits_the_built_in_experiments_and_passes(criterion, honest, is_forest):
    unfitted = model(is_forest, criterion, honest=honest)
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
    check_model(model(is_forest, criterion, honest=honest, min_samples_leaf=leaf), experiment)


@pytest.mark.parametrize("criterion", sorted(set(CRITERIA) - set(BINARY_ONLY)))
def test_ties_among_thin_levels_do_not_depend_on_the_outcomes_sign(criterion):
    shape = Shape(rows=200, arms=("c", "t"), binary=False, goal="max", features=KINDS_OF_TEXT)
    tree = lw.UpliftTree(criterion, max_depth=None, min_samples_leaf=3)
    for seed in range(10):
        check_model(tree, simulate(shape, seed), skip=set(PROPERTIES) - {"flipped_goal"})
