import datetime as dt

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from workbench import labelled_project, run, saved, sensors

from rarefind import load
from rarefind.detection import sample, streams
from rarefind.detection.members import forest


def machines(n_rows, seed):
    """Worn machines are both warm and shaky, so that no one column gives them away."""
    rng = np.random.default_rng(seed)
    heat, shake = rng.normal(size=(2, n_rows))
    return pl.DataFrame(
        {
            "unit_id": [f"{serial:020d}" for serial in rng.choice(10**9, n_rows, replace=False)],
            "heat": (60 + 2 * heat).round(3),
            "shake": (3 + 0.3 * shake).round(3),
            "site": rng.choice(["North", "South", "East"], n_rows),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(days)) for days in rng.integers(0, 300, n_rows)],
            "state": np.where(heat + shake > 2.4, "worn", "fine"),
        }
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    result = run("train", saved(machines(1500, 0), folder), "--target", "state", "-o", folder / "m.model")
    assert result.code == 0, result.err
    assert all(words in result.out for words in ("worn", "of interest", "precision", "rest on 1,500 labelled rows"))
    assert "holds real data" in result.err
    assert "--normal CLASS" in result.err
    return folder / "m.model"


@pytest.fixture(scope="module")
def new():
    return machines(2500, 1)


@pytest.fixture(scope="module")
def scored(model, new, tmp_path_factory):
    return run("score", model, saved(new, tmp_path_factory.mktemp("new"))).sheet


def test_scores_keep_ids_and_give_classes_and_reasons(scored, new):
    assert ",".join(scored.columns) == "row,unit_id,class,probability,alert,alert_score,unknown,novelty,reason"
    assert scored["unit_id"].equals(new["unit_id"])
    assert scored["row"].cast(int).to_list() == list(range(1, 2501))
    assert (scored["class"] == new["state"]).mean() > 0.99
    assert scored.filter(alert="true")["reason"].str.contains(r"^(heat|shake) is [\d.]+ \(usually").all()


def test_columns_match_in_any_order_and_spelling(model, new, scored, tmp_path):
    retyped = new.select(reversed(new.columns)).with_columns(pl.col("site").str.to_uppercase() + " ", extra=1)
    sheet = run("score", model, saved(retyped.rename({"heat": "Heat "}), tmp_path)).sheet
    assert sheet.drop("reason").equals(scored.drop("reason"))


def test_date_order_and_decimal_mark_are_decided_once(model, new, tmp_path, monkeypatch):
    """The first batches fit either order, and their numbers such as 60,125 fit either mark."""
    table = new.sort(pl.col("day").dt.day() > 12, maintain_order=True)
    expected = run("score", model, saved(table, tmp_path)).sheet
    early = pl.int_range(pl.len()) < 600
    written = table.with_columns(
        pl.col("day").dt.to_string("%d/%m/%Y"),
        *(
            pl.col(name).map_elements("{:.3f}".format, pl.String).str.replace(".", ",", literal=True)
            + pl.when(early).then(pl.lit("")).otherwise(pl.lit("0"))
            for name in ("heat", "shake")
        ),
    )
    written.write_csv(tmp_path / "german.csv", separator=";")
    monkeypatch.setattr(streams, "BATCH_BYTES", 8000)
    assert run("score", model, tmp_path / "german.csv").sheet.equals(expected)


def test_a_changed_scale_is_named_once(model, new, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 30_000)
    result = run("score", model, saved(new.with_columns(pl.col("shake") * 1000), tmp_path))
    assert result.err.count('column "shake" is now typically') == 1
    assert '"heat"' not in result.err


def test_alert_rate_and_only_flagged(model, new, tmp_path):
    sheet = run("score", model, saved(new, tmp_path), "--alert-rate", 0.2, "--only-flagged").sheet
    assert 0.16 < (sheet["alert"] == "true").sum() / len(new) < 0.24
    assert sheet["reason"].is_not_null().all()


def test_a_file_with_no_rows_gives_a_header(model, new, tmp_path):
    assert run("score", model, saved(new[:0], tmp_path)).out.startswith("row,unit_id,class")


@pytest.mark.parametrize("fault", ["missing column", "ragged last line", "damaged model"])
def test_a_failed_run_leaves_the_output_untouched(model, new, tmp_path, fault, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 8000)
    table, output = saved(new.drop("heat") if fault == "missing column" else new, tmp_path), tmp_path / "out.csv"
    if fault == "ragged last line":
        table.write_text(table.read_text() + "1,2,3,4,5,6,7,8\n")
    (tmp_path / "m").write_bytes(model.read_bytes()[: -1 if fault == "damaged model" else None])
    output.write_text("last month")
    result = run("score", tmp_path / "m", table, "-o", output)
    assert (result.code, output.read_text()) == (1, "last month")
    assert {"missing column": 'no column "heat"', "ragged last line": "2,502", "damaged model": "cut"}[
        fault
    ] in result.err
    assert len(list(tmp_path.iterdir())) == 3


def test_inputs_are_never_written_over(model, new, tmp_path):
    table = saved(new, tmp_path)
    assert "is the model" in run("score", model, table, "-o", model).err
    assert "is the table" in run("score", model, table, "-o", table).err
    assert "is the table" in run("train", table, "--target", "state", "-o", table).err


def test_empty_targets_are_the_pool_and_spellings_merge(new, tmp_path):
    spellings = np.array(["worn", "Worn ", "WORN"])[np.arange(len(new)) % 3]
    labels = np.where(new["state"] == "worn", spellings, "fine").astype(object)
    labels[400:] = np.array([None, " ", "NA"], object)[np.arange(len(new) - 400) % 3]
    table = saved(new.with_columns(state=pl.Series(labels.tolist())), tmp_path)
    result = run("train", table, "--target", "State", "--normal", "FINE", "-o", tmp_path / "m")
    assert result.code == 0, result.err
    quality = load(tmp_path / "m").quality_
    assert (len(quality.classes), sum(found.n_labels for found in quality.classes), quality.n_rows) == (2, 400, 2500)


def test_training_samples_a_stream_alike_in_any_batches(new, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 500)
    table = saved(new.with_columns(tick=5 * pl.int_range(pl.len())), tmp_path)
    for size in (5000, 10**7):
        monkeypatch.setattr(streams, "BATCH_BYTES", size)
        assert run("train", table, "--target", "state", "-o", tmp_path / str(size)).code == 0
    assert (tmp_path / "5000").read_bytes() == (tmp_path / "10000000").read_bytes()
    detector = load(tmp_path / "5000")
    assert detector.columns_[-1].role == "counter"
    assert [found.n_labels for found in detector.quality_.classes] == [
        (new["state"] == s).sum() for s in ("fine", "worn")
    ]


def test_an_earlier_score_fed_back_is_named(new, scored, tmp_path):
    table = saved(new.with_columns(risk=scored["alert_score"], verdict=new["state"]), tmp_path)
    assert 'warning: column "verdict" alone tells' in run("train", table, "--target", "state", "-o", tmp_path / "m").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--target"),
        (["--target", "stat"], 'did you mean "state"'),
        (["--target", "heat"], "more than 1,000 classes"),
        (["--target", "blank"], "holds no label"),
        (["--target", "state", "--normal", "good"], "the classes are 'fine', 'worn'"),
        (["--target", "state", "--alert-rate", "5"], "between 0 and 1"),
    ],
)
def test_train_names_bad_input(new, tmp_path, options, message):
    result = run("train", saved(new.with_columns(blank=None), tmp_path), *options, "-o", tmp_path / "m")
    assert (result.code, (tmp_path / "m").exists()) == (1, False)
    assert message in result.err


def test_train_takes_a_projects_labels(tmp_path):
    table = saved(sensors(), tmp_path)
    labelled_project(table)
    assert run("train", table, "-o", tmp_path / "m").code == 0
    classes = run("score", tmp_path / "m", saved(sensors(seed=1), tmp_path, "new.csv")).sheet["class"]
    assert classes.gather([1, 80, 157]).to_list() == ["fine", "hot", "loose"]


def test_cells_that_look_like_formulas_stay_text(model, new, tmp_path):
    table = saved(new.with_columns(unit_id="=cmd|" + pl.col("unit_id")), tmp_path)
    assert run("score", model, table).sheet["unit_id"].str.starts_with("'=").all()


def test_training_and_a_parquet_folder_give_the_same_on_threads_and_on_a_cluster(
    model, new, scored, tmp_path, monkeypatch
):
    monkeypatch.setattr(streams, "PIECE_CELLS", 1)
    for number, (start, length) in enumerate([(0, 2200), (2200, 0), (2200, 300)]):
        (tmp_path / f"part={number}").mkdir()
        new.slice(start, length).write_parquet(tmp_path / f"part={number}" / "rows.parquet")
    assert run("score", model, tmp_path).sheet.equals(scored)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster, set_as_default=False):
        monkeypatch.setattr(forest, "LONG_WORK", 0)
        table = saved(new[:500], tmp_path)
        for name, where in {"here": [], "there": ["--scheduler", cluster.scheduler_address]}.items():
            assert run("train", table, "--target", "state", "-o", tmp_path / name, *where).code == 0
        assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
        monkeypatch.setattr(streams, "_scored", None)  # the client must score nothing itself
        assert run("score", model, tmp_path, "--scheduler", cluster.scheduler_address).sheet.equals(scored)
