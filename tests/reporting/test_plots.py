import io

import matplotlib
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import liftwood as lw
from liftwood.reporting import plots


@pytest.fixture(scope="module")
def results(hostile):
    drift = lw.detect_drift(hostile.train, hostile.newcomers)
    rivals = {hostile.formula: lw.UpliftTree(max_depth=2), "kl": lw.UpliftTree("kl", max_depth=2)}
    evaluation = lw.evaluate(hostile.model, hostile.test)
    return {
        "evaluation": evaluation,
        "comparison": lw.compare(rivals, hostile.experiment),
        "profit": hostile.policy.evaluate(hostile.test),
        "budget": hostile.policy.budget_curve(hostile.test),
        "segments": hostile.policy.segments(hostile.test),
        "soundness": hostile.experiment.check(),
        "drift": drift,
        "stable": drift.stable_features(),
        "validation": drift.validation_split(),
        "effect drift": lw.detect_effect_drift(hostile.model, hostile.test, reference=evaluation),
        "tree": hostile.model,
    }


def test_every_plot_keeps_names_as_text_and_leaves_the_global_style_alone(results):
    before, dollars = dict(matplotlib.rcParams), 0
    for result in results.values():
        for kind in plots._kinds(result):
            figure = plots.plot(result, kind)
            # `$x^$` is no valid formula, so drawing it as one would raise.
            figure.savefig(io.BytesIO(), format="svg")
            named = [text for text in figure.findobj(Text) if "$" in text.get_text()]
            assert not any(text.get_parse_math() for text in named)
            dollars += len(named)
    assert dollars > 50
    assert dict(matplotlib.rcParams) == before


def test_a_qini_plot_shows_the_evaluations_own_curves(results):
    evaluation = results["evaluation"]
    axes = evaluation.plot().axes[0]
    drawn = {line.get_label(): line for line in axes.lines}
    for arm, curve in evaluation.qini_curve.items():
        assert list(drawn[arm].get_xdata()) == curve.share
        assert list(drawn[arm].get_ydata()) == curve.value
    # One arm starts with an underscore, which matplotlib takes to mean "leave out".
    assert {text.get_text() for text in axes.get_legend().texts} > set(evaluation.qini_curve)


def test_a_budget_plot_shows_the_curves_own_profits(results):
    line = results["budget"].plot().axes[0].lines[0]
    assert list(line.get_ydata()) == results["budget"].frame["profit"].to_list()


def test_a_tree_has_a_box_for_each_node(hostile):
    nodes = hostile.model.fitted_.predictor.ensemble.nodes(0)
    assert len(hostile.model.plot().axes[0].texts) == len(nodes) > 3
    assert len(hostile.model.plot(max_depth=1).axes[0].texts) == 3


def test_a_users_own_axes_are_drawn_on_and_keep_their_size(results):
    figure = Figure(figsize=(3, 3))
    assert results["drift"].plot(ax=figure.add_subplot()) is figure
    assert list(figure.get_size_inches()) == [3, 3]
    assert figure.axes[0].patches


def test_a_plot_shows_in_a_notebook(results):
    assert results["evaluation"].plot("deciles")._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "'qini'"),
        ({"arm": "control"}, "not a treated arm"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(results, options, message):
    with pytest.raises(lw.LiftwoodError, match=message):
        results["evaluation"].plot(**options)


def test_without_matplotlib_the_error_names_the_extra(results, monkeypatch):
    monkeypatch.setattr(plots, "find_spec", lambda name: None)
    with pytest.raises(lw.LiftwoodError, match=r"liftwood\[plot\]"):
        results["evaluation"].plot()
