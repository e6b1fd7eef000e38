import datetime as dt
import io

import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from sklearn.linear_model import Ridge

import liftwood as lw
from liftwood import explain
from liftwood.reporting import plots


@pytest.fixture(scope="module")
def summary(hostile):
    return explain.summary(hostile.model, hostile.test, hostile.script, max_rows=200)


def test_every_plot_keeps_names_as_text(hostile, summary):
    given = hostile.model, hostile.test
    for result in [
        summary,
        explain.waterfall(*given, hostile.script),
        explain.importance(*given),
        explain.partial_dependence(*given, hostile.model.features_[0]),
        explain.effect_modifiers(hostile.test),
    ]:
        for kind in plots._kinds(result):
            figure = result.plot(kind)
            figure.savefig(io.BytesIO(), format="svg")
            named = [text for text in figure.findobj(Text) if "$" in text.get_text()]
            assert named
            assert not any(text.get_parse_math() for text in named)


def test_bars_and_dots_are_the_contributions(summary):
    bars = summary.plot(top=3).axes[0].patches
    assert [bar.get_width() for bar in bars] == summary.frame["mean_abs"][:3].to_list()
    swarms = summary.plot("beeswarm", top=3).axes[0].collections
    for at, (swarm, feature) in enumerate(zip(swarms, summary.frame["feature"][:3], strict=True)):
        across, down = swarm.get_offsets().T
        assert across.tolist() == summary.contributions[feature].to_list()
        assert np.abs(down - at).max() < 0.5


def test_a_waterfalls_bars_join_the_base_to_the_prediction(hostile):
    found = explain.waterfall(hostile.model, hostile.test, hostile.script)
    bars = found.plot(top=1).axes[0].patches
    ends = [found.base, *(bar.get_x() + bar.get_width() for bar in bars)]
    assert [*(bar.get_x() for bar in bars), found.prediction] == pytest.approx(ends)


@pytest.mark.parametrize(
    "values",
    [
        [dt.date(2024, 1, 1), dt.date(2024, 6, 1), None],
        [dt.datetime(2024, 1, 1, tzinfo=dt.UTC), dt.datetime(2024, 6, 1, tzinfo=dt.UTC), None],
        [dt.timedelta(1), dt.timedelta(9), None],
        [True, False, None],
        ["a", "b", None],
        [0.5, float("inf"), float("nan")],
    ],
)
def test_every_type_of_feature_is_drawn(values):
    table = pl.DataFrame({"^f$": values * 60, "constant": 1})
    model = lw.BoostedRegressor(3, early_stopping=False).fit(table, [0.0, 1.0, 2.0] * 60)
    found = explain.summary(model, table)
    curves = explain.partial_dependence(model, table, "^f$")
    for figure in (found.plot("beeswarm"), found.plot("dependence"), curves.plot()):
        figure.savefig(io.BytesIO(), format="svg")
        assert figure.axes[0].has_data()


@pytest.mark.parametrize(("goal", "best"), [("max", "b"), ("min", "a")])
def test_the_report_says_where_an_offer_works_best(goal, best):
    rng = np.random.default_rng(0)
    kind, t = rng.choice(["a", "b"], 2000), rng.integers(2, size=2000)
    table = pl.DataFrame({"kind": kind, "t": t, "y": t * (kind == "b") + rng.normal(size=2000)})
    experiment = lw.Experiment(table, treatment="t", outcome="y", exclude=[], goal=goal)
    train, test = experiment.split(test_share=0.5)
    for model, charts in ((lw.UpliftTree(), 1), (lw.TLearner(Ridge()), 0)):
        found = lw.report(model.fit(train), test)
        _, grid, *rest = found.drivers.section().parts
        assert grid.rows[0][1].startswith(f"kind in {{'{best}'}}")
        assert len(rest) == charts
    assert "What drives the response?" in found.html
