"""A kind that is added as docs/architecture.md says works everywhere."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rarefind
from rarefind.encoding.encoder import Encoder
from rarefind.encoding.kinds import KINDS
from rarefind.encoding.kinds.protocol import Column, Part, block_parts
from rarefind.encoding.views import robust_view
from rarefind.frames.text import as_text
from rarefind.report.contrasts import contrasts
from rarefind.report.histograms import Histograms
from rarefind.report.table_map import TableMap


@dataclass
class Address(Column):
    roles = ("address",)

    @classmethod
    def recognize(cls, candidate):
        if candidate.is_text and as_text(candidate.written).str.contains(r"^\d+(\.\d+){3}$").all():
            return cls(candidate.name, "address", "IP addresses")
        return None

    def parts(self):
        return [Part("octet", str(j)) for j in range(4)]

    def read(self, cells):
        octets = as_text(cells).str.split(".")
        return [octets.list.get(j, null_on_oob=True).cast(pl.Float64, strict=False) for j in range(4)]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    hosts = [f"{203 if row >= 995 else 10}.0.{rng.integers(256)}.{rng.integers(256)}" for row in range(1_000)]
    KINDS.insert(0, Address)
    yield pl.DataFrame({"source": hosts, "size": rng.normal(size=1_000)})
    KINDS.remove(Address)


def test_it_is_explained_and_reported(table):
    discovery = rarefind.Discovery(table, labels={0: "inside", 998: "outside", 999: "outside"})
    pool = discovery.pool
    assert f"source is {table['source'][997]}" in discovery.explain(997).reason
    contrast = contrasts(pool, TableMap(pool), discovery.labels)["outside"][0]
    assert contrast.column == "source"
    assert (contrast.in_class, contrast.elsewhere) == ("octet 0 is typically 203", "octet 0 is typically 10")
    assert Histograms(table, pool.encoder.columns_)["source"] is None


@pytest.mark.filterwarnings("ignore:column .* alone tells")
def test_it_is_learned_and_stored(table, tmp_path):
    detector = rarefind.RareDetector().fit(table, np.arange(1_000) >= 995)
    detector.save(tmp_path / "model")
    loaded = rarefind.load(tmp_path / "model")
    assert_array_equal(loaded.alert_score(table), detector.alert_score(table))
    assert loaded.assess({"source": ["203.0.9.9"], "size": [0.0]})["reason"][0].startswith("source is 203.0.9.9")


def test_a_block_keeps_its_geometry_and_takes_its_weight(table, monkeypatch):
    monkeypatch.setattr(Address, "parts", lambda self: block_parts("octet", 4, weight=0.01))
    encoder = Encoder(ignore="size").fit(table)
    view = robust_view(encoder.transform({"source": ["10.0.0.0", "10.0.30.40"]}), encoder.is_indicator_)
    assert_allclose(np.linalg.norm(view[0] - view[1]), 0.5, rtol=1e-6)


def test_a_reading_may_be_truth_values_with_gaps(table, monkeypatch):
    monkeypatch.setattr(Address, "parts", lambda self: [Part("outside")])
    monkeypatch.setattr(Address, "read", lambda self, cells: [cells.str.starts_with("203.")])
    table = table.select(pl.when(pl.int_range(1_000) > 0).then("source"))
    encoder = Encoder().fit(table)
    matrix = encoder.transform(table)[:, np.argsort([feature.kind for feature in encoder.features_])]
    assert_array_equal(matrix[[0, 1, 999]], [[1, 0], [0, 0], [0, 1]])
