"""`liftwood fit`."""

from dataclasses import replace

import click

from liftwood.cli import options
from liftwood.cli.options import Keywords
from liftwood.evaluation import Evaluation, evaluate
from liftwood.experiment import Experiment
from liftwood.models import UpliftForest, UpliftTree
from liftwood.models.grown import CRITERIA, GrownModel
from liftwood.storage.atomic import writable
from liftwood.tables import scan, source_files

_MODELS: dict[str, type[GrownModel]] = {"forest": UpliftForest, "tree": UpliftTree}
TEST_SHARE = 0.3


def _read_max_features(context: object, option: object, text: str | None) -> object:
    if text is None or text.isalpha():
        return 1.0 if text == "all" else text
    return click.INT(text) if text.isdecimal() else click.FLOAT(text)


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to save the model.")
@options.role_options
@click.option("--model", "kind", type=click.Choice(list(_MODELS)), default="forest")
@options.group(
    "params",
    click.option("--criterion", type=click.Choice(CRITERIA), help="How splits are scored."),
    click.option("--n-estimators", type=int, help="Trees in a forest."),
    click.option("--max-depth", type=int, help="Splits from root to leaf."),
    click.option("--min-samples-leaf", type=int, help="The fewest rows in a leaf."),
    click.option("--max-features", callback=_read_max_features, help="A count, a share or all."),
    click.option("--honest", is_flag=True, help="Estimate leaves on rows kept out of growing."),
    click.option("--random-state", type=int, help="The seed of the model and of the split."),
    click.option("--n-jobs", type=int, help="Threads. By default, every core."),
)
@click.option("--test-share", default=TEST_SHARE, show_default=True, help="Held out for judging.")
@options.read_options
@options.json_option
def fit(
    data: tuple[str, ...],
    output: str,
    roles: Keywords,
    kind: str,
    params: Keywords,
    test_share: float,
    read: Keywords,
    as_json: bool,
) -> None:
    """Judge a model on held-out rows of DATA, refit it on all rows and save it."""
    writable(output, inputs=source_files(data))
    model = _MODELS[kind]().set_params(**params)
    experiment = Experiment(scan(data, **read), **options.experiment_keywords(roles))
    evaluation = judge_and_refit(model, experiment, test_share)
    model.save(output)
    saved = f"Refitted on all {len(experiment):,} rows and saved to {output}."
    facts = fit_facts(model, experiment, evaluation) | {"output": output}
    options.show(as_json, facts, *fit_paragraphs(model, evaluation), saved)


def judge_and_refit(model: GrownModel, experiment: Experiment, test_share: float) -> Evaluation:
    """Leaves the model fitted on all rows, holding the evaluation."""
    train, test = experiment.split(test_share=test_share, random_state=model.random_state)
    evaluation = evaluate(model.fit(train), test)
    model._fitted = replace(model.fit(experiment).fitted_, evaluation=evaluation)
    return evaluation


def fit_facts(model: GrownModel, experiment: Experiment, evaluation: Evaluation) -> Keywords:
    return {
        "model": repr(model),
        "rows": len(experiment),
        "features": model.features_,
        "importances": dict(model.importances().iter_rows()),
        "evaluation": evaluation.to_dict(),
    }


def fit_paragraphs(model: GrownModel, evaluation: Evaluation) -> list[object]:
    is_category = {feature.name: feature.is_category for feature in model.schema_.features}
    lines = [
        f"  {share:>6.1%}  {name}{' (category)' * is_category[name]}"
        for name, share in model.importances().iter_rows()
    ]
    heading = f"{model!r}\nFeatures used, by their share of the split gains:"
    paragraphs: list[object] = ["\n".join([heading, *lines]), evaluation]
    return [*paragraphs, model] if isinstance(model, UpliftTree) else paragraphs
