"""The formats of astronomy and cytometry, as files and as their libraries' objects."""

import gzip
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

from rarefind import Discovery, InputError, RareDetector, read_table, score_file
from rarefind.frames.convert import as_frame, sparse_frame
from rarefind.frames.keys import row_keys
from rarefind.frames.sparse import is_sparse
from rarefind.reading.sources import h5ad
from rarefind.reading.table import load_table

ASTROPY_FORMATS = ["fits", "ascii.ecsv", "votable", "ipac"]
GENES = [f"gene{j}" for j in range(150)]


def stars():
    rng = np.random.default_rng(0)
    flux = rng.normal(size=300).round(3)
    flux[::30] += 8
    return pl.DataFrame(
        {
            "source_id": [f"J{j:04}" for j in range(300)],
            "flux": pl.Series(flux).scatter([3, 4], None),
            "n_visits": pl.Series(rng.integers(5, 40, 300)).scatter([4, 9], None),
            "band": pl.Series(rng.choice(["g", "red"], 300)).scatter([7], None),
        }
    )


def astropy_table(frame):
    """What lies under a mask looks like a value."""
    table = pytest.importorskip("astropy.table")
    filled = frame.fill_null(strategy="backward")
    columns = [table.MaskedColumn(filled[c.name].to_list(), c.name, mask=c.is_null().to_list()) for c in frame]
    columns[1].unit = "mJy"
    return table.Table(columns)


@pytest.fixture(scope="module")
def detector():
    return RareDetector().fit(stars(), np.where(np.arange(300) % 30, "usual", "flare"))


def assert_same_as_stars(frame):
    assert row_keys(frame).equals(row_keys(stars()))
    assert Discovery(frame).ask(5).tolist() == Discovery(stars()).ask(5).tolist()


def assert_same_scores(detector, path):
    scored = pl.concat(batch.frame for batch in score_file(detector, path))
    assert scored.drop("row").equals(detector.assess(stars()))


@pytest.mark.parametrize("layout", ASTROPY_FORMATS)
def test_an_astronomers_file_is_the_same_table_with_masks_as_gaps(layout, tmp_path, detector):
    path = tmp_path / "stars"
    astropy_table(stars()).write(str(path), format=layout)
    assert_same_as_stars(read_table(path))
    assert_same_scores(detector, path)
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert row_keys(read_table(path)).equals(row_keys(stars()))


def test_a_delta_table_is_the_same_table(tmp_path, detector):
    pytest.importorskip("deltalake")
    stars().head(5).write_delta(tmp_path)
    stars().write_delta(tmp_path, mode="overwrite")
    assert_same_as_stars(read_table(tmp_path))
    assert_same_scores(detector, tmp_path)


@pytest.mark.parametrize("kind", ["Table", "QTable"])
def test_an_astropy_table_is_the_same_table(kind, detector):
    table = getattr(pytest.importorskip("astropy.table"), kind)(astropy_table(stars()))
    table.convert_unicode_to_bytestring()
    assert_same_as_stars(as_frame(table))
    assert detector.assess(table).equals(detector.assess(stars()))


def test_astropys_times_positions_and_arrays():
    table = pytest.importorskip("astropy.table").QTable()
    table["seen"] = pytest.importorskip("astropy.time").Time(["2024-03-01T10:00:00", "2024-03-02T10:00:00"])
    table["seen"][1] = np.ma.masked
    table["where"] = pytest.importorskip("astropy.coordinates").SkyCoord([0, 0], [0, 90], unit="deg")
    table["stamp"] = np.arange(8.0).reshape(2, 2, 2)
    frame = as_frame(table)
    assert frame["seen"].to_list() == [datetime(2024, 3, 1, 10), None]
    assert frame["where"].to_numpy() == pytest.approx(np.array([[1, 0, 0], [0, 0, 1]]))
    assert frame["stamp"].to_list() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_one_of_several_fits_tables_is_chosen_by_name(tmp_path):
    fits = pytest.importorskip("astropy.io.fits")
    units = [fits.BinTableHDU(np.array([(size,)], [("x", int)]), name=name) for size, name in enumerate(["A", "B"])]
    fits.HDUList([fits.PrimaryHDU(np.ones((2, 2))), *units]).writeto(tmp_path / "two.fits")
    fits.PrimaryHDU(np.ones((2, 2))).writeto(tmp_path / "image.fits")
    assert read_table(tmp_path / "two.fits", table="B").rows() == [(1,)]
    with pytest.raises(InputError, match=r'"A".*"B"'):
        read_table(tmp_path / "two.fits")
    with pytest.raises(InputError, match="holds no table"):
        read_table(tmp_path / "image.fits")


def test_an_ipac_table_is_known_under_a_long_header_and_a_table_with_bars_is_not_one(saved):
    pytest.importorskip("astropy")
    keywords = "".join(f"\\ the meaning of column number {j}\n" for j in range(400))
    assert read_table(saved(f"{keywords}|  a|  b|\n   1   2\n")).rows() == [(1, 2)]
    assert read_table(saved("|a|b|\n|1|2|\n|3|4|\n"), separator="|").rows() == [(1, 2), (3, 4)]


def test_a_link_in_a_votable_is_not_followed(saved, tmp_path):
    data = f'<DATA><FITS><STREAM href="{tmp_path.as_uri()}/rows.fits"/></FITS></DATA>'
    with pytest.raises(InputError, match="only links to its rows"):
        read_table(saved(f"<VOTABLE><RESOURCE><TABLE>{data}</TABLE></RESOURCE></VOTABLE>"))


def write_fcs(path, events):
    with path.open("wb") as file:
        flowio = pytest.importorskip("flowio")
        flowio.create_fcs(file, events.ravel().tolist(), ["FSC-A", "FL1-A"], opt_channel_names=["", "CD3"])


def test_fcs_channels_are_named_by_their_markers(tmp_path):
    events = pl.DataFrame(np.random.default_rng(0).normal(size=(50, 2)).round(3), ["FSC-A", "CD3"])
    write_fcs(tmp_path / "tube.fcs", events.to_numpy())
    assert row_keys(read_table(tmp_path / "tube.fcs")).equals(row_keys(events))


def cells(container=sp.csr_matrix):
    counts = np.random.default_rng(0).poisson(0.3, (600, len(GENES)))
    obs = pd.DataFrame(
        {"donor": pd.Categorical(["a", "b"] * 300)}, pd.Index([f"AC{j}-1" for j in range(600)], dtype=object)
    )
    obs["donor"] = obs["donor"].cat.rename_categories(pd.Index(["a", "b"], dtype=object))
    var = pd.DataFrame(index=pd.Index(GENES, dtype=object))
    return pytest.importorskip("anndata").AnnData(container(counts), obs, var)


@pytest.mark.parametrize("container", [sp.csr_matrix, sp.csc_matrix, np.array])
def test_anndata_gives_the_same_rows_from_a_file_and_from_memory(container, tmp_path, monkeypatch):
    monkeypatch.setattr(h5ad, "CHUNK_ENTRIES", 1)
    data = cells(container)
    data.write_h5ad(tmp_path / "cells.h5ad")
    expected = sparse_frame(data.X, GENES).with_columns(
        cell_id=pl.Series(list(data.obs_names)), donor=pl.Series(["a", "b"] * 300)
    )
    for frame in (read_table(tmp_path / "cells.h5ad"), as_frame(data)):
        assert is_sparse(frame["counts"].dtype)
        assert frame["counts"].n_chunks() == 1
        assert row_keys(frame).equals(row_keys(expected))


def test_principal_components_are_used_if_they_are_there_and_that_is_said(tmp_path):
    data = cells()
    data.obsm["X_pca"] = np.random.default_rng(0).normal(size=(600, 4)).astype(np.float32)
    data.layers["raw"] = data.X * 2
    path = tmp_path / "cells.h5ad"
    data.write_h5ad(path)
    frame, notes = load_table(path)
    assert notes == ['using X_pca in place of X; table="X" uses the genes']
    assert frame.columns == ["cell_id", "X_pca", "donor"]
    with pytest.warns(UserWarning, match="using X_pca"):
        discovery = Discovery(data)
    assert discovery.pool.encoder.id_column_ == "cell_id"
    assert discovery.ask(3).tolist() == Discovery(frame).ask(3).tolist()
    assert read_table(path, table="X")["counts"].equals(sparse_frame(data.X, GENES)["counts"])
    assert read_table(path, table="raw")["counts"].equals(sparse_frame(data.X * 2, GENES)["counts"])


@pytest.mark.parametrize("layout", ["fits", "ascii.ecsv", "votable", "fcs", "h5ad"])
def test_a_file_that_is_cut_short_is_refused(layout, tmp_path):
    path = tmp_path / f"cut.{layout}"
    if layout == "fcs":
        write_fcs(path, np.ones((500, 2)))
    elif layout == "h5ad":
        cells().write_h5ad(path)
    else:
        astropy_table(stars()).write(str(path), format=layout)
    content = path.read_bytes()
    path.write_bytes(content[: content.rfind(b"J0200") + 3 if b"J0200" in content else len(content) // 2])
    with pytest.raises(InputError, match="cannot read"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "module", "extra"),
    [
        (b"SIMPLE  =  T", "astropy.io.fits", "science"),
        (b"# %ECSV 1.0\n", "astropy.io.ascii", "science"),
        (b"|a|\n 1\n", "astropy.io.ascii", "science"),
        (b"<?xml version='1.0'?>\n<VOTABLE>", "astropy.io.votable", "science"),
        (b"FCS3.1    ", "flowio", "science"),
        (b"\x89HDF anndata", "anndata.io", "science"),
        (b"12345678DUCK\x40\0\0\0", "duckdb", "sql"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(content, module, extra, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'^[^\n]*pip install "\.\[{extra}\]"$'):
        read_table(saved(content))
