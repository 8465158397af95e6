// What went wrong, and passing notices.

import { byId } from "./dom.js";

const NOTICE_MILLISECONDS = 5000;
let noticeTimer;
let shownFailure = null;

export function sentence(text) {
  const start = text.startsWith("rarefind") ? text.charAt(0) : text.charAt(0).toUpperCase();
  return start + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

/** The banner stays until the user acts on it, or its cause has passed. */
export function showFailure(title, message, { retry = null, discard = null } = {}) {
  // A dialog would cover a new banner. A prompt stays, or the rest of what is being typed would run as commands.
  if (title !== shownFailure) for (const dialog of document.querySelectorAll("dialog[open]:not(#prompt)")) dialog.close();
  shownFailure = title;
  byId("failure-title").textContent = title;
  byId("failure-text").textContent = sentence(message);
  byId("retry").hidden = !retry;
  byId("retry").onclick = retry;
  byId("dismiss").textContent = discard ? "Discard" : "Dismiss";
  byId("dismiss").onclick = discard ?? clearFailure;
  byId("failure").hidden = false;
}

export function clearFailure() {
  shownFailure = null;
  byId("failure").hidden = true;
}

export function notify(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MILLISECONDS);
}
