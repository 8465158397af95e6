"""The commands' options for a text model."""

import shutil

import polars as pl
import pytest
from prose import requests, write_model
from workbench import run

import rarefind

pytest.importorskip("onnxruntime", reason="the extra `text` is not installed")


def test_a_project_remembers_its_text_model_and_outlives_it(tmp_path, monkeypatch):
    texts, topics = requests((40, 40, 10))
    table = tmp_path / "tickets.csv"
    texts.to_frame().write_csv(table)
    pl.DataFrame({"row": range(1, 61), "label": [f"topic {topic}" for topic in topics[:60]]}).write_csv(
        tmp_path / "labels.csv"
    )
    write_model(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    assert "--embed reads it by meaning" in run("next", table).err
    assert not list(tmp_path.glob("*.embeddings"))

    assert "embedded text: body" in run("next", table, "--embed-model", "model").err
    assert list(tmp_path.glob("*.embeddings"))
    monkeypatch.chdir(tmp_path / "model")
    assert not run("tell", table, "--from", tmp_path / "labels.csv").code
    assert not run("train", table, "--normal", "topic 0", "-o", tmp_path / "saved").code
    assert rarefind.load(tmp_path / "saved").columns_[0].model == str(tmp_path / "model")

    monkeypatch.chdir(tmp_path)
    shutil.rmtree(tmp_path / "model")
    assert not run("export", table, "-o", tmp_path / "exported.csv").code
    assert pl.read_csv(tmp_path / "exported.csv")["label"].count() == 60
    assert "  text: body" in run("next", table, "--no-embed").err
