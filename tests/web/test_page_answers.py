"""No answer goes to a row that nobody saw, and no answer or note is lost, however input and replies are timed."""

import random

import pytest
from playwright.sync_api import expect
from workbench import labelled_project, labels_of, run, saved, sensors

N_EARLIER = 15  # the answers of `labelled_project`
TOO_EARLY = "did not count"
ALL_SAVED = "✓ All answers saved"

# Runs before the page's own scripts. It delays or fails requests as `network` says, and keeps a record of its own:
# for each answer sent, how long each of its rows had been drawn, and which changes the server confirmed.
WITNESS = """
const kept = () => JSON.parse(sessionStorage.witness ?? "[]");
const record = (event) => (sessionStorage.witness = JSON.stringify([...kept(), event]));
window.network = { delay: 0, fault: null };
let drawn = {};
const inView = new WeakMap(); // for a list's line: since when it is wholly in view, and its longest stay there
(function everyFrame() {
  const title = document.getElementById("row-title");
  const row = title?.checkVisibility() ? Number(title.textContent.slice(4).replace(",", "")) : null;
  if (row !== drawn.row) drawn = { row, since: performance.now() };
  const frame = document.getElementById("list-rows")?.getBoundingClientRect();
  for (const line of document.querySelectorAll("#list-rows tr")) {
    const { top, bottom } = line.getBoundingClientRect();
    const { since = performance.now(), longest = 0 } = inView.get(line) ?? {};
    const isInView = top >= frame.top - 4 && bottom <= frame.bottom + 4;
    inView.set(line, isInView ? { since, longest } : { longest: Math.max(longest, performance.now() - since) });
  }
  requestAnimationFrame(everyFrame);
})();
function seenInList(row) {
  const line = document.querySelector(`#list-rows [data-row="${row}"]:has(:checked)`);
  const { since = Infinity, longest = 0 } = inView.get(line) ?? {};
  return Math.max(longest, performance.now() - since);
}
const realFetch = fetch;
window.fetch = async (url, options) => {
  const fields = JSON.parse(options.body);
  const fault = fields.action && network.fault;
  if (fields.action) network.fault = null;
  const isFirstTry = !kept().some(({ action }) => action === fields.action);
  if (url.endsWith("answer") && isFirstTry) {
    record({ ...fields, seenFor: drawn.row === fields.row ? performance.now() - drawn.since : 0 });
  }
  if (url.endsWith("label") && isFirstTry) record({ ...fields, seenFor: Math.min(...fields.rows.map(seenInList)) });
  if (fault === "request") throw new TypeError("lost");
  const response = await realFetch(url, options);
  await new Promise((resolve) => setTimeout(resolve, network.delay));
  if (fault === "reply") throw new TypeError("lost");
  if (fields.action && response.ok) record({ ...fields, confirmed: url });
  return response;
};
"""


@pytest.fixture
def project(table):
    return labelled_project(table)


@pytest.fixture
def tab(open_page, project):
    return open_page(project, WITNESS)


def witnessed(tab, field):
    return [event for event in tab.page.evaluate("JSON.parse(sessionStorage.witness ?? '[]')") if field in event]


def answer_of(project, row):
    answer = project.answer_at(row)
    return answer and (answer.label, answer.note)


def test_a_key_pressed_as_the_row_appears_is_refused_in_words(tab, project):
    tab.page.evaluate(
        """new MutationObserver((_, observer) => {
          observer.disconnect();
          document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "2", bubbles: true}));
        }).observe(document.getElementById("row-title"), {childList: true})"""
    )
    row = tab.row
    tab.press("1")
    expect(tab["#notice"]).to_contain_text(TOO_EARLY)
    assert list(labels_of(project).items())[N_EARLIER:] == [(row, "fine")]


@pytest.mark.parametrize("latency", [0, 300])
def test_ten_presses_a_second_label_only_rows_that_could_be_seen(tab, project, latency):
    tab.page.evaluate(f"network.delay = {latency}")
    while len(witnessed(tab, "seenFor")) < 3:
        tab.page.keyboard.press("1")
        tab.page.wait_for_timeout(100)
    tab.settle()
    sent = witnessed(tab, "seenFor")
    assert min(event["seenFor"] for event in sent) >= 250
    assert list(labels_of(project))[N_EARLIER:] == [event["row"] - 1 for event in sent]


def test_a_name_a_note_and_an_undo_typed_while_the_row_changes_are_not_lost(tab, project):
    keyboard = tab.page.keyboard
    first = tab.row
    with tab.stalled("question"):
        keyboard.type("1nsuspicious\n")
        expect(tab["#prompt-input"]).to_have_value("suspicious")
    second = tab.row
    tab.press("Enter")
    assert list(labels_of(project).items())[N_EARLIER:] == [(first, "fine"), (second, "suspicious")]

    third = tab.row
    with tab.stalled("answer"):
        keyboard.type("1u2")
        expect(tab["#notice"]).to_contain_text(TOO_EARLY)
    assert (tab.row, len(labels_of(project))) == (third, N_EARLIER + 2)

    with tab.stalled("answer"):
        keyboard.type("2tsounds dull")
    fourth = tab.row
    tab.press("Enter", "3")
    assert (answer_of(project, third), answer_of(project, fourth)) == (("hot", None), ("loose", "sounds dull"))


def test_clicks_count_once_each_and_space_does_not_repeat_them(tab, project):
    button = tab["#classes [data-key='2']"]
    button.hover()
    for count in 1, 2, 3:
        tab.page.mouse.down(click_count=count)
        tab.page.mouse.up(click_count=count)
        tab.settle()
    tab.press("Space")
    assert len(labels_of(project)) == N_EARLIER + 3
    with tab.stalled("undo"):
        tab["#undo"].dblclick()
    tab.press("Space")
    assert len(labels_of(project)) == N_EARLIER + 2


def test_a_note_on_an_unanswered_row_outlasts_a_goal_change_and_a_reload(tab, project):
    row = tab.row
    tab.write_note("ask the fitter")
    tab.reload()
    expect(tab["#note"]).to_have_value("ask the fitter")
    tab.press("a")
    tab.reload()
    expect(tab["[data-goal=audit]"]).to_have_attribute("aria-pressed", "true")
    expect(tab["#note"]).to_have_value("")
    expect(tab["#save-state"]).to_have_text("A note is not saved")
    tab.click("#to-draft")
    tab.press("s")
    assert answer_of(project, row) == (None, "ask the fitter")
    expect(tab["#save-state"]).to_have_text(ALL_SAVED)


def test_a_note_goes_with_a_corrected_label_and_an_undone_note_goes(tab, project):
    tab.page.evaluate("network.delay = 300")
    row = tab.row
    tab.write_note("first")
    tab.press("Enter", "1", "u", "2")
    assert answer_of(project, row) == ("hot", "first")

    tab.enter("g", str(row + 1))
    tab["#note"].fill("second")
    tab.click("#reason")
    assert answer_of(project, row) == ("hot", "second")
    tab.press("u")
    expect(tab["#note"]).to_have_value("first")
    tab["#note"].fill("third")
    tab.click("#classes [data-key='3']")
    assert answer_of(project, row) == ("loose", "third")
    expect(tab["#save-state"]).to_have_text(ALL_SAVED)


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_a_failed_answer_and_a_later_note_wait_through_a_goal_change_and_a_reload(tab, project, lost):
    row = tab.row
    tab.page.evaluate(f"network.fault = '{lost}'")
    tab.press("2")
    tab.write_note("after the failure")
    tab.press("Enter", "a", "u")
    tab.reload()
    expect(tab["#save-state"]).to_have_text("Not saved")
    expect(tab["#failure"]).to_contain_text(f"row {row + 1}")
    tab.click("#retry")
    assert answer_of(project, row) == ("hot", "after the failure")
    assert len(labels_of(project)) == N_EARLIER + 1
    expect(tab["#save-state"]).to_have_text(ALL_SAVED)


def test_a_failed_note_is_not_sent_over_a_newer_one(tab, project):
    tab.enter("g", "2")
    tab.fail_once("note")
    tab.write_note("old")
    tab.press("Enter")
    expect(tab["#save-state"]).to_have_text("Not saved")
    tab.press("3")
    expect(tab["#failure"]).to_be_hidden()
    assert answer_of(project, 1) == ("loose", "old")


def test_a_server_that_hangs_or_has_restarted_is_explained(tab):
    with tab.stalled("answer"):
        tab.page.keyboard.press("1")
        expect(tab["#failure"]).to_contain_text("has not replied yet")
    expect(tab["#failure"]).to_be_hidden()
    tab.page.route("**/api/*", lambda route: route.fulfill(status=403))
    tab.press("1")
    expect(tab["#failure"]).to_contain_text("Every confirmed answer is safe: open the address")
    expect(tab["#retry"]).to_be_hidden()


def test_a_merge_is_announced_and_more_like_follows_its_class(tab, project, table):
    tab.press("e")
    tab["[data-name='rename 2']"].press("Enter")
    tab.page.keyboard.insert_text("HOT.")
    expect(tab["#prompt-accept"]).to_have_text("Merge")
    tab.press("Enter")
    expect(tab["#notice"]).to_contain_text("“loose” is merged into “hot”")
    tab.press("Escape", "u")

    tab["#like"].select_option("hot")
    tab.settle()
    run("tell", table, "--rename", "hot", "warm")
    expect(tab["#like"]).to_have_value("warm")

    row = tab.row
    tab.enter("n", "lonely")
    tab["#like"].select_option("lonely")
    tab.settle()
    tab.enter("g", str(row + 1))
    tab.press("1")
    expect(tab["#row-title"]).to_be_visible()
    expect(tab["[data-goal=auto]"]).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("seed", [0, 1])
def test_random_input_labels_no_unseen_row_and_loses_nothing(open_page, tmp_path, seed):
    project = labelled_project(saved(sensors(1000), tmp_path))
    tab = open_page(project, WITNESS)
    rng = random.Random(seed)
    page = tab.page
    notes = []

    def write_note():
        notes.append(f"<{len(notes)}>")
        page.keyboard.press("t")
        page.keyboard.press("End")
        page.keyboard.insert_text(notes[-1])
        page.keyboard.press("Enter")

    def reload():
        tab.settle()  # text typed ahead has no row yet, and a reload is no slip of the finger
        tab.reload()

    def click(selector):
        box = tab[selector].bounding_box()
        page.mouse.click(box["x"] + 9, box["y"] + 9, click_count=rng.choice([1, 2]))

    steps = [
        (8, lambda: page.keyboard.press(rng.choice("123s"))),
        (3, lambda: page.keyboard.press(rng.choice(["d", "a", "Space", "Escape"]))),
        (3, lambda: page.keyboard.press("*")),
        (3, lambda: [page.keyboard.press(key) for key in rng.choice([["PageDown"], ["ArrowDown", "Space"]])]),
        (3, lambda: click(rng.choice(["#skip", "#classes [data-key='2']"]))),
        (3, write_note),
        (1, reload),
        (2, lambda: page.evaluate(f"network.delay = {rng.choice([0, 0, 300])}")),
        (2, lambda: page.evaluate(f"network.fault = '{rng.choice(['request', 'reply'])}'")),
        (5, tab.settle),
    ]
    weights, actions = zip(*steps, strict=True)
    for action in rng.choices(actions, weights, k=70):
        action()
        page.wait_for_timeout(rng.choice([0, 0, 20, 120]))

    page.evaluate("network = {delay: 0}")
    tab.settle()
    while tab["#save-state"].inner_text() != ALL_SAVED:
        if tab["#save-state"].inner_text() == "Not saved":
            tab.click("#retry")
        elif tab["#to-draft"].is_visible():
            tab.click("#to-draft")
            tab.press("1")
        else:
            tab.press("1")

    sent = witnessed(tab, "seenFor")
    assert {"rows" in event for event in sent} == {True, False}
    assert min(event["seenFor"] for event in sent) >= 250
    confirmed = {}
    for event in witnessed(tab, "confirmed"):
        if "rows" in event:
            confirmed = {row - 1: event["label"] for row in event["rows"]} | confirmed
        elif "label" in event:
            confirmed[event["row"] - 1] = event["label"]
    assert dict(list(labels_of(project).items())[N_EARLIER:]) == confirmed
    saved_notes = "".join({answer.note or "" for answer in project.answers.values()})
    assert [saved_notes.count(note) for note in notes] == [1] * len(notes)
