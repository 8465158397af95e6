"""Prose read by a text model: one that is built here, and the default one where it is to be had."""

import hashlib
import json
import os
import sqlite3
import stat
import sys
from contextlib import closing, contextmanager

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prose import requests, write_model

import rarefind
from rarefind.compute.progress import listening
from rarefind.encoding import vector_cache
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.text_model import DEFAULT_MODEL, TextModel, open_model
from rarefind.encoding.vector_cache import cached_vectors
from rarefind.errors import InputError, options_as_flags

hub = pytest.importorskip("huggingface_hub", reason="the extra `text` is not installed")

TEXTS, TOPICS = requests((60, 60, 10))
TABLE = TEXTS.to_frame()


@pytest.fixture
def folder(tmp_path):
    write_model(tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def embedded(monkeypatch):
    """The texts that go through a model, as in a new process."""
    texts = []
    vector = TextModel.vector
    monkeypatch.setattr(TextModel, "vector", lambda model, text: texts.append(text) or vector(model, text))
    vector_cache._temporary_store.cache_clear()
    return texts


@pytest.fixture
def hub_requests(monkeypatch):
    """The files asked for, from a hub that cannot be reached and has left nothing on this machine."""
    files = []

    def download(name, file, *, revision, local_files_only):
        files.append(file)
        raise hub.errors.LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(hub, "hf_hub_download", download)
    return files


def test_a_vector_is_the_mean_of_its_tokens_states(tmp_path):
    states = write_model(tmp_path)
    mean = np.mean([states[token] for token in ("[CLS]", "o", "##k", "a", "[SEP]")], axis=0)
    assert_allclose(open_model(str(tmp_path)).vector("ok a"), mean / np.linalg.norm(mean), atol=1e-6)


@pytest.mark.parametrize("n_words", [500, 250_000])
def test_the_end_of_a_long_text_counts_as_much_as_its_start(tmp_path, n_words):
    states = write_model(tmp_path)
    mean = states["a"] + states["z"]
    vector = open_model(str(tmp_path)).vector("a " * n_words + "z " * n_words)
    assert vector @ mean / np.linalg.norm(mean) > 0.999


@pytest.mark.filterwarnings("ignore:column .* alone tells")
def test_each_distinct_text_is_embedded_once_from_discovery_to_scoring(folder, embedded):
    table = pl.concat([TABLE, TABLE[:9], TABLE.clear(1)])
    discovery = rarefind.Discovery(table, embed=folder, labels=dict(enumerate(TOPICS[:60].tolist())), normal=[0, 1])
    assert discovery.columns[0].role == "embedded text"
    discovery.detector().predict(table)
    assert sorted(embedded) == sorted(TEXTS)


def test_the_cache_is_private_holds_no_text_and_serves_a_later_run(folder, embedded, tmp_path):
    path = tmp_path / "cache"
    first = Encoder(embed=folder, embed_cache=path).fit_transform(TABLE)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert TEXTS[0].encode() not in path.read_bytes()
    vector_cache._temporary_store.cache_clear()
    assert_array_equal(Encoder(embed=folder, embed_cache=path).fit_transform(TABLE), first)
    assert len(embedded) == len(TEXTS)
    write_model(tmp_path / "other", seed=1)
    Encoder(embed=tmp_path / "other", embed_cache=path).fit(TABLE)
    assert len(embedded) == 2 * len(TEXTS)


def test_an_interrupt_keeps_what_was_embedded(folder, embedded, tmp_path):
    steps = []

    def advance(n_steps):
        steps.append(n_steps)
        if len(steps) == 3:
            raise KeyboardInterrupt

    model = open_model(str(folder))
    with listening(contextmanager(lambda *task: (yield advance))), pytest.raises(KeyboardInterrupt):
        cached_vectors(model, TEXTS.to_list(), tmp_path / "cache")
    vector_cache._temporary_store.cache_clear()
    embedded.clear()
    cached_vectors(model, TEXTS.to_list(), tmp_path / "cache")
    assert len(embedded) == len(TEXTS) - sum(steps[:2])


@pytest.mark.parametrize("is_database", [False, True])
def test_another_file_in_the_caches_place_is_left_alone(folder, tmp_path, is_database):
    path = tmp_path / "cache"
    if is_database:
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE labels (label)")
    else:
        path.write_text("notes " * 100)
    before = path.read_bytes()
    with pytest.warns(UserWarning, match="cannot keep the embeddings"):
        matrix = Encoder(embed=folder, embed_cache=path).fit_transform(TABLE)
    assert_array_equal(matrix, Encoder(embed=folder).fit_transform(TABLE))
    assert path.read_bytes() == before


def test_a_saved_detector_names_its_model_and_refuses_another(folder, tmp_path):
    detector = rarefind.RareDetector(embed=folder).fit(TABLE, TOPICS == 2)
    detector.save(tmp_path / "saved")
    loaded = rarefind.load(tmp_path / "saved")
    assert_array_equal(loaded.alert_score(TABLE), detector.alert_score(TABLE))
    column = loaded.columns_[0]
    assert column.model == str(folder)
    assert column.files["model.onnx"] == hashlib.sha256((folder / "model.onnx").read_bytes()).hexdigest()
    write_model(folder, seed=1)
    with pytest.raises(InputError, match="has changed since the detector was trained"):
        loaded.alert_score(TABLE)


def test_nothing_is_fetched_until_a_text_is_to_be_embedded(folder, hub_requests):
    Encoder().fit_transform(TABLE)
    with pytest.warns(UserWarning, match="no column holds prose"):
        Encoder(embed=True).fit({"size": [1.0, 2.5, 7.0]})
    stored = json.dumps(Encoder(embed=folder).fit(TABLE).to_dict()).replace(str(folder), "some/model")
    loaded = Encoder.from_dict(json.loads(stored))
    assert not hub_requests
    with pytest.raises(InputError, match="some/model from Hugging Face"):
        loaded.transform(TABLE)


def test_without_a_network_one_line_says_what_to_do(hub_requests):
    with options_as_flags(), pytest.raises(InputError, match=r"^cannot download .* pass --embed-model FOLDER$"):
        Encoder(embed=True).fit(TABLE)


@pytest.mark.parametrize("library", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_without_the_extra_one_line_says_what_to_do(library, hub_requests, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"needs {library}.*\[text\]"):
        Encoder(embed=True).fit(TABLE)
    assert not hub_requests


@pytest.mark.parametrize("file", ["model.onnx", "tokenizer.json"])
def test_a_damaged_or_missing_file_gets_one_line(folder, file, capfd):
    (folder / file).write_bytes((folder / file).read_bytes()[:300])
    with pytest.raises(InputError, match=r"^the text model .* is damaged .* choose another$"):
        Encoder(embed=folder).fit(TABLE)
    assert capfd.readouterr() == ("", "")
    (folder / file).unlink()
    with pytest.raises(InputError, match="there is no text model in"):
        Encoder(embed=folder).fit(TABLE)


@pytest.mark.parametrize("embed", [1, "", ["body"]])
def test_embed_is_a_truth_value_or_a_model(embed):
    with pytest.raises(InputError, match="embed must be"):
        Encoder(embed=embed).fit(TABLE)


def test_the_default_model_knows_meaning_whatever_the_batch():
    is_here = isinstance(hub.try_to_load_from_cache(DEFAULT_MODEL, "onnx/model_quantized.onnx"), str)
    if not (is_here or os.environ.get("RAREFIND_DOWNLOAD_MODEL")):
        pytest.skip(f"{DEFAULT_MODEL} is not on this machine; set RAREFIND_DOWNLOAD_MODEL=1 to download it")
    encoder = Encoder(embed=True).fit(TABLE[:30])
    texts = ["my parcel never arrived", "the package was not delivered", "my card never works"]
    together = encoder.transform({"body": [*texts, "银行卡 😀", "\0\ufffd", "[SEP]", "long " * 600]})
    assert together[0] @ together[1] > 1.5 * together[0] @ together[2]
    vector_cache._temporary_store.cache_clear()
    assert_array_equal(encoder.transform({"body": texts[:1]}), together[:1])
