from functools import partial

import numpy as np
import polars as pl
import pytest

from liftwood.datasets import (
    booking_chance,
    make_campaign,
    make_cts,
    make_nie_wager,
    make_rare_campaign,
    make_rides,
)
from liftwood.errors import LiftwoodError

TRUTHS = ["true_uplift_discount", "true_uplift_free_shipping"]


@pytest.fixture(scope="module")
def campaign():
    return make_campaign(200_000)


@pytest.mark.parametrize("arm", ["discount", "free_shipping"])
def test_the_stated_effects_are_the_real_ones(campaign, arm):
    truth = campaign.frame[f"true_uplift_{arm}"].to_numpy()
    treated, control = (campaign.arm_codes == campaign.arm_index(a) for a in (arm, "control"))
    sleeping_dogs, persuadables = truth < -0.02, truth > 0.1
    for rows in (sleeping_dogs, persuadables, ~sleeping_dogs & ~persuadables):
        assert rows.mean() > 0.08
        seen = campaign.outcomes[rows & treated].mean() - campaign.outcomes[rows & control].mean()
        assert seen == pytest.approx(truth[rows].mean(), abs=0.015)


def test_each_arm_is_best_for_some(campaign):
    effects = campaign.frame.select(pl.lit(0.0), *TRUTHS).to_numpy()
    assert np.bincount(effects.argmax(axis=1)).min() > 0.03 * len(campaign)
    assert effects.max(axis=1).mean() > 1.4 * effects.mean(axis=0).max()


def test_features_have_gaps_and_categories_but_never_the_truth(campaign):
    features = campaign.frame.select(campaign.features)
    assert not {"customer_id", "offer", "purchased", *TRUTHS} & set(features.columns)
    assert features["age"].has_nulls()
    assert features["channel"].dtype == pl.Enum
    assert campaign.is_binary


def test_a_seed_repeats_and_another_gives_other_people():
    campaign = make_campaign(500)
    assert campaign.frame.equals(make_campaign(500).frame)
    for other in (make_campaign(500, random_state=1), make_campaign(600)):
        campaign.provenance.refuse_overlap(other)
        assert set(campaign.frame["customer_id"]).isdisjoint(other.frame["customer_id"])


def test_too_few_rows_for_the_arms_are_refused():
    assert make_campaign(3).arm_counts.tolist() == [1, 1, 1]
    with pytest.raises(LiftwoodError, match="rows must be"):
        make_campaign(2)


def assert_effects_are_real(experiment, arm):
    """Within each third of the stated effects, and weighting by the experiment's propensities."""
    truth = experiment.frame[f"true_uplift_{arm}"].to_numpy()
    chances = experiment.frame.get_column("true_propensity", default=None)
    for rows in np.array_split(np.argsort(truth), 3):
        means, variance = [], 0.0
        for code in (0, experiment.arm_index(arm)):
            own = rows[experiment.arm_codes[rows] == code]
            weights = np.ones(len(own))
            if chances is not None:
                weights /= (chances if code else 1 - chances).to_numpy()[own]
            weights /= weights.sum()
            means.append(weights @ experiment.outcomes[own])
            variance += np.sum((weights * (experiment.outcomes[own] - means[-1])) ** 2)
        assert means[1] - means[0] == pytest.approx(truth[rows].mean(), abs=4 * variance**0.5)


@pytest.mark.filterwarnings("ignore:.*overlap")
@pytest.mark.parametrize(
    ("design", "mean_effect", "confounded"),
    [("A", 0.5, True), ("B", 0.806, False), ("C", 1.0, True), ("D", 0.127, True)],
)
def test_nie_wager_states_its_real_effects_and_propensities(design, mean_effect, confounded):
    experiment = make_nie_wager(design, 200_000)
    assert_effects_are_real(experiment, "1")
    frame = experiment.frame
    assert frame["true_uplift_1"].mean() == pytest.approx(mean_effect, abs=0.01)
    for part in frame.sort("true_propensity").iter_slices(50_000):
        assert part["treatment"].mean() == pytest.approx(part["true_propensity"].mean(), abs=0.01)
    assert (frame["true_propensity"].std() > 0.1) == confounded
    assert list(experiment.features) == [f"x{number}" for number in range(1, 13)]


def test_an_unknown_design_is_refused():
    with pytest.raises(LiftwoodError, match="design must be"):
        make_nie_wager("E", 100)


def test_cts_has_the_values_that_its_paper_reports():
    experiment = make_cts(25_000)
    assert experiment.arm_counts.tolist() == [25_000] * 4
    for arm in "234":
        assert_effects_are_real(experiment, arm)
    effects = experiment.frame.select(pl.lit(0.0), pl.col("^true_uplift_.*$")).to_numpy()
    assert effects.max(axis=1).mean() == pytest.approx(0.6, abs=0.01)
    assert experiment.outcomes.mean() == pytest.approx(5.18, abs=0.15)
    assert np.abs(experiment.outcomes - 1).mean() == pytest.approx(8, abs=0.3)
    assert list(experiment.features) == [f"x{number}" for number in range(1, 51)]


def test_the_cts_surface_is_the_same_for_every_seed():
    def slopes(random_state):
        experiment = make_cts(2_000, random_state)
        x = experiment.frame.select(experiment.features).to_numpy()
        return np.linalg.lstsq(x - 5, experiment.outcomes)[0]

    assert np.corrcoef(slopes(0), slopes(1))[0, 1] > 0.95


def test_the_rare_campaign_is_rare_lopsided_and_has_sleeping_dogs():
    experiment = make_rare_campaign(1_000_000)
    assert_effects_are_real(experiment, "offer")
    assert experiment.arm_counts.tolist() == [150_000, 850_000]
    assert experiment.outcomes[experiment.arm_codes == 0].mean() == pytest.approx(0.03, abs=0.0015)
    truth = experiment.frame["true_uplift_offer"]
    assert truth.mean() > 0
    assert (truth < -0.003).mean() > 0.1
    features = experiment.frame.select(experiment.features)
    assert not {"group", "upgraded", truth.name} & set(features.columns)
    assert features["income"].has_nulls()
    assert features["region"].has_nulls()
    assert features["region"].dtype == pl.Enum


@pytest.mark.parametrize("make", [partial(make_nie_wager, "B"), make_cts, make_rare_campaign])
def test_every_simulation_repeats_by_seed_and_refuses_no_rows(make):
    assert make(200).frame.equals(make(200, random_state=0).frame)
    assert not make(200).frame.equals(make(200, random_state=1).frame)
    with pytest.raises(LiftwoodError, match=r"rows\w* must be"):
        make(0)


def test_rides_are_booked_at_their_stated_chance_which_ignores_the_idle_columns():
    rides = make_rides(50_000)
    chance = booking_chance(rides)
    for half in (chance < 0.4, chance >= 0.4):
        assert rides["booked"].filter(half).mean() == pytest.approx(chance[half].mean(), abs=0.01)
    assert (booking_chance(rides.drop("car_colour", "bio_length", "plays_music")) == chance).all()
    assert make_rides(50).equals(make_rides(50, random_state=0))
    assert not make_rides(50).equals(make_rides(50, random_state=1))
