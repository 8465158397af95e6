// The note box. Text that is typed and not yet on disk is a draft, which belongs to its row until it is saved.
// A list has a draft too, for all the rows that its next answer labels: its `row` is its source, as JSON.

import { byId } from "./dom.js";
import { KeptMap } from "./kept.js";

const box = byId("note");
let owner = null; // the question whose note is in the box; none while the row is changing

export const drafts = new KeptMap("drafts");

const savedNote = (question) => question.answer?.note ?? "";

function keepDraft() {
  if (!owner) return;
  if (box.value.trim() === savedNote(owner)) drafts.delete(owner.row);
  else drafts.set(owner.row, box.value);
}

/** Empty the box for a change of row. What is typed from now on is for the row that appears. */
export function releaseNote() {
  if (owner) box.value = "";
  owner = null;
}

export function showNote(question) {
  if (!question) return releaseNote();
  const typedAhead = owner ? "" : box.value;
  const earlier = drafts.get(question.row) ?? savedNote(question);
  const text = [earlier, typedAhead].filter(Boolean).join(" ");
  // Writing to the box moves the caret, and a space at the end may be the middle of a sentence being typed.
  const isShown = text === box.value || (owner?.row === question.row && text === box.value.trim());
  if (!isShown) box.value = text;
  owner = question;
  keepDraft();
}

/** `note` is on disk. A draft that has grown since it was sent stays a draft. */
export function confirmNote(row, note) {
  if (owner?.row === row) owner = { ...owner, answer: { note: note.trim() } };
  if (drafts.get(row) === note) drafts.delete(row);
  if (owner?.row === row) keepDraft();
}

/** `onLeave` gets the row whose note was being written, when the user presses Enter or goes elsewhere. */
export function offerNoteBox({ onType, onLeave }) {
  box.oninput = () => {
    keepDraft();
    onType();
  };
  box.onblur = () => owner && onLeave(owner.row);
}
