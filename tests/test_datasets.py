import numpy as np
import polars as pl
import pytest

from liftwood.datasets import make_campaign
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
