// Start the page, and tie its controls to their actions.

import * as actions from "./actions.js";
import { showEditor } from "./classes.js";
import { offerNotes } from "./dialogs.js";
import { byId, counted, showText } from "./dom.js";
import { offerGoals } from "./goals.js";
import { listenToKeys } from "./keyboard.js";
import { offerList } from "./list.js";
import { listing } from "./listing.js";
import { showMap } from "./map.js";
import { notify, sentence, showFailure } from "./messages.js";
import { drafts, offerNoteBox } from "./notes.js";
import { aim, loadColumns, page, place, poll, showDrafts, stateFields, takeState } from "./page.js";
import { offerMap } from "./pointing.js";
import { offerResults } from "./results.js";
import { offerSaving } from "./saving.js";
import { request } from "./server.js";
import { offerThemes } from "./theme.js";

const POLL_MILLISECONDS = 2000;
const MORE_COLUMNS = 300;

function keepPolling() {
  setTimeout(() => poll().then(keepPolling), POLL_MILLISECONDS);
}

function offerControls() {
  const redrawMap = () => showMap(page, { afresh: true });
  const orNotify = (promise) => promise.catch((error) => notify(sentence(error.message)));
  page.handlers = actions;
  offerThemes(redrawMap);
  offerResults(page.table.name, actions.chooseGoal);
  offerNotes(page.table.notes);
  offerMap(actions);
  offerList({ open: actions.open, tick: listing.tick });
  offerGoals(page.table.goals, actions.chooseGoal);
  offerNoteBox({ onType: showDrafts, onLeave: actions.saveNote });
  offerSaving({ hasAnswers: page.version > 0, retry: actions.retry });
  addEventListener("resize", redrawMap);
  byId("new-class").onclick = actions.nameClass;
  byId("skip").onclick = (event) => actions.answer(null, event);
  byId("undo").onclick = actions.undo;
  byId("forget").onclick = actions.forget;
  byId("go-to").onclick = actions.goToRow;
  byId("list-like").onclick = actions.listLikely;
  byId("close-list").onclick = actions.closeList;
  byId("back-to-list").onclick = () => actions.open(null);
  byId("finding").onsubmit = actions.search;
  byId("find").oninput = byId("find").onblur = () => showText("find-error", null);
  byId("more-columns").onclick = () => orNotify(loadColumns(page.question.columns.length + MORE_COLUMNS));
  byId("search").oninput = () => orNotify(loadColumns());
  byId("older").onclick = () => {
    page.nRecent *= 4;
    poll();
  };
  byId("edit-classes").onclick = () => {
    showEditor(page, page.handlers);
    byId("editor").showModal();
  };
  listenToKeys();
}

async function start() {
  const table = await request("table");
  page.table = table;
  aim(place.get("goal") ?? table.firstGoal, place.get("like") ?? null);
  takeState(await request("state", stateFields()));
  document.title = `${table.name} · rarefind`;
  byId("table-name").textContent = table.name;
  byId("table-size").textContent = `${counted(table.nRows, "row")}, ${counted(table.nColumns, "column")}`;
  showText("batch", table.batch);
  showText("tip", table.tip && `Tip: ${table.tip}.`);
  offerControls();
  const lastRow = place.get("row");
  await actions.open(drafts.has(lastRow) ? lastRow : null);
  keepPolling();
}

start().catch((error) => showFailure("The page could not start.", error.message, { retry: () => location.reload() }));
