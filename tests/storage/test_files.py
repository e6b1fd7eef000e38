import hashlib
import json
import os
import pickle
import struct

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import liftwood as lw
from liftwood.storage import container
from liftwood.storage.atomic import replacing
from liftwood.storage.container import read_sections, write_sections


@pytest.fixture(scope="module")
def campaign():
    return lw.datasets.make_campaign(3000)


@pytest.fixture
def saved(campaign, tmp_path):
    path = tmp_path / "model.lw"
    lw.UpliftTree(max_depth=np.int64(2)).fit(campaign).save(path)
    return path


def test_a_loaded_model_is_whole_and_saves_the_same_bytes(campaign, saved, tmp_path):
    model, loaded = lw.UpliftTree(max_depth=2).fit(campaign), lw.load(saved)
    assert (str(loaded), loaded.get_params()) == (str(model), model.get_params())
    assert_frame_equal(loaded.importances(), model.importances())
    with pytest.raises(lw.LiftwoodError, match="was fitted on"):
        lw.evaluate(loaded, campaign)
    pickle.loads(pickle.dumps(loaded)).save(tmp_path / "again.lw")
    assert (tmp_path / "again.lw").read_bytes() == saved.read_bytes()


def test_any_changed_byte_or_cut_is_refused(saved):
    sound = saved.read_bytes()
    for at in [*range(40), *range(40, len(sound), 97), len(sound) - 1]:
        for content in (sound[:at], sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]):
            saved.write_bytes(content)
            with pytest.raises(lw.LiftwoodError, match="damaged"):
                lw.load(saved)


def test_a_section_given_twice_is_refused(saved):
    body = saved.read_bytes()[:-32] + struct.pack("<16sQ", b"details", 2) + b"{}"
    saved.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(lw.LiftwoodError, match="the section 'details' twice"):
        lw.load(saved)


def test_nothing_is_saved_that_is_too_large_to_load(saved, monkeypatch):
    model, before = lw.load(saved), saved.read_bytes()
    monkeypatch.setattr(container, "MOST_BYTES", len(before))
    model.save(saved)
    lw.load(saved)
    monkeypatch.setattr(container, "MOST_BYTES", len(before) - 1)
    for attempt in (model.save, lw.load):
        with pytest.raises(lw.LiftwoodError, match=f"takes {len(before):,} bytes"):
            attempt(saved)
    assert saved.read_bytes() == before


def test_a_newer_format_is_refused_as_newer(saved):
    body = bytearray(saved.read_bytes()[:-32])
    struct.pack_into("<I", body, 8, 2)
    saved.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(lw.LiftwoodError, match=r"newer Liftwood, in format version 2.*Upgrade"):
        lw.load(saved)


@pytest.mark.parametrize("change", [{"kind": "Hedge"}, {"arguments": {"thorns": 3}}])
def test_an_unknown_model_is_refused_as_newer(saved, change):
    sections = read_sections(saved)
    sections["model"] = json.dumps(json.loads(sections["model"]) | change).encode()
    write_sections(saved, sections)
    with pytest.raises(lw.LiftwoodError, match="newer Liftwood"):
        lw.load(saved)


@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}", b"\xff" * 40])
def test_a_bad_section_is_refused_though_the_checksum_holds(saved, content):
    sound = read_sections(saved)
    for name in sound.keys() - ({"details"} if content == b"{}" else set()):
        changed = sound | {name: content}
        write_sections(saved, {key: part for key, part in changed.items() if part is not None})
        with pytest.raises(lw.LiftwoodError, match="damaged"):
            lw.load(saved)


@pytest.mark.parametrize("name", ["roles", "schema", "bins", "trees.0", "head", "bin_counts"])
def test_sections_of_different_models_do_not_mix(campaign, saved, tmp_path, name):
    rows = campaign.frame.filter(pl.col(campaign.treatment) != "discount")
    roles = {"treatment": campaign.treatment, "outcome": campaign.outcome, "control": "control"}
    lw.UpliftTree().fit(lw.Experiment(rows, features=["age"], **roles)).save(tmp_path / "other.lw")
    write_sections(saved, read_sections(saved) | {name: read_sections(tmp_path / "other.lw")[name]})
    with pytest.raises(lw.LiftwoodError, match="damaged"):
        lw.load(saved)


def test_other_files_and_places_are_refused_by_name(saved, tmp_path):
    model = lw.load(saved)
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    with pytest.raises(lw.LiftwoodError, match=r"model\.pickle' is not a Liftwood model"):
        lw.load(tmp_path / "model.pickle")
    with pytest.raises(lw.LiftwoodError, match=r"Cannot read the model .*absent\.lw"):
        lw.load(tmp_path / "absent.lw")
    with pytest.raises(lw.LiftwoodError, match="there is no folder"):
        model.save(tmp_path / "absent" / "model.lw")
    with pytest.raises(lw.LiftwoodError, match="it is a folder"):
        model.save(tmp_path)
    with pytest.raises(lw.LiftwoodError, match="not fitted"):
        lw.UpliftForest().save(saved)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), lw.LiftwoodError)],
)
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(saved, failure, raised):
    def write_half():
        with replacing(saved) as draft:
            draft.write_bytes(b"half")
            raise failure

    before = saved.read_bytes()
    with pytest.raises(raised):
        write_half()
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_saving_over_a_file_keeps_its_links_and_permissions(campaign, saved, tmp_path):
    saved.chmod(0o600)
    (tmp_path / "latest.lw").symlink_to(saved)
    lw.UpliftTree(max_depth=1).fit(campaign).save(tmp_path / "latest.lw")
    assert lw.load(saved).max_depth == 1
    assert saved.stat().st_mode & 0o777 == 0o600
