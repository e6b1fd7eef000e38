import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import liftwood as lw
from liftwood.storage.container import read_sections, write_sections

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("kind", ["tarnet", "dragonnet", "cevae"])
def test_files_of_format_version_1_save_the_same_networks(kind, tmp_path):
    model, copy = lw.load(FIXTURES / f"{kind}-1.lw"), tmp_path / "copy.lw"
    assert model.shared_layers == (6,)
    model.save(copy)
    saved, original = read_sections(copy), read_sections(FIXTURES / f"{kind}-1.lw")
    assert all(saved[name] == original[name] for name in ("inputs", "network", "weights"))


def test_a_saved_network_scores_without_jax():
    script = (
        "import sys; sys.modules['jax'] = sys.modules['optax'] = None; import liftwood as lw\n"
        "for kind in 'tarnet', 'dragonnet', 'cevae':\n"
        "    print(lw.load(f'{sys.argv[1]}/{kind}-1.lw').predict_array(sys.argv[2]).shape[1])"
    )
    command = [sys.executable, "-c", script, FIXTURES, FIXTURES / "rows.parquet"]
    assert subprocess.check_output(command, text=True).split() == ["2"] * 3


def edited(change):
    def edit(content):
        stored = json.loads(content)
        change(stored)
        return json.dumps(stored).encode()

    return edit


@pytest.mark.parametrize(
    ("section", "edit"),
    [
        ("weights", lambda content: content[:-4]),
        ("weights", lambda content: b""),
        ("weights", lambda content: np.float32("nan").tobytes() + content[4:]),
        ("network", edited(lambda stored: stored.update(heads=[0, 1, 1]))),
        ("network", edited(lambda stored: stored.update(heads=[0.0, 1.0, 2.0]))),
        ("network", edited(lambda stored: stored["shape"].update(trunk_sizes=[]))),
        ("network", edited(lambda stored: stored["shape"].update(trunk_sizes=[6.0]))),
        ("network", edited(lambda stored: stored["shape"].update(arms=10**30))),
        ("network", edited(lambda stored: stored["shape"].update(draws=0))),
        ("inputs", edited(lambda stored: stored["scales"].pop())),
        ("inputs", edited(lambda stored: stored["scales"][0].__setitem__(4, 0))),
        ("inputs", edited(lambda stored: stored.update(flagged_gaps=None))),
        ("inputs", edited(lambda stored: stored.update(flagged_gaps=[99]))),
    ],
)
def test_sections_that_do_not_fit_together_are_refused(section, edit, tmp_path):
    sections = read_sections(FIXTURES / "cevae-1.lw")
    write_sections(tmp_path / "model.lw", sections | {section: edit(sections[section])})
    with pytest.raises(lw.LiftwoodError, match="is damaged"):
        lw.load(tmp_path / "model.lw")
