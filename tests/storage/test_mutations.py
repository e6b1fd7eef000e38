"""A changed file with a good checksum is refused, or else works. It never crashes."""

import io
import json
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import liftwood as lw
from liftwood import explain
from liftwood.storage import files, models
from liftwood.storage.arrow import column_bytes, read_column
from liftwood.storage.container import as_json, read_sections, write_sections

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = pl.read_parquet(FIXTURES / "rows.parquet").head(30)
KINDS = ["auto", "boosted", "cevae", "dragonnet", "driv", "embeddings", "merged", "policy", "tree"]
REMOVED = object()
ODD_VALUES = [
    *(REMOVED, None, True, 0, -1, 3, 10**30, 10**400, 0.5, 1e308, float("nan"), float("inf")),
    *("", "a", "\ud800", "date", "float", [], [[]], [1, "a"], {}, {"a": 1}),
]
PROPERTIES = [
    *("classes_", "n_estimators_", "feature_importances_", "leaf_counts_", "history_", "training_"),
    *("average_effect_", "compliance_", "provenance_", "evaluation_"),
]
METHODS = ["blend", "rules", "importances", "user_vectors", "item_vectors"]
SCORERS = ["predict_outcomes", "predict_interval", "predict_propensities", "predict_proba"]


@cache
def sections_of(kind):
    return read_sections(FIXTURES / f"{kind}-1.lw")


def places(stored):
    """The way to each value in some JSON, but only to the ends of a list."""
    yield ()
    keys = list(stored) if isinstance(stored, dict) else []
    for key in (0, -1) if isinstance(stored, list) and stored else keys:
        yield from ((key, *rest) for rest in places(stored[key]))


def changed(content, place, value):
    holder = whole = [json.loads(content)]
    *way, last = 0, *place
    for key in way:
        holder = holder[key]
    if value is REMOVED:
        del holder[last]
    else:
        holder[last] = value
    return b"".join(map(as_json, whole))


@st.composite
def mutants(draw, kind):
    sections = dict(sections_of(kind))
    name = draw(st.sampled_from(sorted(sections)))
    content, way = sections[name], draw(st.sampled_from(range(8)))
    if way == 7:
        return sections | sections_of(draw(st.sampled_from(KINDS))) | {name: content}
    if way == 6:
        return sections | {name: sections_of(draw(st.sampled_from(KINDS))).get(name, b"")}
    if content.startswith((b'{"', b'["')):
        place = draw(st.sampled_from(list(places(json.loads(content)))))
        return sections | {name: changed(content, place, draw(st.sampled_from(ODD_VALUES)))}
    at, new = draw(st.integers(0, len(content))), draw(st.binary(min_size=1, max_size=2))
    return sections | {name: content[:at] + new + content[at + (len(new) if way else 0) :]}


def uses(model):
    yield lambda: (repr(model), str(model), files.to_sections(model))
    for name in filter(lambda name: hasattr(type(model), name), PROPERTIES):
        yield lambda name=name: str(getattr(model, name))
    yield from (getattr(model, name) for name in METHODS if hasattr(model, name))
    if isinstance(model, lw.Policy):
        yield lambda: model.assign(ROWS, budget_per_row=0.2, details=True)
    elif isinstance(model, lw.embeddings.CausE):
        yield lambda: model.gain(model.recommend(k=2).drop("gain", strict=False))
    else:
        for name in filter(lambda name: hasattr(model, name), ["predict", *SCORERS]):
            yield lambda name=name: getattr(model, name)(ROWS)
        yield lambda: model.predict_one(ROWS.row(0, named=True))
        yield lambda: explain.shap(model, ROWS, getattr(model, "arms_", [None])[-1])
        yield lambda: explain.what_if(model, ROWS, {"age": [30, 60]})


def load_and_use(sections, path):
    write_sections(path, sections)
    # Absurd numbers may overflow.
    with warnings.catch_warnings(action="ignore"), suppress(lw.LiftwoodError):
        for use in uses(lw.load(path)):
            with suppress(lw.LiftwoodError):
                use()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("mutants") / "model.lw"


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(data=st.data())
def test_a_changed_section_is_refused_or_works(kind, path, data):
    load_and_use(data.draw(mutants(kind)), path)


@pytest.mark.parametrize("kind", ["boosted", "embeddings", "merged", "policy", "tarnet", "x"])
def test_a_file_that_claims_another_kind_is_refused_or_works(kind, path):
    for other in [*files._MODULES, *models._KINDS]:
        claim = as_json({"kind": other, "arguments": {}})
        load_and_use(sections_of(kind) | {"model": claim}, path)


@pytest.mark.parametrize(
    ("kind", "name", "place", "value"),
    [
        ("auto", "details", ("blend",), REMOVED),
        ("boosted", "classes", (), None),
        ("boosted", "classes", (0,), 1),
        ("boosted", "classes", (), [0, 10**400]),
        ("regressor", "standard_error", (), 10**400),
        ("cevae", "details", ("losses", 0), "a"),
        ("dragonnet", "details", ("average_effects", 0), REMOVED),
        ("driv", "details", ("compliance", "1", "low"), REMOVED),
        ("embeddings", "details", ("scale", "unit"), float("nan")),
        ("embeddings", "details", ("columns", "user"), 3),
        ("merged", "details", ("standard_errors", 0), REMOVED),
        ("merged", "details", ("row_sketch", "counts"), []),
        ("policy", "roles", ("arms", 1), "\ud800"),
        ("tree", "roles", ("design",), {"propensity": {"control": []}}),
        ("tree", "provenance", ("tables",), []),
        ("tree", "provenance", ("totals",), REMOVED),
        ("boosted", "standard_error", (), None),
        ("merged", "model", (), {"kind": "UpliftTree", "arguments": {}}),
    ],
    ids=lambda part: ascii(part)[:20],
)
def test_what_would_fail_later_is_refused_at_once(kind, name, place, value, path):
    sections = sections_of(kind)
    write_sections(path, sections | {name: changed(sections[name], place, value)})
    with pytest.raises(lw.LiftwoodError, match="is damaged"):
        lw.load(path)


def test_counts_in_bins_that_do_not_exist_are_refused(path):
    counts = np.frombuffer(sections_of("cevae")["bin_counts"], "<u4").reshape(3, -1)
    write_sections(path, sections_of("cevae") | {"bin_counts": counts[:, ::-1].tobytes()})
    with pytest.raises(lw.LiftwoodError, match="bins that it does not have"):
        lw.load(path)


@pytest.mark.parametrize("name", ["users", "item_vectors", "logged_rewards", "details"])
def test_a_section_of_embeddings_that_is_cut_short_is_refused(name, path):
    sections = sections_of("embeddings")
    write_sections(path, sections | {name: sections[name][:-8]})
    with pytest.raises(lw.LiftwoodError, match="is damaged"):
        lw.load(path)


NOTHINGS = pa.Array.from_buffers(pa.struct([]), 10**9, [None], children=[])


@pytest.mark.parametrize(
    ("ids", "compression", "message"),
    [
        (NOTHINGS, None, "claims more values"),
        (pa.LargeListArray.from_arrays([0, 1, len(NOTHINGS)], NOTHINGS), None, "claims more"),
        (pa.repeat(0, 100_000), "zstd", "compressed"),
        (pa.array(["a" * 100], pa.string_view()), None, "compressed"),
    ],
    ids=["empty", "nested", "zstd", "views"],
)
def test_ids_that_take_more_memory_than_bytes_are_refused_unread(ids, compression, message, path):
    content, table = io.BytesIO(), pa.table({"id": ids})
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(content, table.schema, options=options) as writer:
        writer.write(table)
    write_sections(path, sections_of("embeddings") | {"users": content.getvalue()})
    with pytest.raises(lw.LiftwoodError, match=message):
        lw.load(path)


def test_ids_in_many_batches_and_dictionaries_come_back():
    number = pl.int_range(600_000)
    shop = (number % 7).cast(pl.String).cast(pl.Categorical)
    ids = pl.select(pl.struct(shop=shop, number=number)).to_series()
    assert read_column(column_bytes(ids)).equals(ids)
