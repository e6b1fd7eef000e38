"""Runs every example of the manual, in a folder of simulated files with the names that it uses."""

import re
import runpy
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import click
import polars as pl
import pytest

import liftwood as lw
from liftwood import cli

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# The tests of their topics run these, since they need public data or a cluster.
RUN_ELSEWHERE = ("hillstrom", "spark")
# They exit with 1 on a finding.
MAY_FIND = ("drift",)


def examples(page):
    """Python blocks as text, and `liftwood` commands as lists of arguments, in the page's order."""
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGES[page]):
        assert language in ("python", "sh", "text"), f"{page.name} has a block of no known kind"
        if language == "python":
            yield block
        elif language == "sh":
            lines = (shlex.split(it, comments=True) for it in block.replace("\\\n", "").split("\n"))
            yield from (words[1:] for words in lines if words[:1] == ["liftwood"])


def write_campaigns():
    def campaign(seed):
        rows = lw.datasets.make_campaign(4_000, seed).frame.select(pl.exclude("^true_.*$"))
        return rows.with_columns(revenue=40 * pl.col("purchased"))

    for seed, name in enumerate(["campaign.csv", "held-out.csv", "later.csv"]):
        campaign(seed).write_csv(name)
    earlier, coming = (campaign(seed).drop("offer", "purchased", "revenue") for seed in (0, 3))
    earlier.write_csv("customers.csv")
    coming.write_csv("next.csv")
    for at, part in enumerate(coming.iter_slices(2_000)):
        part.write_parquet(f"next/{at}.parquet", mkdir=True)
    fit = "fit campaign.csv --treatment offer --control control --outcome purchased"
    fit += " --id customer_id --exclude revenue"
    for name, kind in {"campaign.lw": "auto", "old.lw": "tree", "new.lw": "t"}.items():
        assert cli.main([*fit.split(), "--model", kind, "-o", name]) == 0


def write_rides():
    rides = lw.datasets.make_rides(4_000)
    lw.BoostedClassifier().fit(rides.drop("booked"), rides["booked"]).save("rides.lw")
    drivers = lw.datasets.make_rides(200, 1).drop("booked").with_row_index("driver_id")
    drivers.write_parquet("drivers/0.parquet", mkdir=True)


def write_events():
    world = lw.embeddings.simulate(users=50, items=30, logged=3_000, uniform=500, test=500)
    world.logged.rename({"reward": "clicked"}).write_parquet("log.parquet")
    world.uniform.rename({"reward": "clicked"}).write_csv("random.csv")
    world.test.rename({"reward": "clicked"}).write_csv("random-later.csv")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("files")):
        write_campaigns()
        write_rides()
        write_events()
    return folder


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem not in RUN_ELSEWHERE and list(examples(page))],
    ids=lambda page: page.stem,
)
def test_the_examples_run(page, files, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    names = {"__name__": page.stem}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
            continue
        status, errors = cli.main(example), capsys.readouterr().err
        assert status == 0 or (status == 1 and example[0] in MAY_FIND), (example, errors)
        assert "Warning" not in errors, example
    for name, found in list(names.items()):
        if name.startswith("test_"):
            found()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", PAGES[target.resolve()])
            assert anchor in [
                re.sub(r"[^\w-]", "", it.lower().replace(" ", "-")) for it in headings
            ]


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"].partition("## Manual")[2]
    assert not [page.name for page in list(PAGES)[1:] if f"(docs/{page.name})" not in readme]


def test_the_benchmarks_link_to_every_measured_section():
    index = PAGES[ROOT / "docs/benchmarks.md"]
    measured = [page.name for page, text in PAGES.items() if "\n## Measured\n" in text]
    assert not [name for name in measured if f"({name}#measured)" not in index]


def test_every_command_is_listed():
    listed = set(re.findall(r"(?m)^\| `liftwood ([\w-]+)", PAGES[ROOT / "docs/command-line.md"]))
    assert listed == set(cli.liftwood.list_commands(click.Context(cli.liftwood)))


def test_the_reference_is_current():
    page = runpy.run_path(ROOT / "docs/reference.py")["Page"]()
    assert page.text() == PAGES[ROOT / "docs/reference.md"], "run: python3 dev.py reference"


def test_every_top_level_name_can_be_found_and_imported():
    assert {"Policy", "explain", "evaluate"} <= set(dir(lw))
    assert all(getattr(lw, name) for name in dir(lw))
