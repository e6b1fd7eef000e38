import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest

import liftwood as lw

# Start-up, not peak speed, is what these JVMs spend their time on.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.master.rest.enabled": "false",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.network.timeout": "600s",
    "spark.worker.timeout": "600",
    "spark.locality.wait": "0",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "3000",
}


@pytest.fixture(autouse=True)
def _quiet_pyspark():
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)


@pytest.fixture(scope="session")
def session(tmp_path_factory):
    """Two executors in processes of their own, so that nothing reaches them unless it is sent."""
    pyspark = pytest.importorskip("pyspark")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or later")
    # Workers keep their logs in Spark's home, which should not be the installed package.
    home = tmp_path_factory.mktemp("spark")
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    (home / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = pyspark.sql.SparkSession.builder.master("local-cluster[2,1,1024]")
        settings = SETTINGS | {"spark.sql.warehouse.dir": str(home / "warehouse")}
        started = builder.config(map=settings).getOrCreate()
    yield started
    started.stop()


@pytest.fixture(scope="session")
def on_spark(session, tmp_path_factory):
    """A polars frame as Spark reads it from Parquet."""

    def read(frame):
        path = tmp_path_factory.mktemp("rows") / "rows.parquet"
        # Spark reads no file whose names differ only in letter case.
        plain = frame.rename({name: f"c{place}" for place, name in enumerate(frame.columns)})
        plain.write_parquet(path, row_group_size=5_000)
        return session.read.parquet(str(path)).toDF(*frame.columns)

    return read


@pytest.fixture(scope="session")
def campaign():
    return lw.datasets.make_campaign(24_000)


@pytest.fixture(scope="session")
def held_out():
    return lw.datasets.make_campaign(16_000, random_state=1)


@pytest.fixture(scope="session")
def roles(campaign):
    named = {"treatment": "offer", "outcome": "purchased", "control": "control"}
    return named | {"features": campaign.features}


@pytest.fixture(scope="session")
def local_forest(campaign):
    return lw.UpliftForest(n_estimators=48).fit(campaign)


@pytest.fixture
def small_sample(monkeypatch):
    """The driver then sees only some of these small tables, as it would of large ones."""
    monkeypatch.setattr("liftwood.spark.survey._SAMPLE_ROWS", 4_000)
    monkeypatch.setattr("liftwood.spark.survey._FEWEST_SAMPLE_ROWS", 4_000)
