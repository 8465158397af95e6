import io
import os
import signal
import subprocess

import polars as pl
import pytest
from live_tables import assert_same_scores, model_file, orders
from workbench import COMMAND, run, saved

from rarefind import load
from rarefind.detection import streams
from rarefind.detection.file_training import fit_file
from rarefind.frames import sinks

LATER, _ = orders(120, seed=1)
READERS = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_file("plain", tmp_path_factory.mktemp("streamed"))


@pytest.mark.parametrize("ending", READERS)
@pytest.mark.parametrize("source", ["file", "stream"])
def test_each_format_has_the_scores_and_the_kept_columns(model, tmp_path, ending, source):
    later = LATER.with_columns(reason=pl.lit("=mine"))
    table = saved(later, tmp_path) if source == "file" else "-"
    output = tmp_path / f"scored.{ending}"
    keep = ["--keep", "Amount", "--keep", "reason", "--keep", "order_id"]
    for _ in range(2):  # its own output is safe to replace
        result = run("score", model, table, *keep, "-o", output, piped=later.write_csv().encode())
        assert result.code == 0, result.err
    scores = READERS[ending](output)
    assert scores.columns[:5] == ["row", "order_id", "amount", "reason (table)", "class"]
    assert scores["amount"].equals(later["amount"])
    assert scores["reason (table)"][0] == ("'=mine" if ending == "csv" else "=mine")
    assert_same_scores(scores, load(model).assess(LATER))
    assert "--force" in run("score", model, saved(later, tmp_path), "-o", output).err  # it would lose the amounts
    assert len(list(tmp_path.iterdir())) == 2


def test_errors_are_in_place_and_count_as_flagged(model):
    lines = LATER[:3].write_ndjson().splitlines()
    piped = "\n".join([lines[0], "{", *lines[1:]]).encode()
    result = run("score", model, "-", "--only-flagged", "--threshold", 0.999, "--format", "jsonl", piped=piped)
    assert result.code == 0
    assert pl.read_ndjson(result.out.encode()).filter(pl.col("error").is_not_null())["row"].to_list() == [2]
    assert "4 rows" in result.err
    assert "1 error" in result.err
    assert run("score", model, "-", piped=b'{"other": 1}\n').code == 1


def test_a_kept_field_that_no_row_has_is_named(model):
    result = run("score", model, "-", "--keep", "amont", piped=LATER[:2].write_ndjson().encode())
    assert 'no row had a cell in column "amont"' in result.err


def test_an_empty_stream_gives_a_header(model):
    assert run("score", model, "-", piped=b"").sheet.columns[-2:] == ["warning", "error"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--keep", "amont"], 'did you mean "amount"'),
        (["--history", "x.csv"], "--entity"),
        (["--sheet", "a"], "--sheet"),
    ],
)
def test_a_refused_stream_leaves_the_output_alone(model, tmp_path, options, words):
    output = tmp_path / "scored.csv"
    output.write_text("last month")
    result = run("score", model, "-", *options, "-o", output, "--force", piped=LATER.write_csv().encode())
    assert (result.code, output.read_text()) == (1, "last month")
    assert words in result.err


def test_a_broken_column_is_scored_with_a_warning_and_fails_the_run(model):
    piped = LATER[:22].with_columns(amount=0).write_ndjson().encode()
    result = run("score", model, "-", piped=piped)
    assert (result.code, result.out.count("\n")) == (1, 23)
    assert 'column "amount" is 0 in every row' in result.err
    assert run("score", model, "-", "--allow-broken", piped=piped).code == 0


def test_a_file_with_entities_trains_and_scores_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 4000)
    earlier, classes = orders(600)
    table = saved(earlier.with_columns(kind=classes), tmp_path)
    detector = load(model_file("entities", tmp_path))
    expected = detector.assess(LATER, history=earlier)
    fit_file(detector, table, "kind")
    detector.save(tmp_path / "m")
    later = saved(LATER, tmp_path, "later.csv")
    result = run("score", tmp_path / "m", later, "--history", table)
    assert (result.sheet["class"] == expected["class"]).mean() > 0.97
    assert "--history" not in result.err
    assert "--history" in run("score", tmp_path / "m", later).err


def test_parquet_takes_pieces_whose_types_differ(monkeypatch):
    monkeypatch.setattr(sinks, "SPOOLED_ROWS", 2)
    file = io.BytesIO()
    sink = sinks.ParquetSink(file)
    for amount, note, flag in [(1, None, None), (None, 7, None), (2.5, "x", True), (3, 1.0, None), (4, None, None)]:
        sink.write(pl.DataFrame({"amount": [amount], "note": [note], "flag": [flag]}))
    sink.finish()
    sink.close()
    assert pl.read_parquet(file.getvalue()).to_dict(as_series=False) == {
        "amount": [1, None, 2.5, 3, 4],
        "note": [None, "7", "x", "1", None],
        "flag": [None, None, True, None, None],
    }


def process(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, "score", *arguments], bufsize=0, **pipes)


def test_an_open_stream_is_answered_and_a_closed_pipe_ends_it_quietly(model):
    first, second = LATER[:2].write_ndjson().encode().splitlines(keepends=True)
    with process(model, "-", "--format", "jsonl") as scoring:
        scoring.stdin.write(first)
        assert scoring.stdout.readline().startswith(b'{"row":1,')
        scoring.stdout.close()
        scoring.stdin.write(second)
        assert scoring.wait(60) == 0
        assert [line for line in scoring.stderr if not line.startswith(b"Compiling")] == []


@pytest.mark.skipif(os.name != "posix", reason="sending Ctrl-C to one process needs POSIX")
def test_ctrl_c_leaves_a_readable_parquet_file(model, tmp_path):
    with process(model, "-", "-o", tmp_path / "scored.parquet") as scoring:
        scoring.stdin.write(LATER[:25].with_columns(amount=0).write_ndjson().encode() + b'{"half')
        next(line for line in scoring.stderr if line.startswith(b"note:"))  # it follows the 25th row
        scoring.send_signal(signal.SIGINT)
        assert scoring.wait(60) == 130
        assert b"Traceback" not in scoring.stderr.read()
    assert len(pl.read_parquet(tmp_path / "scored.parquet")) == 25
    assert len(list(tmp_path.iterdir())) == 1
