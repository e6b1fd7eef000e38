"""`liftwood fit`."""

from dataclasses import replace

import click

from liftwood.cli import options
from liftwood.cli.judging import read_experiment
from liftwood.cli.models import KINDS, check_model_path, model_of_kind
from liftwood.cli.options import Keywords
from liftwood.evaluation import Evaluation, evaluate
from liftwood.experiment import Experiment
from liftwood.models import AutoUplift, UpliftModel, UpliftTree
from liftwood.models.grown import CRITERIA, GrownModel
from liftwood.tables import source_files

_FOR_EVERY_MODEL = {"random_state", "n_jobs"}


def _read_max_features(context: object, option: object, text: str | None) -> object:
    if text is None or text.isalpha():
        return 1.0 if text == "all" else text
    return click.INT(text) if text.isdecimal() else click.FLOAT(text)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to save the model.")
@options.role_options
@click.option(
    "--model",
    "kind",
    type=click.Choice(KINDS),
    help="By default auto, or forest if a flag of forests is given.",
)
@options.group(
    "params",
    click.option("--criterion", type=click.Choice(CRITERIA), help="How splits are scored."),
    click.option("--n-estimators", type=int, help="Trees in a forest."),
    click.option("--max-depth", type=int, help="Splits from root to leaf."),
    click.option("--min-samples-leaf", type=int, help="The fewest rows in a leaf."),
    click.option("--max-features", callback=_read_max_features, help="A count, a share or all."),
    click.option(
        "--honest",
        flag_value=True,
        default=None,
        help="Estimate leaves on rows kept out of growing.",
    ),
    click.option("--random-state", type=int, help="The seed of the model and of the split."),
    options.n_jobs_option,
)
@click.option("--test-share", default=0.3, show_default=True, help="Held out for judging.")
@options.read_options
@options.json_option
def fit(
    data: tuple[str, ...],
    output: str,
    roles: Keywords,
    kind: str | None,
    params: Keywords,
    test_share: float,
    read: Keywords,
    as_json: bool,
) -> None:
    """Judge a model on held-out rows of DATA, refit it on all rows and save it."""
    check_model_path(output, source_files(data))
    kind = kind or ("forest" if params.keys() - _FOR_EVERY_MODEL else "auto")
    model = model_of_kind(kind).set_params(**params)
    experiment = read_experiment(data, roles, read)
    evaluation = _judge_and_refit(model, experiment, test_share)
    model.save(output)
    saved = f"Refitted on all {len(experiment):,} rows and saved to {output}."
    facts = _facts(model, experiment, evaluation) | {"output": output}
    options.show(as_json, facts, *_paragraphs(model, facts), saved)


def _judge_and_refit(model: UpliftModel, experiment: Experiment, test_share: float) -> Evaluation:
    """Leaves the model fitted on all rows, holding the evaluation."""
    train, test = experiment.split(test_share=test_share, random_state=model.random_state)
    evaluation = evaluate(model.fit(train), test)
    model._fitted = replace(model.fit(experiment).fitted_, evaluation=evaluation)
    return evaluation


def _facts(model: UpliftModel, experiment: Experiment, evaluation: Evaluation) -> Keywords:
    facts: Keywords = {"model": repr(model), "rows": len(experiment), "features": model.features_}
    if isinstance(model, GrownModel):
        facts["importances"] = dict(model.importances().iter_rows())
    if isinstance(model, AutoUplift):
        facts["blend"] = model.blend().to_dicts()
    if not experiment.has_constant_chances:
        facts["overlap"] = experiment.overlap().to_dicts()
    return facts | {"evaluation": evaluation.to_dict()}


def _paragraphs(model: UpliftModel, facts: Keywords) -> list[object]:
    names = {f.name: f.name + " (category)" * f.is_category for f in model.schema_.features}
    lines = [repr(model), "Features used:", *(f"  {name}" for name in names.values())]
    if "importances" in facts:
        lines[1:] = ["Features used, by their share of the split gains:"]
        lines += [f"  {share:>6.1%}  {names[name]}" for name, share in facts["importances"].items()]
    for arm in model.arms_[1:] if "blend" in facts else ():
        used = [row for row in facts["blend"] if row["arm"] == arm and row["weight"] >= 0.005]
        blend = ", ".join(f"{row['weight']:.2f} {row['candidate']}" for row in used)
        lines.append(f"Blend for {arm}: {blend or 'one effect for everyone, as nothing beat it'}.")
    lines += [
        f"Chance of {row['arm']}: {row['least']:.3f} to {row['most']:.3f}; its {row['rows']:,} "
        f"rows count as {row['effective_rows']:,.0f}."
        for row in facts.get("overlap", ())
    ]
    paragraphs: list[object] = ["\n".join(lines), model.evaluation_]
    return [*paragraphs, model] if isinstance(model, UpliftTree) else paragraphs
