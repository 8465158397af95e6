// What each key and button does. `turns.js` decides when it may.

import { askFor } from "./dialogs.js";
import { byId, counted, figure, focusNamed, showText } from "./dom.js";
import { seenRows } from "./list.js";
import { listing } from "./listing.js";
import { notify, sentence } from "./messages.js";
import { confirmNote, drafts, releaseNote, showNote } from "./notes.js";
import {
  aim, loadList, loadNext, loadRow, page, poll, postponeOverview, show, showDrafts, stateFields, subject, takeState,
} from "./page.js";
import { hasFailedChange, newChange, send, withdraw } from "./saving.js";
import { request } from "./server.js";
import { changeRow, countsForRow, inTurn, pressedAt } from "./turns.js";

/** Read the row on screen again. Only `changeRow` may bring up another. */
const refreshRow = () => (page.question ? loadRow(page.question.row) : show());

const noteSubject = (row) => `the note on row ${figure(row)}`;

/** A note whose answer is taken back is a draft again, so that it goes with the corrected answer. */
function keepNote(row, note) {
  if (note && !drafts.has(row)) drafts.set(row, note);
}

let lastOfList; // the latest answer for a list, which an undo puts back as it was

// What follows once each kind of change is on disk.
const AFTER = {
  async answer({ row, note }, { notice, isSaved }) {
    if (notice) notify(notice);
    if (!isSaved) return loadRow(row);
    const isOnScreen = row === page.question?.row;
    if (note !== null) {
      confirmNote(row, note);
      withdraw(noteSubject(row));
    }
    if (drafts.has(row)) await saveDraft(row); // it was written between a failed save and the next try
    await (isOnScreen ? loadNext() : refreshRow());
  },
  async label({ list, note, unticked }, { notice, isSaved }, action) {
    notify(notice);
    if (isSaved && note !== null) confirmNote(list, note);
    if (list !== page.list?.row) return refreshRow();
    listing.pass(unticked);
    lastOfList = { action, list, note, unticked };
    await loadNext();
  },
  settle: refreshRow,
  note({ row, note }) {
    confirmNote(row, note);
    if (row === page.question?.row) page.question.answer = { ...page.question.answer, note: note.trim() };
    show();
  },
  forget({ row }, { note }) {
    keepNote(row, note);
    return refreshRow();
  },
  undo({ target, description }, { row, note }) {
    notify(`Undone: ${description}.`);
    if (target === lastOfList?.action) {
      listing.restore(JSON.parse(lastOfList.list), lastOfList.unticked);
      keepNote(lastOfList.list, lastOfList.note);
      return loadNext();
    }
    keepNote(row, note);
    const rowToShow = row ?? page.question?.row;
    return rowToShow ? loadRow(rowToShow) : loadNext();
  },
  rename({ old }, { mergedInto }) {
    if (mergedInto) notify(`“${old}” is merged into “${mergedInto}”. Undo parts them again.`);
    return refreshRow();
  },
  mark: refreshRow,
};

/** Save a change, and go on only once it is on disk. */
async function save(change) {
  postponeOverview();
  const reply = await send(change, stateFields());
  if (reply) {
    takeState(reply);
    await AFTER[change.name](change.fields, reply, change.action);
  } else {
    show();
    poll(); // to learn whether another try can work
  }
}

const saveDraft = (row) => save(newChange("note", { row, note: drafts.get(row) }, noteSubject(row)));

function leaveRow(action) {
  releaseNote();
  return changeRow(async () => {
    releaseNote(); // an earlier turn may have filled the box again
    await action();
    showNote(subject()); // the action may have failed, and left the row as it was
    showDrafts();
  });
}

/** `seen` tells the server what the user knew of the row, so that no answer from elsewhere is replaced unseen. */
function rowChange({ row, answer, dispute }, given) {
  return newChange("answer", { ...given, row, seen: answer?.label ?? null, settles: Boolean(dispute && given.label) });
}

function listChange({ row: list }, given, time) {
  const { ticked, unticked } = seenRows(time);
  const name = `the answers for ${counted(ticked.length, "row")}, from row ${figure(ticked[0])}`;
  return newChange("label", { ...given, list, rows: ticked, unticked }, name);
}

function saveAnswer(label, { isNew = false, time } = {}) {
  const { row } = subject();
  const given = { label, isNew };
  const change = page.list ? listChange(page.list, given, time) : rowChange(page.question, given);
  return leaveRow(() => {
    // An earlier turn may have saved the draft. Settling takes no note, so the draft then follows by itself.
    change.fields.note = change.fields.settles ? null : (drafts.get(row) ?? null);
    return save(change);
  });
}

function mayAnswer(event) {
  if (!countsForRow(event)) return false;
  if (!page.list || seenRows(pressedAt(event)).ticked.length) return true;
  notify("Nothing was labelled, because no row that has been on screen is ticked.");
  return false;
}

/** No label is a skip. */
export function answer(label, event) {
  if (mayAnswer(event)) saveAnswer(label, { time: pressedAt(event) });
}

/** A row that has its answer needs no class key to save its note. */
export function saveNote(row) {
  if (page.question?.answer && drafts.has(row)) inTurn(() => drafts.has(row) && saveDraft(row));
}

export function retry(change) {
  const { row } = change.fields;
  const hasNewerText = change.name === "note" && drafts.has(row);
  leaveRow(() => (hasNewerText ? saveDraft(row) : save(change)));
}

export function forget(event) {
  if (!countsForRow(event)) return;
  const change = newChange("forget", { row: page.question.row });
  inTurn(() => save(change));
}

export function undo(event) {
  const isSecondClick = event.detail > 1;
  if (isSecondClick && !countsForRow(event)) return;
  leaveRow(async () => {
    if (page.undo && !hasFailedChange()) {
      const { action, description } = page.undo;
      return save(newChange("undo", { target: action, description }, "Undo"));
    }
    notify(page.undo ? "Nothing was undone. First save or discard the change that failed." : "There is nothing to undo.");
  });
}

export function open(row) {
  document.activeElement.blur();
  return leaveRow(() => (row ? loadRow(row) : loadNext()));
}

const tryList = (source) => loadList(source).catch((error) => notify(sentence(error.message)));

export function openList(source) {
  document.activeElement.blur();
  leaveRow(() => tryList(source));
}

/** The class is looked up in its turn, since an answer that is still on its way may change it. */
export function listLikely() {
  leaveRow(() => tryList({ like: page.like }));
}

/** The box keeps the keyboard until the rows are there, so a search that fails can be corrected at once. */
export function search(event) {
  event.preventDefault();
  const box = byId("find");
  const text = box.value;
  leaveRow(async () => {
    try {
      await loadList({ search: text });
      if (box.value === text) box.blur();
    } catch (error) {
      showText("find-error", sentence(error.message));
    }
  });
}

export function closeList() {
  leaveRow(() => {
    listing.end();
    return loadNext();
  });
}

export function chooseGoal(goal, like) {
  leaveRow(() => {
    const isListingLike = like !== undefined && page.list && listing.source.like !== undefined;
    if (isListingLike) listing.start({ like });
    else {
      aim(goal, like ?? page.like);
      listing.end();
    }
    return loadNext();
  });
}

export function mark(label, normal) {
  inTurn(() => save(newChange("mark", { label, normal }, `the role of “${label}”`)));
}

export function settle(key, label, place) {
  inTurn(() => save(newChange("settle", { key, label }, `the answer for ${place}`)));
}

/** The class that this text names, if any. The server alone knows when two spellings are one name. */
async function classNamed(typed) {
  if (!typed) return null;
  const reply = await request("find", { name: typed }).catch(() => ({ name: null }));
  return reply.name;
}

/** The prompt opens at once, even while the row is changing, so that what is typed next cannot run as commands. */
export async function nameClass() {
  const label = await askFor({
    title: byId("answering-title").textContent,
    hint: "Any name will do. You can rename or merge classes later.",
    choices: page.classes.map(({ name }) => name),
    accept: async (typed) => ((await classNamed(typed)) ? "Use this class" : "Create class"),
    allow: mayAnswer,
    suggestion: inTurn(() => page.question?.suggestedName),
  });
  if (label && subject()) saveAnswer(label, { isNew: true });
}

export async function rename(old) {
  const opener = document.activeElement.dataset.name;
  const typed = await askFor({
    title: `Rename “${old}”`,
    hint: "Type a new name, or the name of another class to merge into it.",
    value: old,
    choices: page.classes.map(({ name }) => name).filter((name) => name !== old),
    accept: async (text) => (((await classNamed(text)) ?? old) === old ? "Rename" : "Merge"),
  });
  focusNamed(byId("editor-classes"), opener); // the list may have been redrawn behind the prompt
  if (typed) inTurn(() => save(newChange("rename", { old, new: typed }, `the new name of “${old}”`)));
}

export async function goToRow() {
  const typed = await askFor({
    title: "Go to row",
    hint: `A number from 1 to ${figure(page.table.nRows)}.`,
    accept: () => "Open",
  });
  const digits = typed?.replace(/[\s,.'](?=\d{3})/g, "");
  if (/^0*[1-9]\d{0,14}$/.test(digits)) open(Number(digits));
  else if (typed) notify(`“${typed}” is not a row number.`);
}
