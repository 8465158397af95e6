"""Sparse counts, from the encoder to a project and a model file."""

import json
import re

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from workbench import run

import rarefind
from rarefind import Discovery, InputError, RareDetector
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds import counts as counts_module
from rarefind.frames import sparse
from rarefind.frames.convert import sparse_frame
from rarefind.frames.text import as_text

GENES = np.array([f"G{j}" for j in range(600)])
MARKERS = {"mast": slice(0, 10), "tuft": slice(10, 20), "later": slice(20, 30)}


def cells(seed=0, n_cells=1200, rare=("mast", "tuft")):
    """Two common types at depths that vary fivefold. One cell in a hundred is of each rare type."""
    rates = np.random.default_rng(99).lognormal(-2, 1, (2, len(GENES)))
    rates[:, :30] = 0.002
    rng = np.random.default_rng(seed)
    common = rng.integers(2, size=n_cells)
    types = np.array(["T", "B"], object)[common]
    rates = rates[common]
    for offset, name in enumerate(rare):
        types[offset + 5 :: 100] = name
        rates[offset + 5 :: 100, MARKERS[name]] = 2
    return rng.poisson(rates * rng.lognormal(0, 0.4, (n_cells, 1))), types


COUNTS, TYPES = cells()
FRAME = sparse_frame(COUNTS, GENES)


def names_a_marker(reason, name):
    return re.search(r"high in (G\d+) \(\d+\)", reason)[1] in GENES[MARKERS[name]]


@pytest.fixture(scope="module")
def encoder():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts_module, "VARIABLE_FEATURES", 200)
        patch.setattr(counts_module, "MEAN_BINS", 4)  # about as many features to a bin as there are at the least
        return Encoder().fit(FRAME)


@pytest.fixture(scope="module")
def detector():
    return RareDetector(normal=["T", "B"]).fit(FRAME, TYPES)


def test_the_components_are_those_of_a_dense_calculation(encoder):
    [column] = encoder.columns_
    totals = COUNTS.sum(axis=1, keepdims=True)
    logs = np.log1p(COUNTS / totals * np.median(totals))
    chosen = logs[:, [int(column.features[j][1:]) for j in column.variable]]
    standard = (chosen - chosen.mean(axis=0)) / np.sqrt(chosen.var(axis=0) + column.least_deviation**2)
    expected = np.linalg.svd(standard, full_matrices=False)[0]
    for j, reading in enumerate(column.read(FRAME["counts"])[:3]):
        assert abs(reading.to_numpy() @ expected[:, j]) == pytest.approx(np.linalg.norm(reading), rel=1e-4)
    assert set(GENES[:20]) <= {column.features[j] for j in column.variable}


def test_a_row_is_read_alike_alone_in_blocks_as_text_and_with_genes_in_any_order(encoder, monkeypatch):
    expected = encoder.transform(FRAME)
    monkeypatch.setattr(sparse, "BLOCK_ENTRIES", 5000)
    assert_array_equal(encoder.transform(FRAME), expected)
    assert_array_equal(encoder.transform(FRAME[7]), expected[7:8])
    for other in (as_text(FRAME["counts"]).to_frame(), sparse_frame(COUNTS[:, ::-1], GENES[::-1])):
        assert_allclose(encoder.transform(other), expected, atol=1e-4)


def test_depth_makes_no_difference(encoder):
    assert_allclose(encoder.transform(sparse_frame(3 * COUNTS, GENES)), encoder.transform(FRAME), atol=1e-4)


@pytest.mark.parametrize("kind", ["counts", "logs", "signed"])
def test_rare_types_are_found_early_and_reasons_name_their_markers(kind):
    values = {"counts": COUNTS, "logs": np.log1p(COUNTS), "signed": -np.log1p(COUNTS)}[kind]
    discovery = Discovery(sparse_frame(values, GENES))
    reasons = {}
    for _ in range(10):  # random order would need 150 on average
        [row] = discovery.ask()
        reasons.setdefault(TYPES[row], discovery.explain(row).reason)
        discovery.tell(row, TYPES[row])
    for name in ("mast", "tuft"):
        side, gene = re.match(r"(high|low) in (G\d+)", reasons[name]).groups()
        assert gene in GENES[MARKERS[name]]
        assert side == ("low" if kind == "signed" else "high")


def test_a_saved_detector_finds_known_types_and_flags_a_new_one(detector, tmp_path):
    counts, types = cells(seed=1, rare=MARKERS)
    later = sparse_frame(counts, GENES)
    detector.save(tmp_path / "cells.model")
    scored = rarefind.load(tmp_path / "cells.model").assess(later)
    assert scored.equals(detector.assess(later))
    is_known = types != "later"
    assert np.mean(scored["class"].to_numpy()[is_known] == types[is_known]) > 0.995
    assert all(names_a_marker(reason, "mast") for reason in scored.filter(types == "mast")["reason"])
    assert scored.filter(~is_known)["unknown"].mean() > 0.7


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (sp.csr_array(COUNTS), "lacks most of the features"),
        (sp.csr_array(COUNTS[:1]), "lacks most of the features"),
        (pl.DataFrame({"counts": ["a", "b"]}), "must hold sparse"),
        (pl.DataFrame({"counts": range(9)}), "must hold sparse"),
    ],
)
def test_other_features_are_refused(detector, other, message):
    with pytest.raises(InputError, match=message):
        detector.predict(other)


@pytest.mark.parametrize("n_rows", [2, 3, 7, 30])
def test_few_rows_with_copies_and_empty_ones_are_encoded(n_rows):
    counts = COUNTS[:n_rows].copy()
    counts[1:3] = 0
    matrix = Encoder().fit_transform(sp.csr_array(counts))
    assert np.isfinite(matrix).all()
    assert len(np.unique(matrix, axis=0)) == len(np.unique(counts, axis=0))


@pytest.mark.parametrize("value", [0, 1, 0.3])
def test_equal_rows_are_refused(value):
    with pytest.raises(InputError, match="all rows of the table count as equal"):
        Encoder().fit(sp.csr_array(np.full((20, 200), value)))


@pytest.mark.parametrize(
    "damage", [{"variable": [10**6] * 200}, {"means": []}, {"components": [[1.0]]}, {"depth": -1.0}]
)
def test_a_damaged_encoding_is_refused(encoder, damage):
    stored = json.loads(json.dumps(encoder.to_dict()))
    stored["columns"][0] |= damage
    with pytest.raises(InputError, match="damaged"):
        Encoder.from_dict(stored)


def test_a_project_keeps_its_labels_when_the_cells_are_reordered(tmp_path):
    table = tmp_path / "cells.parquet"
    frame = FRAME.with_columns(cell_id=pl.format("AC{}", pl.int_range(len(FRAME)) * 7919))
    frame.write_parquet(table)
    pl.DataFrame({"row": range(1, 401), "label": list(TYPES[:400])}).write_csv(tmp_path / "labels.csv")
    assert run("tell", table, "--from", tmp_path / "labels.csv").code == 0
    frame.reverse().head(-1).write_parquet(table)
    assert "high in G" in run("next", table).out
    exported = run("export", table).sheet.filter(pl.col("label") == "mast")
    assert set(exported["cell_id"]) == set(frame["cell_id"][5:400:100])
    assert run("report", table).code == 0
    assert "high in G" in (tmp_path / "cells.parquet.report.html").read_text(encoding="utf-8")
    assert run("train", table, "--normal", "T", "--normal", "B", "-o", tmp_path / "cells.model").code == 0
    scored = run("score", tmp_path / "cells.model", table).sheet
    assert scored.filter(pl.col("class") == "mast").height == 12
