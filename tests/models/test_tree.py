"""What only a single tree does: pruning and rules. Its nodes also explain importances."""

import ast
import operator
import re
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings

import liftwood as lw
from liftwood.testing import experiments

both_rules = pytest.mark.parametrize("by", ["effect", "decision"])


@pytest.fixture
def stepped(trial, rng):
    """Training and validation rows with one real split, at step <= 4."""

    def make(low, high, goal="max"):
        step = rng.integers(0, 10, 16_000)
        features = {"step": step, "noise": rng.random(len(step)), "more": rng.random(len(step))}
        return trial(features, np.where(step > 4, high, low), goal=goal).split(test_share=0.5)

    return make


@both_rules
@pytest.mark.parametrize("goal", ["max", "min"])
@pytest.mark.parametrize(("criterion", "share"), [("euclidean", 1), ("causal", 0.5)])
def test_pruning_keeps_the_real_split_and_drops_noise(criterion, share, by, goal, stepped):
    train, validation = stepped(-0.2, 0.2, goal)
    tree = lw.UpliftTree(criterion, max_depth=6, min_samples_leaf=30).fit(train)
    truth = np.where(train.frame["step"] > 4, 0.2, -0.2)
    leaves, error = tree.leaf_counts_[0], np.mean((tree.predict_array(train) - truth) ** 2)

    assert tree.prune(validation, by=by) is tree
    assert 2 <= tree.leaf_counts_[0] < 0.7 * leaves
    assert np.mean((tree.predict_array(train) - truth) ** 2) < error / 2
    assert all("step" in rule for rule in tree.rules()["rule"])
    assert tree.rules()["rows"].sum() == pytest.approx(share * len(train), abs=4 * (1 - share))


@pytest.mark.parametrize(("by", "leaves"), [("effect", 2), (None, 2), ("decision", 1)])
def test_a_split_that_changes_no_decision_survives_only_by_effect(by, leaves, stepped):
    # Several draws, since chance differences in the arms' shares could tip any one of them.
    for train, validation in (stepped(0.1, 0.4) for _ in range(6)):
        tree = lw.UpliftTree(max_depth=1).fit(train).prune(validation, by=by)
        assert tree.leaf_counts_ == [leaves]


@both_rules
def test_splits_that_validation_contradicts_are_all_undone(by, stepped):
    tree = lw.UpliftTree(max_depth=1).fit(stepped(-0.2, 0.2)[0])
    tree.prune(stepped(0.2, -0.2)[0], by=by)
    assert tree.rules()["rule"].to_list() == ["all rows"]
    assert not tree.feature_importances_.any()


def test_pruning_refuses_what_cannot_validate(stepped, campaign):
    train, validation = stepped(-0.2, 0.2)
    tree = lw.UpliftTree().fit(train)
    for wrong, message in [
        (train, "fitted"),
        (validation.frame, "needs an Experiment"),
        (campaign, "lack the arm"),
        (stepped(0, 0, "min")[0], "goal"),
    ]:
        with pytest.raises(lw.LiftwoodError, match=message):
            tree.prune(wrong)
    with pytest.raises(lw.LiftwoodError, match="by must be one of"):
        tree.prune(validation, by="size")
    with pytest.raises(lw.LiftwoodError, match="not fitted"):
        lw.UpliftTree().prune(validation)


def test_validation_rows_cannot_judge_the_pruned_tree_even_once_it_is_saved(stepped, tmp_path):
    train, rest = stepped(-0.2, 0.2)
    validation, test = rest.split(test_share=0.5)
    tree = lw.UpliftTree().fit(train)
    lw.evaluate(tree, validation)
    tree.prune(validation).save(tmp_path / "tree.lw")
    for model in (tree, lw.load(tmp_path / "tree.lw")):
        with pytest.raises(lw.LiftwoodError, match="fitted"):
            lw.evaluate(model, validation)
        lw.evaluate(model, test)
        assert model.rules().equals(tree.rules())


def parse(text, like):
    """A printed threshold, as a value of the same type as `like`."""
    if isinstance(like, date | datetime):
        return type(like).fromisoformat(text)
    if isinstance(like, bool):
        return {"true": True, "false": False}[text]
    return Decimal(text) if isinstance(like, Decimal) else type(like)(text)


def selects(condition, rows):
    """Reads one printed condition as a person would."""
    if either := re.fullmatch(r"\((.*) or missing\)", condition):
        name = next(word for word in either[1].split() if word in rows.columns)
        return selects(either[1], rows) | selects(f"{name} is missing", rows)
    if between := re.fullmatch(r"(.+) < (\w+) <= (.+)", condition):
        low, name, high = between.groups()
        return selects(f"{name} > {low}", rows) & selects(f"{name} <= {high}", rows)
    name, test, rest = re.fullmatch(r"(\w+) (is not|is|not in|in|<=|>) (.+)", condition).groups()
    values = rows[name].fill_nan(None) if rows[name].dtype.is_float() else rows[name]
    if test in ("is", "is not"):
        return values.is_null() == (test == "is")
    if test in ("in", "not in"):
        passes = values.cast(pl.String).is_in(list(ast.literal_eval(rest))) == (test == "in")
    else:
        threshold = pl.Series([parse(rest, values.drop_nulls()[0])], dtype=values.dtype)
        passes = {"<=": operator.le, ">": operator.gt}[test](values, threshold)
    return passes.fill_null(False)


def check_rules(tree, rows):
    scores, covered = tree.predict(rows), 0
    for leaf in tree.rules().iter_rows(named=True):
        conditions = [selects(part, rows) for part in leaf["rule"].split(" and ")]
        chosen = np.logical_and.reduce([passes.to_numpy() for passes in conditions])
        assert chosen.sum() == leaf["rows"], leaf["rule"]
        assert scores.filter(chosen).unique().rows() == [tuple(map(leaf.get, scores.columns))]
        covered += chosen
    assert (covered == 1).all()


@settings(max_examples=40, phases=[Phase.generate])
@given(experiments())
def test_each_rule_selects_exactly_the_rows_of_its_leaf(experiment):
    tree = lw.UpliftTree("euclidean", max_depth=5, min_samples_leaf=8).fit(experiment)
    check_rules(tree, experiment.frame)


def test_thresholds_are_printed_with_all_the_digits_that_matter(trial, rng):
    x = 1000 + rng.random(2000) / 1e6
    experiment = trial({"x": x}, np.where(x > np.median(x), 0.3, -0.3))
    check_rules(lw.UpliftTree("euclidean").fit(experiment), experiment.frame)


def test_a_rule_lists_all_its_levels(trial, rng):
    shop = rng.integers(0, 40, 8000)
    experiment = trial({"shop": [f"shop{n}" for n in shop]}, np.where(shop % 2, 0.3, -0.3))
    rule = lw.UpliftTree(max_depth=1).fit(experiment).rules()["rule"][0]
    assert len(re.findall(r"'shop\d+'", rule)) == 20, rule


@pytest.mark.parametrize(("goal", "better"), [("max", "higher"), ("min", "lower")])
def test_a_tree_prints_its_rules_with_sizes_and_effects(goal, better, stepped):
    tree = lw.UpliftTree(max_depth=1)
    assert str(tree) == "UpliftTree(max_depth=1)"
    heading, *lines = str(tree.fit(stepped(-0.2, 0.2, goal)[0])).splitlines()
    assert f"{better} is better" in heading
    assert lines[::2] == ["step <= 4", "step > 4"]
    for line, (_, rows, _, effect) in zip(lines[1::2], tree.rules().rows(), strict=True):
        assert f"{rows:,} rows" in line
        assert float(line.split()[-1]) == pytest.approx(effect, rel=1e-3)


def test_importances_are_shares_of_gain_times_rows(campaign):
    tree = lw.UpliftTree(max_depth=4).fit(campaign)
    gains = np.zeros(len(tree.features_))
    for rows, _, split in tree.fitted_.predictor.ensemble.nodes(0):
        if split is not None:
            gains[split[0]] += rows * split[2]
    assert tree.feature_importances_ == pytest.approx(gains / gains.sum())
    table = tree.importances()
    assert table["importance"].is_sorted(descending=True)
    assert dict(table.rows()) == dict(zip(tree.features_, tree.feature_importances_, strict=True))
