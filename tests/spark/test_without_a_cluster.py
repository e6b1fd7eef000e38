import ast
import inspect
from pathlib import Path

import numpy as np
import pytest

import liftwood as lw

pyspark = pytest.importorskip("pyspark")

from liftwood.spark.sketch import RowSketch  # noqa: E402


def defined_for_connect(module):
    """Read from the source, since importing Spark Connect takes gRPC."""
    path = Path(pyspark.__file__).parent / "sql" / "connect" / module
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return {
        node.name
        for node in nodes
        if isinstance(node, ast.FunctionDef) and "raise" not in ast.unparse(node.body[-1])[:5]
    }


def test_fit_takes_the_keywords_of_an_experiment():
    def keywords(function):
        parameters = inspect.signature(function).parameters.values()
        return {it.name: it.default for it in parameters if it.kind is it.KEYWORD_ONLY}

    assert keywords(lw.spark.fit) == keywords(lw.Experiment) | {"shards": None}


def test_only_calls_that_spark_connect_has_are_used():
    sources = [
        path.read_text(encoding="utf-8") for path in Path(lw.spark.__file__).parent.glob("*.py")
    ]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    public = {name for name in dir(pyspark.sql.DataFrame) if not name.startswith("_")}
    classic_only = public - defined_for_connect("dataframe.py")
    classic_only |= {"sparkContext", "_jdf", "_jvm", "_sc", "_jsparkSession"}
    # Aliases, which Connect sets by assignment.
    classic_only -= {"groupBy", "where"}
    assert "rdd" in classic_only
    assert {"mapInArrow", "repartitionById"} <= used
    assert not used & classic_only


def refuses(fitted, judged):
    sketch = RowSketch.merged([RowSketch.of(part) for part in np.array_split(fitted, 3)])
    assert sketch == RowSketch.of(fitted)
    try:
        sketch.refuse_overlap(sketch.occurrences(judged), len(judged), len(fitted))
    except lw.LiftwoodError:
        return True
    return False


@pytest.mark.parametrize("distinct", [8, 3_000, 30_000, 10**6, 10**12])
def test_equal_rows_alone_are_no_evidence(distinct):
    rng = np.random.default_rng(distinct)

    def draw(rows):
        # Skewed, as real values are.
        return (distinct * rng.random(rows) ** 3).astype(np.int64) * 0x1E3779B97F4A7C15

    for size in (300, 10_000, 100_000):
        for _ in range(5):
            assert not refuses(draw(10_000), draw(size))
    fitted = draw(10_000)
    assert refuses(fitted, rng.permutation(fitted))
    if distinct >= 10**6:
        assert refuses(fitted, np.append(fitted, draw(5_000)))
        assert refuses(fitted, fitted[:1_000])
