"""What a notebook shows for a `Discovery` and a `RareDetector`."""

from html.parser import HTMLParser

import pytest
import sklearn
from IPython.core.formatters import DisplayFormatter
from workbench import MARKUP, kind_of, sensors

from rarefind import Discovery, RareDetector


class Shown(HTMLParser):
    """The tags and the pieces of text in what IPython would display."""

    def __init__(self, value):
        super().__init__()
        self.tags = set()
        self.texts = []
        data, _ = DisplayFormatter().format(value)
        self.feed(data["text/html"])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)

    def after(self, text, n):
        start = self.texts.index(text) + 1
        return self.texts[start : start + n]


@pytest.fixture(scope="module")
def table():
    return sensors().rename({"site": MARKUP + " site"})


@pytest.fixture(scope="module")
def detector(table):
    labels = [kind_of(row).replace("hot", MARKUP) for row in range(len(table))]
    return RareDetector(normal="fine", ignore=[MARKUP + " site"]).fit(table, labels)


def test_a_discovery_shows_its_classes_and_columns_as_text_without_preparing_a_search(table):
    discovery = Discovery(table, normal=["fine"])
    assert any("ask()" in text for text in Shown(discovery).texts)
    for row, label in {1: "fine", 2: "fine", 0: MARKUP}.items():
        discovery.tell(row, label)
    discovery.skip(3)
    shown = Shown(discovery)
    assert shown.texts[0] == "Discovery on 200 rows: 3 labels, 1 skipped"
    assert shown.after("fine", 2) == ["normal", "2"]
    assert shown.after(MARKUP, 2) == ["of interest", "1"]
    assert shown.after("unit_id", 1) == ["left out"]
    assert not {"img", "script"} & shown.tags
    assert not {"_setting", "_sizes"} & set(vars(discovery))


def test_many_classes_are_cut_short(table):
    discovery = Discovery(table, labels={row: f"kind {row}" for row in range(100)}, normal=[])
    assert "and 40 more" in Shown(discovery).texts


def test_a_detector_shows_its_measured_figures_above_the_usual_diagram(detector):
    shown = Shown(detector)
    role, n_labels, _, recall = shown.after(MARKUP, 4)
    assert (role, n_labels) == ("of interest", "10")
    assert recall.startswith(f"{detector.quality_.classes[0].recall:.0%} (")
    assert "img" not in shown.tags
    assert "RareDetector" in shown.texts


def test_a_detector_states_no_figure_that_was_not_measured(table):
    labels = {row: kind_of(row) for row in (1, 2, 3, 4, 0, 20, 40)}
    detector = Discovery(table, labels=labels, normal=["fine"]).detector()
    texts = Shown(detector).texts
    assert " ".join(detector.quality_.basis) in texts
    assert "Recall" not in texts


def test_a_detector_keeps_to_the_conventions_of_scikit_learn(detector):
    assert "RareDetector" in Shown(RareDetector()).texts
    with sklearn.config_context(display="text"):
        assert not hasattr(detector, "_repr_html_")
        assert detector._repr_mimebundle_() == {"text/plain": repr(detector)}
