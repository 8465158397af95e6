"""In real databases, the SQL is true for exactly the rows that Python selects."""

import datetime as dt
from contextlib import closing
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import rarefind
from rarefind.detection.rules.conditions import RuleCondition
from rarefind.detection.rules.files import rules_for_file
from rarefind.detection.rules.operands import STEPS, NumberOf, TextOf, TimeOf
from rarefind.detection.rules.ruleset import select_rows
from rarefind.detection.rules.sql import DIALECTS, rules_as_sql
from rarefind.errors import InputError

sqlglot = pytest.importorskip("sqlglot")

PIECES = [*"aAiIkKİı\u212aéÉßẞΣσςжЖǅ中😀 \t\n\xa0'\"`\\%_*?[]$:;.,-(){}01"]
PIECES += ["--", "/*", "${env:home}", "N/A", "null", "ß'--"]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
names = st.sampled_from(["select", "false", "x", "y", "utc", "1st", "a.b", "'); DROP TABLE t; --"]) | texts.filter(bool)
FLOATS = [0.0, -0.0, 0.1, 0.7, 1.0, 2.5, -3.0, 1e-7, 1e18, 1e30, float("inf"), -float("inf"), float("nan")]
WHOLE = [0, 1, -3, 7, 10**18 - 1, 10**18, 2**63 - 1]
WRITTEN = [
    "",
    " ",
    "N/A",
    "nan",
    "NaN",
    "1",
    " 1 ",
    "\t2.5\n",
    "+.1",
    "7.",
    "007",
    "1E18",
    "-3e0",
    "1_0",
    "0x10",
    "1,5",
]
WRITTEN += ["1d", "2.5 kg", "inf", "-Infinity", "+inf", "e5", ".", "-", "\xa01", "１", "999999999999999999"]
ZONES = ["UTC", "Europe/Paris", "America/St_Johns", "Australia/Sydney", "Asia/Kolkata", "Etc/GMT+5"]
# Around midnight, the changes of the clocks in Paris and Sydney, and anywhere.
NEAR = [dt.datetime(2026, 3, 29, 1), dt.datetime(2026, 10, 25, 1), dt.datetime(2025, 4, 5, 16), dt.datetime(2028, 3, 1)]
moments = st.datetimes(dt.datetime(2001, 1, 1), dt.datetime(2036, 1, 1)) | st.builds(
    lambda near, steps: near + dt.timedelta(microseconds=steps), st.sampled_from(NEAR), st.sampled_from([-1, 0, 1])
)


def cells_of(values):
    return st.lists(values | st.none(), min_size=8, max_size=12)


@st.composite
def number_cases(draw, name):
    stored, dtype, values = draw(
        st.sampled_from(
            [
                ("integer", pl.Int64, WHOLE),
                ("float", pl.Int64, WHOLE),
                ("float", pl.Float64, FLOATS),
                ("float", pl.Float32, FLOATS),
                ("anything", pl.String, WRITTEN),
                ("anything", pl.Float64, FLOATS),
                ("anything", pl.Int64, WHOLE),
            ]
        )
    )
    test = draw(st.sampled_from(["<", ">=", "in", "gap"]))
    arguments = {"gap": (), "in": (0.0, 7.0)}.get(test, (draw(st.sampled_from([0, 0.1, 1, 2.5, -3, 1e-7, 1e18])),))
    if dtype == pl.Float32 and arguments == (1e18,):  # its nearest float32 lies below it, so no rule would have it
        arguments = (1.0,)
    condition = RuleCondition(NumberOf(name, stored), test, arguments, draw(st.booleans()))
    return condition, pl.Series(name, [*values, None], dtype)


@st.composite
def text_cases(draw, name):
    if draw(st.booleans()):
        word = draw(st.sampled_from(["a", "ki", "é", "σ", "ς", "жi", "ß", "中", "01"]))
        condition = RuleCondition(TextOf(name, "anything"), "word", (word,), draw(st.booleans()))
        cells = [f"{draw(texts)}{spelling}{draw(texts)}" for spelling in (word, word.upper()) * 4]
        return condition, pl.Series(name, [*cells, None], pl.String)
    operand = TextOf(name, draw(st.sampled_from(["ascii", "anything"])))
    cells = draw(cells_of(texts.filter(str.isascii) if operand.stored == "ascii" else texts))
    members = operand.read(pl.Series(cells[:3], dtype=pl.String)).to_list()
    cells += [spelled for member in members for spelled in (f" {member.upper()} ", f"{member.title()}\t")]
    return RuleCondition(operand, "in", tuple(members), draw(st.booleans())), pl.Series(name, cells, pl.String)


@st.composite
def time_cases(draw, name):
    cycle = draw(st.sampled_from(["hour", "weekday"]))
    zone = draw(st.sampled_from(ZONES))
    times = pl.Series(name, draw(cells_of(moments)), pl.Datetime("us"))
    zoned = times.dt.replace_time_zone("UTC").dt.convert_time_zone(draw(st.sampled_from(ZONES)))
    gaps = pl.Series(["", "N/A", "never"])
    pattern = draw(st.sampled_from(["%F %T%.f", "%FT%T", "%F %R"]))
    offset = draw(st.sampled_from(["%z", "%:z"]))
    operand, cells = draw(
        st.sampled_from(
            [
                (TimeOf(name, "timestamp", cycle), times),
                (TimeOf(name, "timestamp", "weekday"), times.dt.date()),
                (TimeOf(name, "text", cycle), times.dt.to_string(pattern).append(gaps)),
                (TimeOf(name, "text", cycle), times),
                (TimeOf(name, "timestamp", cycle, zone), zoned),
                (TimeOf(name, "text", cycle, zone), zoned.dt.to_string(f"%F %T{offset}").append(gaps)),
                (TimeOf(name, "text", cycle, zone), times.dt.to_string("%FT%T%.fZ")),
                (TimeOf(name, "text", cycle, zone), times.dt.to_string("%F %T+02")),
                (TimeOf(name, "clock", "hour"), times.dt.time()),
                (TimeOf(name, "clock", "hour"), times.dt.to_string("%R").append(gaps)),
                (TimeOf(name, "count", cycle, "UTC", NumberOf(name, "integer"), 10**9), times.dt.epoch("ns")),
                (
                    TimeOf(name, "count", cycle, "UTC", NumberOf(name, "float")),
                    (times.dt.epoch() / 1e6).fill_null(np.nan),
                ),
            ]
        )
    )
    steps = tuple(range(draw(st.integers(0, 1)), STEPS[operand.cycle], 2))  # so that being one off always shows
    return RuleCondition(operand, "in", steps), cells


cases = names.flatmap(lambda name: number_cases(name) | text_cases(name) | time_cases(name))


@given(case=cases)
@example(case=(RuleCondition(TextOf("on", "ascii"), "in", ("true", "1")), pl.Series("on", [True, False, None])))
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
def test_a_condition_selects_pythons_rows(database, case):
    condition, cells = case
    frame = cells.to_frame()
    truths = database.truths(rules_as_sql([(condition,)], database.dialect), frame)
    assert truths == select_rows([(condition,)], frame).tolist()


@given(case=cases, dialect=st.sampled_from(["spark", "bigquery", "snowflake"]))
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
def test_names_and_values_read_back_whole_in_the_other_dialects(case, dialect):
    condition, _ = case
    tree = sqlglot.parse_one(rules_as_sql([(condition,)], dialect), read=dialect)
    assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {condition.operand.column}
    if isinstance(condition.operand, TextOf) and condition.test == "in":
        assert [member.this for member in tree.find(sqlglot.exp.In).expressions] == list(condition.values)


def test_hours_are_those_of_the_zone_in_summer_and_winter():
    instants = pl.Series([dt.datetime(2026, month, 5, 23, 30, tzinfo=dt.UTC) for month in (1, 7)])
    local = [instant.astimezone(ZoneInfo("Europe/Paris")) for instant in instants]
    assert TimeOf("t", "timestamp", "hour", "Europe/Paris").read(instants).to_list() == [time.hour for time in local]
    weekdays = TimeOf("t", "text", "weekday", "Europe/Paris").read(instants.dt.to_string("%FT%TZ"))
    assert weekdays.to_list() == [int(f"{time:%w}") for time in local]


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    """A file as people save it, with a class planted on each kind of condition, and the rules for it."""
    rng = np.random.default_rng(0)
    n = 1500
    kinds = rng.choice(["ok", "gap", "town", "night", "word", "code", "flag", "wahr", "dose"], n, p=[0.76, *[0.03] * 8])

    def planted(kind, own, others):
        return np.where(kinds == kind, rng.choice(own, n), rng.choice(others, n))

    hours = planted("night", [23, 0, 1], range(5, 20))
    paris = ZoneInfo("Europe/Paris")
    times = [dt.datetime(2026, rng.integers(1, 13), rng.integers(1, 29), hour, 5, tzinfo=paris) for hour in hours]
    lines = ["disk sda{} has FAILED to spin up", "read of block {} failed on the disk"]
    quiet_lines = ["user {} has logged in again", "disk sda{} is unfailed and in use", "sent {} bytes to the host"]
    frame = pl.DataFrame(
        {
            "net weight": planted("gap", ["N/A", ""], [f"{x:.2f}" for x in rng.normal(9, 1, 99)]),
            "Town; name": planted("town", ["L'Haÿ", "L'HAŸ\xa0", " l'haÿ."], ["Oslo", "İzmir", "N/A", "100%"]),
            "when": [time.isoformat() for time in times],
            "log": [line.format(i) for i, line in enumerate(planted("word", lines, quiet_lines))],
            "shop_id": planted("code", ["00777"], ["00010", "00020", "12345", ""]),
            "select": planted("flag", ["yes", "Yes"], ["no"]),
            "offen": planted("wahr", ["WAHR"], ["FALSCH"]),
            "dose": planted("dose", ["2"], ["0.50", "1", "2.50"]),
            "price": [f"${x:,.2f}" for x in rng.uniform(1, 2000, n)],
        }
    )
    path = tmp_path_factory.mktemp("untidy") / "untidy.csv"
    frame.write_csv(path, quote_style="non_numeric")
    detector = rarefind.RareDetector(normal="ok", categorical="dose").fit(rarefind.read_table(path), kinds)
    return path, rules_for_file(detector, path)[0], kinds


def test_each_planted_condition_is_found(untidy):
    _, rules, _ = untidy
    assert {found.label: [str(rule) for rule in found.rules] for found in rules.classes} == {
        "code": ["shop_id is 777"],
        "dose": ["dose is '2'"],
        "flag": ["select is true"],
        "gap": ['"net weight" is empty'],
        "night": ["when is from 22:00 to 02:59 Europe/Paris"],
        "town": ["\"Town; name\" is 'l'haÿ'"],
        "wahr": ["offen is true"],
        "word": ["log has the word 'failed'"],
    }
    assert list(rules.left_out) == ["price"]


@pytest.mark.parametrize("loader", ["as text", "duckdb", "pandas", "rarefind"])
def test_the_sql_suits_the_file_however_it_is_loaded(untidy, database, loader):
    path, rules, kinds = untidy
    if loader == "duckdb":
        with closing(pytest.importorskip("duckdb").connect()) as connection:
            frame = connection.read_csv(path).pl()
    elif loader == "pandas":
        loaded = pytest.importorskip("pandas").read_csv(path)
        frame = pl.DataFrame([pl.from_pandas(cells, nan_to_null=cells.dtype != float) for _, cells in loaded.items()])
    else:
        frame = pl.read_csv(path, infer_schema=False) if loader == "as text" else rarefind.read_table(path)
    assert rules.select(frame).tolist() == (kinds != "ok").tolist()
    assert database.truths(rules.to_sql(database.dialect), frame) == (kinds != "ok").tolist()
    assert database.truths(rules.to_sql(database.dialect, "town"), frame) == (kinds == "town").tolist()


def test_no_rule_is_false_and_a_missing_column_is_an_error(database):
    frame = pl.DataFrame({"a": [1]})
    assert database.truths(rules_as_sql([], database.dialect), frame) == [False]
    on_another = RuleCondition(TextOf("b", "ascii"), "in", ("b",))
    with pytest.raises(Exception, match=r'column:? "?b'):
        database.truths(rules_as_sql([(on_another,)], database.dialect), frame)


def test_an_unknown_dialect_is_refused_with_the_choices():
    with pytest.raises(InputError, match=", ".join(DIALECTS)):
        rules_as_sql([], "oracle")
