"""`liftwood embeddings fit` and `liftwood embeddings top`."""

from collections.abc import Callable
from dataclasses import asdict

import click
import polars as pl

from liftwood.batch import Output
from liftwood.cli import options
from liftwood.cli.models import check_model_path
from liftwood.cli.options import Keywords
from liftwood.embeddings import CausE, settings
from liftwood.embeddings.events import Columns, read_events
from liftwood.embeddings.ids import as_text, in_one_type
from liftwood.errors import LiftwoodError
from liftwood.evaluation import display
from liftwood.storage import load
from liftwood.tables import Frame, collect, scan, source_files

_MOST_ROWS_PRINTED = 100_000
Paths = tuple[str, ...]


def _files(flag: str, text: str) -> Callable[[options.Command], options.Command]:
    return click.option(flag, metavar="FILE", multiple=True, help=f"{text} Repeatable.")


def _one_of(choices: tuple[str, ...]) -> "click.Choice[str]":
    return click.Choice(choices, case_sensitive=False)


@click.group()
def embeddings() -> None:
    """Recommend items, from a biased log and a uniformly exposed sample."""


@embeddings.command()
@click.argument("logged", nargs=-1)
@_files("--uniform", "Events whose items were drawn uniformly.")
@_files("--validation", "Further uniform events, for early stopping.")
@_files("--test", "Further uniform events, to judge the model on.")
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to save the model.")
@click.option("--user", metavar="COLUMN", default="user", show_default=True, help="Who was shown.")
@click.option("--item", metavar="COLUMN", default="item", show_default=True, help="What they saw.")
@click.option(
    "--reward", metavar="COLUMN", default="reward", show_default=True, help="0/1 or more."
)
@click.option("--propensity", metavar="COLUMN", help="A logged event's chance, for the weights.")
@options.group(
    "params",
    click.option("--method", type=_one_of(settings.METHODS), help="CausE, or a baseline."),
    click.option("--variant", type=_one_of(settings.VARIANTS), help="Which vectors predict."),
    click.option("--factors", type=int, help="The length of a vector."),
    click.option("--tie", type=float, help="The penalty between an item's two vectors."),
    click.option("--tie-norm", type=_one_of(settings.NORMS), help="That penalty's norm."),
    click.option("--split-users", flag_value=True, default=None, help="Two vectors for users too."),
    click.option("--l2", type=float, help="The penalty on vectors."),
    click.option("--bias-l2", type=float, help="The penalty on biases."),
    click.option("--learning-rate", type=float, help="The first step size."),
    click.option("--epochs", type=int, help="Passes over the events."),
    click.option("--max-weight", type=float, help="The cap on a propensity weight."),
    click.option("--baseline", type=float, help="What BanditNet subtracts from rewards."),
    click.option("--reward-type", type=_one_of(settings.REWARD_TYPES), help="By default auto."),
    click.option("--early-stopping", flag_value=True, default=None, help="Hold out uniform rows."),
    click.option("--validation-fraction", type=float, help="The share of them to hold out."),
    click.option("--n-iter-no-change", type=int, help="Epochs to wait for a better one."),
    click.option("--random-state", type=int, help="The seed."),
    options.n_jobs_option,
)
@options.read_options
@options.json_option
def fit(
    logged: Paths,
    uniform: Paths,
    validation: Paths,
    test: Paths,
    output: str,
    user: str,
    item: str,
    reward: str,
    propensity: str | None,
    params: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """Learn from the events in LOGGED and those of --uniform, and save the model."""
    sources = [logged, uniform, validation, test]
    check_model_path(output, [file for paths in sources if paths for file in source_files(paths)])
    log, sample, held, unseen = (_scanned(paths, [user, item], read) for paths in sources)
    if unseen is not None:  # A fault in it should not cost a whole fit.
        read_events(unseen, Columns(user, item, reward), "test table", "Leave --test out.")
    model = CausE(**params).fit(
        log, sample, validation=held, user=user, item=item, reward=reward, propensity=propensity
    )
    quality = None if unseen is None else model.evaluate(unseen)
    model.save(output)
    training, users, items = model.training_, len(model.fitted_.users), len(model.fitted_.items)
    facts = {"model": repr(model), "users": users, "items": items, **asdict(training)}
    facts |= {"test": quality and quality.to_dict(), "output": output}
    chosen = f", the best on {training.validation_rows:,} held-out events"
    options.show(
        as_json,
        facts,
        f"{model!r}\nLearnt {users:,} users and {items:,} items from {training.logged_rows:,} "
        f"logged and {training.uniform_rows:,} uniform events.\n"
        f"Kept epoch {training.epochs:,}{chosen if training.validation_rows else ''}.",
        *([quality] if quality else []),
        f"Saved to {output}.",
    )


@embeddings.command()
@click.argument("model")
@click.argument("users", nargs=-1)
@click.option("--user", "ids", metavar="ID", multiple=True, help="In place of USERS. Repeatable.")
@click.option("-k", "--k", default=10, show_default=True, help="Items for each user.")
@_files("--seen", "Pairs of a user and an item to leave out.")
@click.option("-o", "--output", metavar="FILE", help="Parquet, CSV or Arrow. By default, print.")
@options.n_jobs_option
@options.write_options
@options.read_options
@options.json_option
def top(
    model: str,
    users: Paths,
    ids: tuple[str, ...],
    k: int,
    seen: Paths,
    output: str | None,
    n_jobs: int | None,
    write: Keywords,
    read: Keywords,
    as_json: bool,
) -> None:
    """List the best items of each user in the files USERS, or of all users of a saved MODEL."""
    if users and ids:
        raise click.UsageError("Name the users either in files or with --user.")
    if write and output is None:
        raise click.UsageError("The flags for progress and formulas apply only with -o.")
    if read and not (users or seen):
        raise click.UsageError("The flags for reading files apply only to USERS and --seen.")
    loaded = load(model)
    if not isinstance(loaded, CausE):
        raise LiftwoodError(
            f"{model!r} holds a {type(loaded).__name__}, not embeddings. "
            "Make those with `liftwood embeddings fit`."
        )
    inputs = [model, *(file for path in (*users, *seen) for file in source_files(path))]
    file = None if output is None else Output(output, inputs, write.get("escape_formulas", True))
    names, known = loaded.fitted_.columns, loaded.fitted_.users.ids
    asked = _scanned(users, [names.user], read)
    if asked is None:
        chosen = in_one_type([known.clear(), pl.Series(ids)])[1] if ids else known
        asked = pl.LazyFrame({names.user: chosen})
    history = [scan(path, keep=[names.user, names.item], **read) for path in seen]
    best = loaded.set_params(n_jobs=n_jobs).recommend(asked, k, seen=history).lazy()
    if file is None:
        _print(collect(best.head(_MOST_ROWS_PRINTED + 1)), as_json)
        return
    rows = file.write(best, progress=write.get("progress"))
    facts = {"rows": rows, "output": output, "escaped": dict(file.escaped)}
    escaped = f" {file.escaped.total():,} ids that a spreadsheet would run got a leading '."
    said = f"Wrote {rows:,} recommendations to {output}.{escaped if file.escaped.total() else ''}"
    options.show(as_json, facts, said)


def _scanned(paths: Paths, ids: list[str], read: Keywords) -> Frame | None:
    return scan(paths, keep=ids, **read) if paths else None


def _print(best: pl.DataFrame, as_json: bool) -> None:
    if best.height > _MOST_ROWS_PRINTED:
        raise LiftwoodError(
            f"That is over {_MOST_ROWS_PRINTED:,} rows to print. Write them to a file with -o."
        )
    table = {
        each.name: each if each.dtype.is_integer() or each.dtype.is_float() else as_text(each)
        for each in best
    }
    rows = pl.DataFrame(table).to_dicts()
    cells = [
        [format(it, "z.4f" if name in ("score", "gain") else "") for name, it in row.items()]
        for row in rows
    ]
    grid = display.Grid(best.columns, cells, left=3)
    options.show(as_json, {"recommendations": rows}, display.as_text([grid]))
