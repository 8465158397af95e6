"""The page in Chromium, driven by keyboard."""

import numpy as np
import polars as pl
from playwright.sync_api import expect
from workbench import MARKUP, kind_of, labelled_project, labels_of, run, saved, sensors

import rarefind
from rarefind.project.opening import load_project
from rarefind.project.view import Answer
from rarefind.report.document import report_html


def test_labelling_from_the_start_by_keyboard(open_page, table):
    tab, expected = open_page(project := load_project(table)), {}
    expect(tab["#no-classes"]).to_be_visible()
    for key, label in ("n", "usual"), ("n", "odd"), ("1", "usual"), ("s", None), ("2", "odd"):
        expected[tab.row] = label
        tab.enter(key, label) if key == "n" else tab.press(key)
    assert labels_of(load_project(table)) == expected
    expect(tab["#save-state"]).to_have_text("✓ All answers saved")
    expect(tab["#curve circle"]).to_have_count(2)
    expect(tab["#advice"]).to_contain_text("chance of a new class")

    tab.press("u")
    assert tab.row == list(expected)[-1]
    tab.press("t", "s", "1", "Enter", "1")
    assert project.answers[list(expected)[-1]][1:4] == ("usual", None, "s1")

    tab.press("h", "ArrowDown", "ArrowDown", "Enter")
    assert tab.row == list(expected)[2]
    expect(tab["#row-answer"]).to_have_text("Labelled “usual”")
    tab.press("t", "x", "Enter")
    assert project.answers[list(expected)[2]][1:4] == ("usual", None, "x")
    tab.press("2")
    assert project.answers[list(expected)[2]][1:4] == ("odd", None, "x")

    row = tab.row
    tab.page.reload()
    tab.settle()
    assert tab.row == row


def test_classes_are_renamed_merged_and_given_roles(open_page, table):
    tab = open_page(project := labelled_project(table))
    expect(tab["#classes .chip"]).to_have_text(["normal", "of interest", "of interest"])
    tab.press("e", "Tab", "Enter")
    assert project.history.is_normal("fine") is False
    tab.press("Tab")
    tab.enter("Enter", "good")
    tab.press("Tab", "Tab", "Tab")
    tab.enter("Enter", "LOOSE")
    tab.press("Escape")
    assert project.history.counts == {"good": 8, "loose": 7}
    expect(tab["#classes kbd"]).to_have_text(["1", "3"])
    tab.press("u")
    expect(tab["#classes .name"]).to_have_text(["good", "hot", "loose"])


def test_the_keyboard_keeps_its_place_when_the_classes_are_redrawn_behind_a_prompt(open_page, table):
    tab = open_page(labelled_project(table))
    tab.press("e")
    tab["[data-name='rename 1']"].press("Enter")
    assert run("tell", table, "11", "noisy").code == 0
    expect(tab["#editor-classes > div"]).to_have_count(4)
    tab.press("Escape")
    expect(tab["[data-name='rename 1']"]).to_be_focused()


def test_goals_and_ways_to_open_a_row(open_page, table):
    tab = open_page(project := labelled_project(table))
    tab.press("m")
    assert tab.row == 157
    tab["#like"].select_option("hot")
    tab.settle()
    assert kind_of(tab.row) == "hot"
    for key, goal in ("r", "refine"), ("a", "audit"), ("d", "discover"):
        tab.press(key)
        expect(tab[f"[data-goal={goal}]"]).to_have_attribute("aria-pressed", "true")
        assert tab.row == load_project(table).discovery.ask(goal=goal)[0]
    tab.enter("g", "8")
    expect(tab["#row-id"]).to_have_text(f"unit_id {sensors()['unit_id'][7]}")
    tab["#forget"].click()
    tab.settle()
    assert 7 not in project.answers
    [[x, y]] = tab.page.evaluate(
        "fetch('api/table', {method: 'POST'}).then(r => r.json()).then(t => [t.map.places[99]])"
    )
    box = tab["#map"].bounding_box()
    tab["#map"].click(position={"x": 9 + x * (box["width"] - 18), "y": 9 + (1 - y) * (box["height"] - 18)})
    tab.settle()
    assert kind_of(tab.row) == "fine"


def test_auto_says_what_it_does_and_the_dialog_leads_to_missing_labels_and_to_verifying(open_page, table):
    tab = open_page(project := labelled_project(table, [1, 2, 3, 4, 5, 6, 0, 20, 40, 7]))
    expect(tab["[data-goal=auto]"]).to_have_attribute("aria-pressed", "true")
    expect(tab["#goal-hint"]).to_contain_text(load_project(table).discovery.advice().sentence)
    expect(tab["#goals .followed"]).to_contain_text("Discover")
    tab.click("#train")
    expect(tab["#download-model"]).to_be_enabled()
    for words in 'label 2 more of "loose"', "have not been measured", "of interest (guessed)":
        expect(tab["#detector-body"]).to_contain_text(words)
    tab.click("#detector button:text('Verify')")
    expect(tab["[data-goal=verify]"]).to_have_attribute("aria-pressed", "true")
    row = tab.row
    tab.press("1")
    assert project.answers[row].offer.startswith('["verify",{')


def test_buttons_stay_put_and_a_long_press_labels_one_row(open_page, table):
    tab = open_page(project := labelled_project(table))
    controls = "#skip", "#undo", "#train", "[data-goal=audit]", "#classes [data-key='2']", "#search"
    before = [tab[control].bounding_box() for control in controls]
    tab.enter("n", "a class with a very long name " * 5)
    for _ in range(3):
        tab.page.keyboard.down("1")
        tab.settle()
    tab.page.keyboard.up("1")
    tab["#classes [data-key='2']"].hover()
    tab.page.mouse.down()
    expect(tab["#curve"]).to_contain_text("17 labels")
    tab.page.mouse.up()
    tab.settle()
    assert len(project.answers) == 18
    assert [tab[control].bounding_box() for control in controls] == before


def test_a_failed_save_is_plain_to_see_and_is_retried_without_doubling(open_page, table):
    tab = open_page(project := labelled_project(table))
    row = tab.row

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    project.store.path.rename(away := table.with_name("away"))
    tab.press("1")
    expect(tab["#failure"]).to_contain_text("moved or deleted")
    away.rename(project.store.path)
    tab.page.route("**/api/answer", lose_the_reply, times=1)
    tab.press("2")
    expect(tab["#failure"]).to_contain_text("Not saved")
    expect(tab["#save-state"]).to_have_text("Not saved")
    assert tab.row == row
    tab["#retry"].click()
    tab.settle()
    expect(tab["#failure"]).to_be_hidden()
    assert tab.row != row
    assert [(entry.row, entry.label) for entry in project.store.entries()[15:]] == [(row + 1, "hot")]


def test_a_lost_server_shows_without_a_key_press_until_it_is_back(open_page, table):
    tab = open_page(labelled_project(table))
    tab.page.route("**/api/state", lambda route: route.abort())
    expect(tab["#failure"]).to_contain_text("rarefind has stopped")
    tab.page.unroute("**/api/state")
    expect(tab["#failure"]).to_be_hidden()


def test_markup_zero_and_gaps_show_as_text_in_the_page_and_the_report(open_page, tmp_path):
    frame = sensors().with_columns(
        (MARKUP + pl.col("site")).alias(MARKUP),
        zero=pl.int_range(200) % 3,
        gap=pl.when(pl.int_range(200) % 2 == 1).then("heat"),
    )
    project = load_project(saved(frame.drop("site"), tmp_path, "<b>.csv"))
    project.record([Answer(0, MARKUP, MARKUP), Answer(1, "fine"), Answer(2, "fine")])
    tab = open_page(project)
    tab.enter("g", "1")
    cells = dict(
        zip(tab["#columns th"].all_text_contents(), tab["#columns .own > .cell"].all_inner_texts(), strict=True)
    )
    assert (cells[MARKUP], cells["zero"], cells["gap"]) == (frame[MARKUP][0], "0", "empty")
    tab.press("e")
    for place in "#classes", "#history", "#editor-classes", "#like":
        expect(tab[place]).to_contain_text(MARKUP)
    expect(tab["h1"]).to_have_text("<b>.csv")
    expect(tab["img[src=x]"]).to_have_count(0)

    report = tab.page.context.new_page()
    report.set_content(report_html(load_project(tmp_path / "<b>.csv")))
    expect(report.locator("#class-1 h2")).to_contain_text(MARKUP)
    expect(report.locator("img[src=x], script")).to_have_count(0)
    assert report.locator(".curve").evaluate("image => image.naturalWidth") > 0


def test_a_wide_table_shows_its_unusual_column_first_and_finds_the_others(open_page, tmp_path):
    values = np.random.default_rng(0).normal(size=(150, 280)).round(2)
    values[4, 211] = 60
    tab = open_page(load_project(saved(pl.DataFrame(values), tmp_path)), color_scheme="dark")
    tab.enter("g", "5")
    expect(tab["#columns .unusual th"].filter(has_text="column_211")).to_be_visible()
    tab.press("+")
    expect(tab["#columns tr"]).to_have_count(280)
    tab.press("/", "2", "7", "9")
    expect(tab["#columns th"]).to_have_text(["column_279"])
    assert tab.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def brightness():
        return int(tab.page.evaluate("getComputedStyle(document.documentElement).backgroundColor")[4:].split(",")[0])

    assert brightness() < 50
    tab["#theme"].click()
    assert brightness() > 200


def test_labels_report_and_detector_download(open_page, table):
    tab = open_page(labelled_project(table))

    def downloaded(button):
        with tab.page.expect_download() as download:
            tab[button].press("Enter")
        return download.value.path()

    assert pl.read_csv(downloaded("#export"))["label"].to_list().count("hot") == 4
    assert "How well a detector does" in downloaded("#report").read_text()
    tab["#train"].press("Enter")
    tab["#detector table"].wait_for()
    assert list(rarefind.load(downloaded("#download-model")).predict(sensors()[[80, 157, 11]])) == [
        "hot",
        "loose",
        "fine",
    ]


def test_a_word_among_numbers_shows_as_it_is_written(open_page, tmp_path):
    frame = sensors().with_columns(pl.col("heat").cast(pl.String))
    frame[3, "heat"] = "ERR"
    frame[4, "heat"] = "<0.5"
    tab = open_page(load_project(saved(frame, tmp_path)))
    for row in 3, 4:
        tab.enter("g", str(row + 1))
        expect(tab["tr"].filter(has_text="heat").first).to_contain_text(frame[row, "heat"])


def test_collecting_and_auditing_do_not_pass_for_having_discovered(open_page, tmp_path):
    project = load_project(saved(sensors(2000), tmp_path))
    project.record([Answer(0, "hot")])
    for goal, n_questions in ("discover", 1), ("collect", 30), ("audit", 96):
        rows = project.ask(n_questions, goal, "hot" if goal == "collect" else None)
        project.record([Answer(row, "hot" if row % 20 == 0 else "fine") for row in rows])
    expect(open_page(project)["#advice"]).to_contain_text("Discover:")
