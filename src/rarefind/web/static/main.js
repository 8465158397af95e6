// Start the page, and tie its controls to their actions.

import { answer, chooseGoal, forget, goToRow, mark, nameClass, open, rename, retry, saveNote, undo } from "./actions.js";
import { showEditor } from "./classes.js";
import { offerNotes } from "./dialogs.js";
import { byId, counted } from "./dom.js";
import { offerGoals } from "./goals.js";
import { listenToKeys } from "./keyboard.js";
import { offerMap, showMap } from "./map.js";
import { notify, sentence, showFailure } from "./messages.js";
import { drafts, offerNoteBox } from "./notes.js";
import { aim, loadColumns, page, place, poll, showDrafts, stateFields, takeState } from "./page.js";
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
  page.handlers = { answer, open, rename, mark };
  offerThemes(redrawMap);
  offerResults(page.table.name, chooseGoal);
  offerNotes(page.table.notes);
  offerMap(open);
  offerGoals(page.table.goals, chooseGoal);
  offerNoteBox({ onType: showDrafts, onLeave: saveNote });
  offerSaving({ hasAnswers: page.version > 0, retry });
  addEventListener("resize", redrawMap);
  byId("new-class").onclick = nameClass;
  byId("skip").onclick = (event) => answer(null, event);
  byId("undo").onclick = undo;
  byId("forget").onclick = forget;
  byId("go-to").onclick = goToRow;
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
  offerControls();
  const lastRow = place.get("row");
  await open(drafts.has(lastRow) ? lastRow : null);
  keepPolling();
}

start().catch((error) => showFailure("The page could not start.", error.message, { retry: () => location.reload() }));
