// What the page knows, and how it gets it from the server and shows it.

import { picturesDrawn } from "./cell.js";
import { showClasses, showEditor } from "./classes.js";
import { showContext } from "./context.js";
import { showCurve } from "./curve.js";
import { showDisagreements } from "./disagreements.js";
import { byId, figure, randomName, showText } from "./dom.js";
import { labelledClasses, showGoals, showHint } from "./goals.js";
import { showHistory } from "./history.js";
import { KeptMap } from "./kept.js";
import { showList } from "./list.js";
import { listing } from "./listing.js";
import { showMap } from "./map.js";
import { notify, sentence } from "./messages.js";
import { drafts, showNote } from "./notes.js";
import { showColumns, showNoRow, showRow } from "./row.js";
import { reportConnection, showSaving } from "./saving.js";
import { Unreachable, request } from "./server.js";
import { takeColours } from "./theme.js";
import { isIdle } from "./turns.js";

// Estimates wait until the row is drawn. They are then worked out in the time that the user needs to see it.
const OVERVIEW_DELAY_MILLISECONDS = 30;
const HISTORY_STEP = 30;
const NO_ROW = "No row is left to ask about here. Choose another goal, or take your results above.";

export const page = {
  goal: null,
  like: null, // the class that More like collects, or would collect
  question: null,
  list: null, // shown in place of a question
  version: -1,
  classes: [],
  recent: [],
  estimates: new Map(),
  nRecent: HISTORY_STEP,
  handlers: {}, // the actions, for the drawn controls to call
};

/** The goal, its class and the row on screen, for a reload. */
export const place = new KeptMap("place");

/** This tab's name, under which it holds its rows and undoes its changes. A copy of the tab finds none to inherit. */
const holder = place.get("holder") ?? randomName();
place.delete("holder");
addEventListener("pagehide", () => place.set("holder", holder));

let overviewTimer;

const collected = () => (page.goal === "collect" ? page.like : null);

/** The fields of any request whose reply is a state. */
export const stateFields = () => ({ recent: page.nRecent, like: collected(), holder });

/** What an answer or a note would be for. */
export const subject = () => page.question ?? page.list;

export function aim(goal, like = page.like) {
  Object.assign(page, { goal, like });
  place.set("goal", goal).set("like", like);
}

function classToSuggest() {
  const names = labelledClasses(page).map(({ name }) => name);
  const given = page.recent.map(({ label }) => label);
  const latest = [listing.source?.like, ...given, ...names].filter((name) => names.includes(name));
  const ofInterest = latest.find((label) => !page.estimates.get(label)?.normal);
  return page.question?.following?.like ?? page.question?.answer?.label ?? ofInterest ?? latest[0] ?? null;
}

/** A draft on another row would be out of sight, so a button leads to it. */
export function showDrafts() {
  const row = [...drafts.keys()].find((other) => other !== subject()?.row);
  const button = byId("to-draft");
  button.hidden = row === undefined;
  const isOnRow = typeof row === "number";
  button.textContent = `Unsaved note: ${isOnRow ? `row ${figure(row)}` : "a list"}`;
  button.onclick = () => (isOnRow ? page.handlers.open(row) : page.handlers.openList(JSON.parse(row)));
  showSaving();
}

export function show() {
  if (page.goal !== "collect") page.like = classToSuggest();
  showGoals(page);
  showClasses(page, page.handlers.answer);
  showHistory(page, page.handlers.open);
  if (byId("editor").open) showEditor(page, page.handlers);
  showDisagreements(page, page.handlers);
  showMap(page);
  showDrafts();
  byId("progress").textContent = page.progress;
  // Not `disabled`: a U that follows the first answer closely has something to undo by the time of its turn.
  byId("undo").ariaDisabled = !page.undo;
  byId("undo").title = page.undo ? `Undo: ${page.undo.description}` : "";
  byId("edit-classes").disabled = !page.classes.length;
  byId("new-class").disabled = byId("note").disabled = !subject();
  byId("skip").disabled = !page.question;
  byId("back-to-list").hidden = !listing.source;
  byId("answering-title").textContent = page.list ? "What are the ticked rows?" : "What is this row?";
  byId("note").placeholder = page.list ? "A note on the ticked rows" : "A note on this row";
}

/** The goal follows its class through a rename or a merge, and gives way to Auto when it has lost its classes. */
function keepGoalPossible({ asked, now }) {
  const { title, nClasses } = page.table.goals.find(({ name }) => name === page.goal);
  const isAboutLike = asked !== null && asked === collected();
  if (labelledClasses(page).length < nClasses || (isAboutLike && now === null)) {
    notify(`A class that ${title} needs has no label any more. Back to Auto.`);
    aim("auto");
  } else if (isAboutLike && now !== asked) {
    notify(`“${asked}” is now “${now}”, and ${title} goes on with it.`);
    aim(page.goal, now);
  }
}

export function takeState({ state }) {
  const { like, ...known } = state;
  if (known.version < page.version) return;
  Object.assign(page, known);
  takeColours(known.classes);
  keepGoalPossible(like);
}

export const postponeOverview = () => clearTimeout(overviewTimer);

async function loadOverview() {
  try {
    page.overview = await request("overview", { goal: page.goal, like: collected() });
  } catch (error) {
    byId("advice").textContent = error instanceof Unreachable ? "" : sentence(error.message);
    return;
  }
  page.estimates = new Map(page.overview.classes.map((estimate) => [estimate.name, estimate]));
  showCurve(page.overview);
  byId("advice").textContent = page.overview.advice;
  for (const id of ["verdict", "audit"]) showText(id, page.overview[id]);
  show();
}

function loadOverviewSoon() {
  postponeOverview();
  overviewTimer = setTimeout(loadOverview, OVERVIEW_DELAY_MILLISECONDS);
}

/** Put a question or a list on screen or, with neither, the reason. */
async function present({ question = null, list = null }, reason = NO_ROW) {
  Object.assign(page, { question, list });
  if (question) {
    showRow(question);
    showContext(question, page.handlers);
  } else showNoRow(reason);
  showList(list, listing.unticked);
  byId("search").value = "";
  place.set("row", question?.row);
  showNote(subject());
  show();
  loadOverviewSoon();
  if (question) await picturesDrawn(byId("cells"));
}

export async function loadRow(row) {
  let reply;
  try {
    reply = await request("row", { row });
  } catch (error) {
    return subject() ? notify(sentence(error.message)) : present({}, sentence(error.message));
  }
  const following = row === page.question?.row ? page.question.following : undefined;
  await present({ question: { following, ...reply.question } });
}

/** Show the list from this source, or fail and leave all as it is. Any but the list under way starts afresh. */
export async function loadList(source) {
  const isUnderWay = listing.isOn(source);
  const list = await request("list", { ...source, passed: isUnderWay ? listing.passed : [], holder });
  if (!isUnderWay) listing.start(source);
  await present({ list: { ...list, row: JSON.stringify(source) } });
}

/** Show the next part of the list under way, or else the goal's next question. */
export async function loadNext() {
  try {
    if (listing.source) return await loadList(listing.source);
  } catch (error) {
    notify(`The list is closed. ${sentence(error.message)}`);
    listing.end();
  }
  let reply;
  try {
    reply = await request("question", { goal: page.goal, like: collected(), holder });
  } catch (error) {
    return present({}, sentence(error.message));
  }
  await present(reply);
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
  let reply;
  try {
    reply = await request("state", stateFields());
  } catch (error) {
    return reportConnection(error);
  }
  reportConnection();
  if (reply.state.preparing !== page.preparing) {
    page.preparing = reply.state.preparing;
    showHint(page);
  }
  const isNews = reply.state.version > page.version || reply.state.recent.length > page.recent.length;
  if (!isNews || !isIdle()) return;
  takeState(reply);
  show();
  loadOverviewSoon();
}
