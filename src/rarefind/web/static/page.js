// What the page knows, and how it gets it from the server and shows it.

import { showClasses, showEditor } from "./classes.js";
import { showCurve } from "./curve.js";
import { byId, figure } from "./dom.js";
import { showGoals } from "./goals.js";
import { showHistory } from "./history.js";
import { KeptMap } from "./kept.js";
import { showMap } from "./map.js";
import { notify, sentence } from "./messages.js";
import { drafts, showNote } from "./notes.js";
import { showColumns, showNoRow, showRow } from "./row.js";
import { reportConnection, showSaving } from "./saving.js";
import { Unreachable, request } from "./server.js";
import { takeColours } from "./theme.js";
import { isIdle } from "./turns.js";

const OVERVIEW_DELAY_MILLISECONDS = 150; // estimates wait for a pause, so that they never hold up the next row
const HISTORY_STEP = 30;
const NO_ROW = "No row is left to ask about here. Choose another goal, or take your results above.";

export const page = {
  goal: null,
  like: null, // the class that More like collects, or would collect
  question: null,
  version: -1,
  classes: [],
  recent: [],
  estimates: new Map(),
  nRecent: HISTORY_STEP,
  handlers: {}, // what the drawn controls call: answer, open, rename and mark
};

/** The goal, its class and the row on screen, for a reload. */
export const place = new KeptMap("place");

let overviewTimer;

const collected = () => (page.goal === "collect" ? page.like : null);

/** The fields of any request whose reply is a state. */
export const stateFields = () => ({ recent: page.nRecent, like: collected() });

export function aim(goal, like = page.like) {
  Object.assign(page, { goal, like });
  place.set("goal", goal).set("like", like);
}

function classToSuggest() {
  const given = page.recent.map(({ label }) => label).filter((label) => label !== null);
  const latest = [...given, ...page.classes.map(({ name }) => name)];
  const ofInterest = latest.find((label) => !page.estimates.get(label)?.normal);
  return page.question?.following?.like ?? page.question?.answer?.label ?? ofInterest ?? latest[0] ?? null;
}

/** A draft on another row would be out of sight, so a button leads to it. */
export function showDrafts() {
  const row = [...drafts.keys()].find((other) => other !== page.question?.row);
  const button = byId("to-draft");
  button.hidden = row === undefined;
  if (row !== undefined) button.textContent = `Unsaved note: row ${figure(row)}`;
  button.onclick = () => page.handlers.open(row);
  showSaving();
}

export function show() {
  if (page.goal !== "collect") page.like = classToSuggest();
  showGoals(page);
  showClasses(page, page.handlers.answer);
  showHistory(page, page.handlers.open);
  if (byId("editor").open) showEditor(page, page.handlers);
  showMap(page);
  showDrafts();
  byId("progress").textContent = page.progress;
  // Not `disabled`: a U that follows the first answer closely has something to undo by the time of its turn.
  byId("undo").ariaDisabled = !page.undo;
  byId("undo").title = page.undo ? `Undo: ${page.undo.description}` : "";
  byId("edit-classes").disabled = !page.classes.length;
  for (const id of ["new-class", "skip", "note"]) byId(id).disabled = !page.question;
}

/** The goal follows its class through a rename or a merge, and gives way to Auto when it has lost its classes. */
function keepGoalPossible({ asked, now }) {
  const { title, nClasses } = page.table.goals.find(({ name }) => name === page.goal);
  const isAboutLike = asked !== null && asked === collected();
  if (page.classes.length < nClasses || (isAboutLike && now === null)) {
    notify(`A class that ${title} needs has no label any more. Back to Auto.`);
    aim("auto");
  } else if (isAboutLike && now !== asked) {
    notify(`“${asked}” is now “${now}”, and ${title} goes on with it.`);
    aim(page.goal, now);
  }
}

export function takeState({ version, progress, undo, classes, recent, nAnswers, like }) {
  if (version < page.version) return;
  Object.assign(page, { version, progress, undo, classes, recent, nAnswers });
  takeColours(classes);
  keepGoalPossible(like);
}

export const postponeOverview = () => clearTimeout(overviewTimer);

async function loadOverview() {
  try {
    page.overview = await request("overview", { like: collected() });
  } catch (error) {
    byId("advice").textContent = error instanceof Unreachable ? "" : sentence(error.message);
    return;
  }
  page.estimates = new Map(page.overview.classes.map((estimate) => [estimate.name, estimate]));
  showCurve(page.overview);
  byId("advice").textContent = page.overview.advice;
  for (const id of ["verdict", "audit"]) {
    byId(id).textContent = page.overview[id];
    byId(id).hidden = !page.overview[id];
  }
  show();
}

function loadOverviewSoon() {
  postponeOverview();
  overviewTimer = setTimeout(loadOverview, OVERVIEW_DELAY_MILLISECONDS);
}

/** Show a row by its number, or else the goal's next question. */
export async function loadRow(row) {
  try {
    const reply = await (row ? request("row", { row }) : request("question", { goal: page.goal, like: collected() }));
    const following = row && row === page.question?.row ? page.question.following : undefined;
    page.question = reply.question && { following, ...reply.question };
    if (page.question) showRow(page.question);
    else showNoRow(NO_ROW);
    byId("search").value = "";
  } catch (error) {
    if (row && page.question) notify(sentence(error.message));
    else {
      page.question = null;
      showNoRow(sentence(error.message));
    }
  }
  place.set("row", page.question?.row);
  showNote(page.question);
  show();
  loadOverviewSoon();
}

export async function loadColumns(nColumns) {
  const { row } = page.question;
  const search = byId("search").value;
  const { question } = await request("row", { row, columns: nColumns, search });
  if (row !== page.question?.row || search !== byId("search").value) return;
  Object.assign(page.question, { columns: question.columns, nColumns: question.nColumns });
  showColumns(page.question);
}

/** Take in other tabs' and commands' changes. The row on screen stays, since the user may be about to answer it. */
export async function poll() {
  let state;
  try {
    state = await request("state", stateFields());
  } catch (error) {
    return reportConnection(error);
  }
  reportConnection();
  const isNews = state.version > page.version || state.recent.length > page.recent.length;
  if (!isNews || !isIdle()) return;
  takeState(state);
  show();
  loadOverviewSoon();
}
