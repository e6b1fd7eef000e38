"""`liftwood explain`."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import click
import polars as pl

from liftwood import explain as library
from liftwood.batch import write_scores
from liftwood.cli import judging, options
from liftwood.cli.models import load_estimator, uplift_model
from liftwood.cli.options import Keywords
from liftwood.engine import Census
from liftwood.evaluation.judge import with_features_of
from liftwood.experiment.sources import read_columns
from liftwood.explain.shapley import Question
from liftwood.models import UpliftModel
from liftwood.models.estimator import Estimator
from liftwood.reporting.plots import PlotFile
from liftwood.tables import Frame, require_columns, scan, source_files

_OUTPUTS = ("uplift", "outcome", "probability", "log_odds")
#: The function behind each view. None is the view that needs no flag.
_VIEWS: dict[str | None, Callable[..., Any]] = {
    None: library.summary,
    "row": library.waterfall,
    "feature": library.partial_dependence,
    "importance": library.importance,
    "modifiers": library.effect_modifiers,
}


def _read_pairs(context: object, option: object, texts: tuple[str, ...]) -> Keywords | None:
    listed: dict[str, list[str]] = {}
    for text in texts:
        name, is_pair, members = text.partition("=")
        if not is_pair:
            raise click.BadParameter(f"{text!r} has no '='.")
        listed.setdefault(name, []).extend(members.split(","))
    return listed or None


@judging.with_optional_roles
@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@options.group(
    "view",
    click.option("--row", type=int, help="Explain this one row, counted from 0."),
    click.option("--dependence", "feature", metavar="FEATURE", help="Vary it in every row."),
    click.option("--importance", flag_value=True, default=None, help="On held-out rows."),
    click.option("--modifiers", flag_value=True, default=None, help="What the effect varies with."),
    click.option("-o", "--output", "file", metavar="FILE", help="Write every row's contributions."),
)
@options.group(
    "settings",
    click.option("--arm", help="By default every treated arm. -o and --plot need one."),
    click.option("--of", "output", type=click.Choice(_OUTPUTS), help="The prediction to explain."),
    click.option(
        "--group",
        "groups",
        metavar="NAME=A,B",
        multiple=True,
        callback=_read_pairs,
        help="Credit these features together. Repeatable.",
    ),
    click.option("--correlated", flag_value=True, default=None, help="Find the groups in DATA."),
    click.option("--interactions", "pairs", flag_value=True, default=None, help="With -o: pairs."),
    click.option("--keep", metavar="COLUMN", multiple=True, help="With -o: copy it. Repeatable."),
    click.option("--max-rows", type=int, help="More rows are sampled down to this."),
    click.option("--level", type=float, help="Of the intervals. By default 0.95."),
    click.option("--random-state", type=int, help="The seed."),
)
@click.option("--plot", metavar="FILE", help="Also draw it, as PNG, SVG or PDF.")
@click.option("--kind", help="Of the plot: importance, beeswarm or dependence.")
@options.write_options
@options.role_options
@options.read_options
@options.json_option
def explain(
    model: str,
    data: tuple[str, ...],
    view: Keywords,
    settings: Keywords,
    plot: str | None,
    kind: str | None,
    write: Keywords,
    roles: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Why a saved MODEL predicts what it does for DATA.

    By default it ranks the features by their SHAP values in a sample of the rows. --importance and
    --modifiers need the arms and outcomes of an experiment, and read them as `fit` did.
    """
    if len(view) > 1:
        raise click.UsageError(f"Give only one of {_flags(view)}.")
    if settings.pop("correlated", False):
        if "groups" in settings:
            raise click.UsageError("--correlated and --group contradict each other.")
        settings["groups"] = "correlated"
    name, roles_given = next(iter(view), None), [role for role, value in roles.items() if value]
    is_judged = name in ("importance", "modifiers")
    _refuse([] if is_judged else roles_given, "without --importance or --modifiers")
    _refuse(["kind"] * bool(kind and not plot), "without --plot")
    fitted = load_estimator(model)
    if name == "file":
        _refuse(["plot"] * bool(plot) + _unknown_to(Question.of, settings), "with --output")
        _write(fitted, data, view["file"], settings, write | read | {"inputs": [model]}, as_json)
        return
    function = _VIEWS[name]
    _refuse([*write, *_unknown_to(function, settings)], "in this view")
    picture = None if plot is None else PlotFile(plot, [model, *source_files(data)])
    if name == "modifiers":
        uplift = uplift_model(fitted, model)
        experiment = judging.read_experiment(data, roles, read, uplift)
        results = [function(with_features_of([uplift], experiment), **settings)]
    elif name == "importance":
        results = [function(fitted, **_held_out(fitted, data, roles, read), **settings)]
    else:
        rows, arm = fitted._read(data, **read), settings.pop("arm", None)
        arms = [arm]
        if arm is None and name != "feature" and not picture and isinstance(fitted, UpliftModel):
            arms = [*fitted.arms_[settings.get("output") != "outcome" :]]
        results = [function(fitted, rows, arm=each, **view, **settings) for each in arms]
    facts: Keywords = {"explanations": [result.to_dict() for result in results]}
    if picture:
        picture.write(results[0], kind)
        facts["plot"] = plot
    options.show(as_json, facts, *results, *[f"Wrote {plot}."] * bool(picture))


def _flags(names: Iterable[str]) -> str:
    flags = {param.name: param.opts[-1] for param in click.get_current_context().command.params}
    return ", ".join(flags[name] for name in names)


def _refuse(unused: list[str], when: str) -> None:
    if unused:
        raise click.UsageError(f"{_flags(unused)} would do nothing {when}.")


def _unknown_to(function: Callable[..., Any], settings: Keywords) -> list[str]:
    return [name for name in settings if name not in inspect.signature(function).parameters]


def _held_out(
    model: Estimator[Any], data: tuple[str, ...], roles: Keywords, read: Keywords
) -> Keywords:
    if isinstance(model, UpliftModel):
        return {"data": judging.read_experiment(data, roles, read, model)}
    unused = [role for role, value in roles.items() if value and role != "outcome"]
    _refuse(unused, f"for a {type(model).__name__}")
    if (target := roles.get("outcome")) is None:
        raise click.UsageError(f"Say which column the {type(model).__name__} predicts: --outcome.")
    rows = scan(data, schema=model.schema_, **read)
    require_columns(rows, [target], "outcome")
    return {"data": rows, "y": read_columns(rows, [target]).to_series()}


def _write(
    model: Estimator[Any],
    data: tuple[str, ...],
    file: str,
    settings: Keywords,
    how: Keywords,
    as_json: bool,
) -> None:
    asked: list[Question] = []

    def query(rows: pl.LazyFrame, census: Census) -> Frame:
        asked.append(Question.of(model, rows, **settings))
        return asked[-1].answer(census)

    summary = write_scores(model, data, file, query, keep=settings.get("keep", ()), **how)
    explained = asked[-1].quantity.name
    headline = f"Explained {summary.rows:,} rows into {file}. Each adds up to its {explained}."
    options.show(
        as_json, summary.to_dict() | {"explained": explained}, headline, *summary.reassurance()
    )
    summary.warn()
