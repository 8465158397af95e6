"""The manual's examples run, its links resolve, and its reference pages are current."""

import doctest
import importlib
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from manual_reader import FENCE, ROOT, Reader, truth_of

import rarefind

DOCS, SOURCE = ROOT / "docs", Path(rarefind.__file__).parent
HOW_TO = DOCS / "howto"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
WHOLE_JOBS = [DOCS / "tutorial.md", *HOW_TO.glob("*.md")]  # each has a test of its own, which runs its commands too
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
    for path in sorted(SOURCE.rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(monkeypatch)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in text_of(page) and page not in WHOLE_JOBS], ids=lambda p: p.name
)
def test_python_blocks_run(page, reader):
    reader.follow(page)


def test_the_tutorial_finds_and_detects_every_kind(reader):
    reader.follow(DOCS / "tutorial.md", with_commands=True)
    april = rarefind.make_payments(random_state=1)
    kinds = set(april["kind"])
    assert {each.label for each in rarefind.Project("payments.csv.rarefind").classes} == kinds
    alerts = pl.read_csv("scored.csv").filter("alert").join(april, on="payment_id")
    assert set(alerts["class"]) == kinds - {"legitimate"}
    assert (alerts["class"] == alerts["kind"]).mean() > 0.7


def f1_of(scored, truth, label):
    """Of the alerts for one class. `scored` numbers its rows from 1, and may hold only the flagged ones."""
    named = scored.filter("alert", pl.col("class") == label)
    n_right = (truth[named["row"] - 1] == label).sum()
    return 2 * n_right / (len(named) + (truth == label).sum())


def test_the_fraud_how_to_detects_both_kinds(reader):
    reader.follow(HOW_TO / "fraud.md", with_commands=True)
    truth = truth_of("april.csv")
    for label in ("stolen card", "card testing"):
        assert f1_of(pl.read_csv("scored.csv"), truth, label) > 0.7
    assert len(rarefind.Project("fraud.rarefind").batches) == 2
    [[reply]] = reader.replies
    assert (reply["class"], reply["alert"]) == ("stolen card", True)
    selected = reader.namespace["rules"].select(reader.namespace["april"], "card testing")
    assert (truth.filter(selected) == "card testing").mean() > 0.9


def test_the_logs_how_to_alerts_on_known_failures_and_learns_a_new_one(reader):
    reader.follow(HOW_TO / "logs.md", with_commands=True)
    truth = truth_of("app.log")
    flagged = reader.namespace["flagged"]
    for label in ("deadlock", "out of memory"):
        assert f1_of(flagged, truth, label) > 0.7
    new_rows = (truth == "expired certificate").arg_true() + 1
    assert set(new_rows) <= set(flagged.filter("unknown")["row"])
    assert "expired certificate" in rarefind.load("app.model").classes_


def test_the_tickets_how_to_routes_both_rare_topics(reader):
    reader.follow(HOW_TO / "tickets.md", with_commands=True)
    for label in ("fire hazard", "data request"):
        assert f1_of(pl.read_csv("urgent.csv"), truth_of("new-tickets.csv"), label) > 0.7
    assert reader.namespace["scores"]["class"] == "fire hazard"


def test_the_science_how_to_finds_candidates_in_another_field(reader):
    reader.follow(HOW_TO / "science.md", with_commands=True)
    ids = pl.read_csv("field-2.csv").select("source_id").with_row_index("row", offset=1)
    candidates = reader.namespace["candidates"].join(ids, on="source_id")
    for label in ("white dwarf", "quasar"):
        assert f1_of(candidates, truth_of("field-2.csv"), label) > 0.7
    assert reader.namespace["detector"].quality_.is_measured
    assert len(pl.read_csv("labels.csv")) == 60


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_docstring_examples_give_what_they_show(name):
    result = doctest.testmod(importlib.import_module(name), extraglobs={"np": np}, verbose=False)
    assert result.attempted
    assert not result.failed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text_of(page)))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path}" not in text_of(PAGES[0])] == []


def test_the_command_reference_is_current():
    generated = runpy.run_path(str(DOCS / "make_cli.py"))["page"]()
    assert text_of(DOCS / "cli.md") == generated, "run: python docs/make_cli.py"


def call_of(name, function):
    """A call as the reference writes it: without `self` and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def api_sections():
    return dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", text_of(DOCS / "api.md"), re.MULTILINE | re.DOTALL))


def test_the_python_reference_has_exactly_the_public_names():
    assert sorted(api_sections()) == sorted(rarefind.__all__)


@pytest.mark.parametrize("name", sorted(set(rarefind.__all__) - {"InputError"}))
def test_the_python_reference_has_every_signature(name):
    public = getattr(rarefind, name)
    expected = [call_of(name, public)]
    for member, value in vars(public).items() if inspect.isclass(public) else ():
        is_for_users = not member.startswith("_") and member != "prepare"  # Discovery alone calls a strategy's prepare
        if is_for_users and inspect.isfunction(value):
            expected.append(call_of(member, value))
        elif is_for_users and isinstance(value, property):
            expected.append(f"`{member}`")
    assert [each for each in expected if each not in api_sections()[name]] == []
