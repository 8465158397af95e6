import hashlib
import json
import pickle
import stat
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from awkward_tables import mixed_table
from numpy.testing import assert_allclose

from rarefind import InputError, RareDetector, load

VERSION_1 = Path(__file__).with_name("version_1.model")


@pytest.fixture(scope="module")
def table():
    return mixed_table(400).with_columns(secret=pl.lit("hush") + pl.col("channel"))


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "orders.model"
    y = np.where((table["amount"] > 40) & (table["items"] > 3), "odd", "usual")
    RareDetector(ignore=["secret"], alert_rate=np.float64(0.05)).fit(table, y).save(path)
    return path


def resealed(path, content):
    """A file whose checksum vouches for altered content."""
    path.write_bytes(b"rarefind model 2\n" + hashlib.sha256(content).hexdigest().encode() + b"\n" + content)
    return path


def test_the_file_is_private_and_holds_no_ids_or_ignored_values(saved, table):
    content = saved.read_bytes()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert b"hush" not in content
    assert not any(f'"{name}"'.encode() in content for name in table["order_id"])
    assert load(saved).alert_rate == 0.05


def test_no_card_number_or_address_can_be_read_from_the_file(tmp_path):
    rng = np.random.default_rng(0)
    cards = [f"4{number:015d}" for number in rng.integers(10**15, size=150)]
    addresses = [f"person{number}@example.org" for number in rng.choice(10**6, 150, replace=False)]
    holders = np.where(rng.random(900) < 0.6, 0, rng.integers(150, size=900))  # the first is the usual one
    amounts = rng.lognormal(size=900)
    table = pl.DataFrame({"card_id": np.array(cards)[holders], "email": np.array(addresses)[holders], "sum": amounts})
    detector = RareDetector().fit(table, amounts > 5)
    detector.save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not any(value.partition("@")[0].encode() in content for value in cards + addresses)
    assert load(tmp_path / "model").assess(table).equals(detector.assess(table))


def test_saving_replaces_a_model_and_nothing_else(saved, tmp_path):
    detector = load(saved).set_params(allow_broken=True)
    detector.save(tmp_path / "model")
    detector.save(tmp_path / "model")
    assert not load(tmp_path / "model").allow_broken
    project = VERSION_1.parents[1] / "format1" / "files" / "text.project"
    for content, message in ((b"a,b\n1,2\n", "is not a model"), (project.read_bytes(), "is a project")):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(InputError, match=message):
            detector.save(tmp_path / "other")
        assert (tmp_path / "other").read_bytes() == content


def test_a_version_1_file_scores_as_when_it_was_written():
    detector, expected = load(VERSION_1), pl.read_ndjson(VERSION_1.with_suffix(".jsonl"))
    scored = detector.assess(expected.with_columns(pl.col("placed").str.to_datetime()))
    assert scored.select("class", "alert", "unknown").equals(expected.select("class", "alert", "unknown"))
    for name in ("alert_score", "novelty"):
        assert_allclose(scored[name], expected[name], rtol=1e-3)


@pytest.mark.parametrize("share", [0, 1e-5, 1e-4, 0.001, 0.5, 0.999999])
def test_a_cut_or_altered_file_is_refused(saved, tmp_path, share):
    content = bytearray(saved.read_bytes())
    at = int(share * len(content))
    (tmp_path / "cut").write_bytes(content[:at])
    content[at] ^= 1
    (tmp_path / "altered").write_bytes(content)
    for name in ("cut", "altered"):
        with pytest.raises(InputError, match=r"is not a rarefind model|cut short or changed"):
            load(tmp_path / name)


def test_newer_files_pickles_and_folders_are_refused(saved, tmp_path):
    (tmp_path / "newer").write_bytes(saved.read_bytes().replace(b"model 2", b"model 3", 1))
    (tmp_path / "pickled").write_bytes(pickle.dumps({"a": 1}))
    for name, message in {"newer": "format 3.*upgrade", "pickled": "not a rarefind model", "": "no model file"}.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


def test_every_index_out_of_range_is_caught_behind_a_valid_checksum(saved, tmp_path):
    line, body = saved.read_bytes().split(b"\n", 3)[2:]
    rng, offset, n_checked = np.random.default_rng(0), 0, 0
    for name, kind, shape in json.loads(line)["arrays"]:
        array = np.frombuffer(body, kind, int(np.prod(shape)), offset)
        for value in (10**6, -(10**6)) * 6 if name.endswith(("starts", "links", "codes", "features")) else ():
            altered = array.copy()
            altered[rng.integers(len(array))] = value
            content = line + b"\n" + body[:offset] + altered.tobytes() + body[offset + array.nbytes :]
            with pytest.raises(InputError, match="damaged"):
                load(resealed(tmp_path / "model", content))
            n_checked += 1
        offset += array.nbytes
    assert n_checked >= 60


@pytest.mark.parametrize("child", [0, 1, 2])
def test_a_tree_that_loops_or_shares_a_split_is_refused(saved, tmp_path, child):
    detector = load(saved)
    links = detector.model_.stack.forest.trees.links
    links[2, 2] = child
    detector.save(tmp_path / "model")
    with pytest.raises(InputError, match="do not form a tree"):
        load(tmp_path / "model")


@pytest.mark.parametrize("value", [None, -1, "x", [], {}, [[0]], float("nan")], ids=repr)
def test_an_altered_description_is_refused_or_harmless(saved, table, tmp_path, value):
    line, body = saved.read_bytes().split(b"\n", 3)[2:]
    original = json.loads(line)
    altered = [original | {key: value} for key in original]
    altered += [original | {"parameters": original["parameters"] | {key: value}} for key in original["parameters"]]
    for j, (name, kind, shape) in enumerate(original["arrays"]):
        for entry in ([name, value, shape], [name, kind, value], [name, kind, [1, *shape]]):
            altered.append(original | {"arrays": [*original["arrays"][:j], entry, *original["arrays"][j + 1 :]]})
    n_refused = 0
    for description in altered:
        try:
            detector = load(resealed(tmp_path / "model", json.dumps(description).encode() + b"\n" + body))
        except InputError:
            n_refused += 1
        else:
            assert len(detector.assess(table[:70])) == 70
    assert n_refused > 0.8 * len(altered)
