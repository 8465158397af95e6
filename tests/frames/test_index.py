"""A named pandas index names the rows, and changes nothing else."""

import numpy as np
import pandas as pd
import pytest

from rarefind import Discovery, RareDetector
from rarefind.frames.convert import with_index

PLAIN = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
LABELS = np.where(PLAIN["a"] > 1, "high", "usual")
NAMED = PLAIN.set_axis(pd.Index([f"AAC{j}" for j in range(60)], name="barcode"))


@pytest.mark.parametrize(
    "index", [NAMED.index, pd.date_range("2024", periods=60, freq="7h", name="at"), pd.Index([1, 2] * 30, name="lot")]
)
def test_discovery_takes_it_for_the_id_and_asks_the_same_questions(index):
    discovery = Discovery(PLAIN.set_axis(index))
    assert discovery.pool.encoder.id_column_ == index.name
    assert discovery.ask(5).tolist() == Discovery(PLAIN).ask(5).tolist()


def test_it_moves_no_column_and_gives_way_to_one():
    assert with_index(NAMED, "barcode")[0].columns == ["a", "b", "barcode"]
    for data, id in ((NAMED, "a"), (NAMED, 0), (PLAIN, None), (PLAIN.rename_axis("A"), None)):
        frame, found = with_index(data, id)
        assert (frame.columns, found) == (["a", "b"], id)


def test_a_detector_returns_it_with_the_scores_and_counts_no_feature_for_it():
    detector = RareDetector().fit(NAMED, LABELS)
    assert detector.feature_names_in_.tolist() == ["a", "b"]
    assessed = detector.assess(NAMED)
    assert assessed[:, 0].to_list() == NAMED.index.tolist()
    assert assessed.drop("barcode").equals(detector.assess(PLAIN.to_numpy()))
