import datetime as dt
import pickle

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
    assert "--decimal" in run("score", model, tmp_path / "german.csv").err  # the model learned points
    assert run("score", model, tmp_path / "german.csv", "--decimal", ",").sheet.equals(expected)


@pytest.mark.parametrize("source", ["target", "project"])
def test_a_model_remembers_its_tables_decimal_mark(new, tmp_path, source):
    table = tmp_path / "german.csv"
    new[:300].write_csv(table, separator=";", decimal_comma=True)
    options = ["--target", "state"]
    if source == "project":
        options = ["--ignore", "state"]
        sheet = new[:150].select(label="state").with_row_index("row", 1)
        assert run("tell", table, "--from", saved(sheet, tmp_path, "labels.csv")).code == 0
    assert run("train", table, *options, "-o", tmp_path / "m").code == 0
    (tmp_path / "one.csv").write_text("heat;shake;site;day\n60,125;3,125;North;2024-03-01\n")
    row = {"heat": [60.125], "shake": [3.125], "site": ["North"], "day": [dt.date(2024, 3, 1)]}
    novelty = run("score", tmp_path / "m", tmp_path / "one.csv").sheet["novelty"].cast(float)
    np.testing.assert_allclose(novelty, load(tmp_path / "m").novelty(row), atol=1e-6)


def test_a_changed_scale_is_named_once(model, new, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 30_000)
    result = run("score", model, saved(new.with_columns(pl.col("shake") * 1000), tmp_path), "--allow-broken")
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
    result = run("score", tmp_path / "m", table, "-o", output, "--force")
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
    spellings = np.array(["worn", "Worn ", "WORN."])[np.arange(len(new)) % 3]
    labels = np.where(new["state"] == "worn", spellings, "fine").astype(object)
    labels[400:] = np.array([None, " "], object)[np.arange(len(new) - 400) % 2]
    table = saved(new.with_columns(state=pl.Series(labels.tolist())), tmp_path)
    result = run("train", table, "--target", "State", "--normal", "FINE", "-o", tmp_path / "m")
    assert result.code == 0, result.err
    quality = load(tmp_path / "m").quality_
    assert (len(quality.classes), sum(found.n_labels for found in quality.classes), quality.n_rows) == (2, 400, 2500)


def classes_trained(table, folder, *options):
    result = run("train", saved(table, folder), "--target", "state", "-o", folder / "m", *options)
    assert result.code == 0, result.err
    return {found.label: (found.normal, found.n_labels) for found in load(folder / "m").quality_.classes}


def test_two_spellings_of_a_number_or_a_word_are_one_class(new, tmp_path):
    names = pl.Series(["01", "1", "1.0", "Straße", "STRASSE"] * 40)
    table = new[:200].with_columns(state=names)
    assert classes_trained(table, tmp_path, "--normal", "1") == {"01": (True, 120), "Straße": (False, 80)}


def test_na_is_no_label_only_where_it_stands_in_for_empty_cells(new, tmp_path):
    from_r = new[:300].with_columns(state=pl.Series(["worn"] * 20 + ["NA"] * 280))
    assert classes_trained(from_r, tmp_path) == {"normal": (True, 0), "worn": (False, 20)}
    assert classes_trained(from_r, tmp_path, "--normal", "na") == {"NA": (True, 280), "worn": (False, 20)}
    sodium = new[:300].with_columns(state=pl.Series(["ok"] * 100 + ["NA"] * 20 + [None] * 180))
    assert classes_trained(sodium, tmp_path) == {"NA": (False, 20), "ok": (True, 100)}


@pytest.mark.parametrize("source", ["target", "project"])
@pytest.mark.parametrize("normal", [None, "legitimate"])
def test_labels_of_two_rare_kinds_alone_alert_on_both(tmp_path, source, normal):
    def payments(seed):
        values = np.random.default_rng(seed).normal(size=(1000, 3))
        values[:20] = 0.5 * values[:20] + [4, 4, 0]
        values[20:40] = 0.5 * values[20:40] + [0, -4, 4]
        return pl.DataFrame(values.round(4), ["amount", "age", "distance"])

    labels = pl.Series("label", (["skimming"] * 10 + [None] * 10 + ["takeover"] * 10 + [None] * 970))
    options = ["--normal", normal] if normal else []
    if source == "target":
        table = saved(payments(0).with_columns(labels), tmp_path)
        options += ["--target", "label"]
    else:
        table = saved(payments(0), tmp_path)
        sheet = labels.to_frame().with_row_index("row", 1).drop_nulls()
        assert run("tell", table, "--from", saved(sheet, tmp_path, "labels.csv")).code == 0
    result = run("train", table, "-o", tmp_path / "m", *options)
    assert result.code == 0, result.err
    assert "(precision)" not in result.out
    predicted = load(tmp_path / "m").predict(payments(1))
    assert np.mean(predicted[:20] == "skimming") >= 0.8
    assert np.mean(predicted[20:40] == "takeover") >= 0.8
    assert np.mean(predicted[40:] == (normal or "normal")) > 0.99


@pytest.mark.parametrize("cell", [None, 0.0])
def test_a_broken_column_stops_the_run_and_leaves_no_file(model, new, tmp_path, cell, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 30_000)
    is_early = pl.int_range(pl.len()) < 1200
    table = saved(new.with_columns(heat=pl.when(is_early).then("heat").otherwise(cell)), tmp_path)
    result = run("score", model, table, "-o", tmp_path / "out.csv")
    assert result.code == 1
    assert all(words in " ".join(result.err.split()) for words in ('column "heat"', "--allow-broken", "at row"))
    assert list(tmp_path.iterdir()) == [table]
    result = run("score", model, table, "--allow-broken")
    assert (result.code, len(result.sheet)) == (0, len(new))
    assert 'column "heat"' in result.err


def test_outputs_replace_only_their_own_kind_unless_forced(model, new, tmp_path):
    table = saved(new[:300], tmp_path)
    commands = {"scores.csv": ["score", model, table], "m": ["train", table, "--target", "state"]}
    for name, command in commands.items():
        output = tmp_path / name
        output.write_text("a,b\n1,2\n")
        assert "--force" in run(*command, "-o", output).err
        assert output.read_text() == "a,b\n1,2\n"
        assert run(*command, "-o", output, "--force").code == 0
        assert run(*command, "-o", output).code == 0


def test_a_row_that_looks_like_a_total_is_scored(model, new, tmp_path):
    table = new[:50].with_columns(pl.col("unit_id").replace(new["unit_id"][20], "Total Subsea Ltd"))
    assert run("score", model, saved(table, tmp_path)).sheet["unit_id"].equals(table["unit_id"])


def test_json_lines_that_lack_an_optional_field_have_gaps_there(new, tmp_path):
    table = new[:600].with_columns(retries=pl.when(pl.col("heat") > 61).then(pl.col("shake").round(1)))
    assert run("train", saved(table, tmp_path), "--target", "state", "-o", tmp_path / "m").code == 0
    later = table.filter(pl.col("retries").is_null())
    later.drop("retries").write_ndjson(tmp_path / "later.jsonl")
    scores = run("score", tmp_path / "m", tmp_path / "later.jsonl").sheet["alert_score"].cast(float)
    np.testing.assert_allclose(scores, load(tmp_path / "m").alert_score(later), atol=1e-6)


def test_workers_are_sent_no_query_plans(model, new, tmp_path):
    new.write_parquet(tmp_path / "rows.parquet")
    pieces = streams._pieces(load(model).model_, tmp_path)
    assert pieces
    assert b"polars" not in pickle.dumps(pieces)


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
    folder = tmp_path / "rows"
    for number, (start, length) in enumerate([(0, 2200), (2200, 0), (2200, 300)]):
        (folder / f"part={number}").mkdir(parents=True)
        new.slice(start, length).write_parquet(folder / f"part={number}" / "rows.parquet")
    assert run("score", model, folder).sheet.equals(scored)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster, set_as_default=False):
        monkeypatch.setattr(forest, "LONG_WORK", 0)
        table = saved(new[:500], tmp_path)
        for name, where in {"here": [], "there": ["--scheduler", cluster.scheduler_address]}.items():
            assert run("train", table, "--target", "state", "-o", tmp_path / name, *where).code == 0
        assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
        monkeypatch.setattr(streams, "assess", None)  # the client must score nothing itself
        assert run("score", model, folder, "--scheduler", cluster.scheduler_address).sheet.equals(scored)
