// What each key and button does. `turns.js` decides when it may.

import { askFor } from "./dialogs.js";
import { byId, figure, focusNamed } from "./dom.js";
import { notify } from "./messages.js";
import { confirmNote, drafts, releaseNote, showNote } from "./notes.js";
import { aim, loadRow, page, poll, postponeOverview, show, showDrafts, stateFields, takeState } from "./page.js";
import { hasFailedChange, newChange, send, withdraw } from "./saving.js";
import { request } from "./server.js";
import { changeRow, countsForRow, inTurn } from "./turns.js";

/** Read the row on screen again. Only `changeRow` may bring up another. */
const refreshRow = () => (page.question ? loadRow(page.question.row) : show());

const noteSubject = (row) => `the note on row ${figure(row)}`;

/** A note whose answer is taken back is a draft again, so that it goes with the corrected answer. */
function keepNote(row, note) {
  if (note && !drafts.has(row)) drafts.set(row, note);
}

// What follows once each kind of change is on disk.
const AFTER = {
  async answer({ row, label, note }, { replaced }) {
    const isOnScreen = row === page.question?.row;
    if (note !== null) {
      confirmNote(row, note);
      withdraw(noteSubject(row));
    }
    if (drafts.has(row)) await saveDraft(row); // it was written between a failed save and the next try
    if (replaced && replaced !== label) {
      const where = isOnScreen && replaced !== page.question.answer?.label ? " elsewhere" : "";
      notify(`Row ${figure(row)} had been labelled “${replaced}”${where}. Undo brings that back.`);
    }
    await (isOnScreen ? loadRow() : refreshRow());
  },
  note({ row, note }) {
    confirmNote(row, note);
    if (row === page.question?.row) page.question.answer = { ...page.question.answer, note: note.trim() };
    show();
  },
  forget({ row }, { note }) {
    keepNote(row, note);
    return refreshRow();
  },
  undo({ description }, { row, note }) {
    notify(`Undone: ${description}.`);
    keepNote(row, note);
    return loadRow(row ?? page.question?.row);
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
    await AFTER[change.name](change.fields, reply);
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
    showNote(page.question); // the action may have failed, and left the row as it was
    showDrafts();
  });
}

function saveAnswer(label, { isNew = false } = {}) {
  const { row } = page.question;
  return leaveRow(() => save(newChange("answer", { row, label, isNew, note: drafts.get(row) ?? null })));
}

/** No label is a skip. */
export function answer(label, event) {
  if (countsForRow(event)) saveAnswer(label);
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
  return leaveRow(() => loadRow(row));
}

export function chooseGoal(goal, like) {
  leaveRow(() => {
    aim(goal, like ?? page.like);
    return loadRow();
  });
}

export function mark(label, normal) {
  inTurn(() => save(newChange("mark", { label, normal }, `the role of “${label}”`)));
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
    title: "What is this row?",
    hint: "Any name will do. You can rename or merge classes later.",
    choices: page.classes.map(({ name }) => name),
    accept: async (typed) => ((await classNamed(typed)) ? "Use this class" : "Create class"),
    allow: countsForRow,
    suggestion: inTurn(() => page.question?.suggestedName),
  });
  if (label && page.question) saveAnswer(label, { isNew: true });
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
