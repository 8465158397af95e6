import json

import numpy as np
import polars as pl
import pytest
from generated_logs import log
from live_tables import assert_same_scores, model_file, orders, streamed

from rarefind import RareDetector, load, score_file
from rarefind.service.served import ServedModel

CUTS = [1, 2, 3, 4, 6, 9, 50, 51]


def file_scores(model, path, **options):
    return pl.concat(scored for scored, _ in score_file(load(model), path, **options))


def served_scores(model, rows, history=None):
    served = ServedModel(model, list, history=history)
    requests = np.split(np.array(rows), CUTS)
    results = [result for request in requests for result in json.loads(served.score(request.tolist()))]
    return pl.DataFrame(results, infer_schema_length=None)


@pytest.mark.parametrize("kind", ["plain", "entities"])
def test_file_stream_and_service_give_the_same_scores(tmp_path, kind):
    model = model_file(kind, tmp_path)
    earlier = orders(600)[0] if kind == "entities" else None
    history = None
    if earlier is not None:
        history = tmp_path / "earlier.csv"
        earlier.write_csv(history)
    later, _ = orders(150, seed=1)
    later.write_csv(tmp_path / "later.csv")
    expected = file_scores(model, tmp_path / "later.csv", history=history)
    assert expected["alert"].any()
    assert_same_scores(expected, load(model).assess(later, history=earlier))
    assert_same_scores(streamed(kind, later.write_csv().encode(), CUTS, history=earlier), expected)
    assert_same_scores(streamed(kind, later.write_ndjson().encode(), CUTS, history=earlier), expected)
    assert_same_scores(served_scores(model, json.loads(later.write_json()), history), expected)


def test_file_stream_and_service_give_a_log_the_same_scores(tmp_path):
    model = model_file("log", tmp_path)
    entries = log(seed=1, sizes=[20, 10, 10, 10, 5, 5, 2, 2, 1])[0]["line"].to_list()
    entries[2] += "\n\tat gate.Main.run(Main.java:3)\n\tat gate.Main.main(Main.java:9)"
    text = "\n".join(entries).encode()
    (tmp_path / "later.log").write_bytes(text)
    expected = file_scores(model, tmp_path / "later.log")
    assert expected["alert"].any()
    assert_same_scores(streamed("log", text, CUTS), expected)
    assert_same_scores(served_scores(model, [{"line": entry} for entry in entries]), expected)


def test_a_file_in_any_order_gets_the_standings_of_its_times(tmp_path):
    model = model_file("entities", tmp_path)
    earlier, _ = orders(600)
    later, _ = orders(150, seed=1)
    later.reverse().write_parquet(tmp_path / "later.parquet")
    scores = file_scores(model, tmp_path / "later.parquet", history=earlier)
    assert_same_scores(scores.reverse(), load(model).assess(later, history=earlier))


def test_rows_out_of_order_are_scored_alike_in_any_pieces():
    text = orders(40, seed=1)[0].sample(fraction=1, shuffle=True, seed=0).write_ndjson().encode()
    earlier, _ = orders(600)
    assert_same_scores(
        streamed("entities", text, history=earlier), streamed("entities", text, range(40), history=earlier)
    )


def test_times_with_offsets_are_scored_as_in_a_file(tmp_path):
    later, _ = orders(60, seed=1)
    offsets = pl.Series(["Z", "+02:00", "", "-05:30"] * 15)
    later = later.with_columns(later["time"].dt.to_string("%Y-%m-%dT%H:%M:%S") + offsets)
    later.write_ndjson(tmp_path / "later.jsonl")
    expected = file_scores(model_file("plain", tmp_path), tmp_path / "later.jsonl")
    assert_same_scores(streamed("plain", later.write_ndjson().encode(), CUTS), expected)


def test_a_row_that_the_encoder_refuses_spares_the_others():
    vectors = np.random.default_rng(0).normal(size=(60, 3))
    detector = RareDetector().fit({"point": vectors.tolist()}, vectors[:, 0] > 1)
    points = [[2.0, 0.0, 0.0], [1.0, 2.0], None, [0, 0, 0], "[2, 0, 0]"]
    text = "\n".join(json.dumps({"point": point}) for point in points).encode()
    for cuts in ([], range(5)):
        scores = streamed(detector, text, cuts)
        assert scores["class"].to_list() == [True, None, False, False, True]
        assert "3 numbers" in scores["error"][1]


def test_rows_that_contradict_each_other_are_scored_and_warned_of():
    levels = [f"{level:.1f}" for level in np.random.default_rng(0).normal(50, 5, 100)] + ["ERR"] * 5
    with pytest.warns(UserWarning, match="ERR"):
        detector = RareDetector().fit({"level": levels}, np.arange(105) % 7 == 0)
    text = "\n".join(json.dumps({"level": level}) for level in ["2,5", "1,234", *levels[:24]]).encode()
    scores = streamed(detector, text)
    assert scores["error"].is_null().all()
    assert "decimal mark" in scores["warning"][-1]


def test_a_broken_column_marks_the_same_rows_in_any_pieces_until_it_is_mended():
    later, _ = orders(400, seed=1)
    in_cents = pl.when(pl.int_range(pl.len()) < 75).then(pl.col("amount") * 1000).otherwise("amount")
    text = later.with_columns(amount=in_cents).write_ndjson().encode()
    whole = streamed("plain", text)
    assert whole["warning"].is_not_null().arg_true().to_list() == list(range(25, 175))
    assert '"amount"' in whole["warning"][25]
    assert streamed("plain", text, range(0, 400, 7))["warning"].equals(whole["warning"])
