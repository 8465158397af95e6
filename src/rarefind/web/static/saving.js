// Sending changes, and showing which are not on disk yet.

import { WORDS } from "./channel.js";
import { byId, figure, randomName } from "./dom.js";
import { KeptMap } from "./kept.js";
import { clearFailure, showFailure } from "./messages.js";
import { drafts } from "./notes.js";
import { Refused, Unreachable, request } from "./server.js";

const SLOW_MILLISECONDS = 4000; // a save takes a few, unless the server is suspended or the project is locked
const CUT_SHORT = "The page was reloaded before rarefind had confirmed it.";

// The changes that are not confirmed, by subject. One stays here until it is saved, replaced or discarded.
const unconfirmed = new KeptMap("changes");
let sending = null;
let connectionError = null;
let hasSavedAny = false;
let onRetry;

const failed = () => [...unconfirmed.values()].filter((change) => change.action !== sending?.action);

export const hasFailedChange = () => failed().length > 0;

function saveState() {
  if (sending) return ["saving", "Saving…"];
  if (hasFailedChange()) return ["failed", "Not saved"];
  if (drafts.size) return ["draft", "A note is not saved"];
  return hasSavedAny ? ["saved", "✓ All answers saved"] : ["", ""];
}

/** The header and the banner follow from what is unconfirmed, so that neither can claim too much. */
export function showSaving() {
  [byId("save-state").dataset.state, byId("save-state").textContent] = saveState();
  const [change] = failed();
  if (change) {
    const canRetry = !connectionError && !change.isRefused;
    showFailure(`Not saved: ${change.subject}.`, connectionError?.message ?? change.message ?? CUT_SHORT, {
      retry: canRetry ? () => onRetry(change) : null,
      discard: () => withdraw(change.subject),
    });
  } else if (connectionError) showFailure("Answers cannot be saved now.", connectionError.message);
  else if (sending?.isSlow) showFailure("Not saved yet.", WORDS.slow);
  else clearFailure();
}

/** A change to send. A later change with the same subject replaces one that has failed. */
export function newChange(name, fields, subject = `the answer for row ${figure(fields.row)}`) {
  return { name, fields, subject, action: randomName() };
}

/** Resolves to the reply once the change is on disk, or to null. Its `action` keeps a second try from doubling it. */
export async function send(change, context) {
  unconfirmed.set(change.subject, change);
  sending = { action: change.action, isSlow: false };
  const timer = setTimeout(() => {
    sending.isSlow = true;
    showSaving();
  }, SLOW_MILLISECONDS);
  showSaving();
  try {
    const reply = await request(change.name, { ...change.fields, ...context, action: change.action });
    unconfirmed.delete(change.subject);
    connectionError = null;
    hasSavedAny = true;
    return reply;
  } catch (error) {
    unconfirmed.set(change.subject, { ...change, message: error.message, isRefused: error instanceof Refused });
    connectionError = error instanceof Unreachable ? error : null;
    return null;
  } finally {
    clearTimeout(timer);
    sending = null;
    showSaving();
  }
}

/** Forget a failed change, which the user has given up or a later change has saved. */
export function withdraw(subject) {
  unconfirmed.delete(subject);
  showSaving();
}

/** Say how the latest look at the server went: with its error, or with none. */
export function reportConnection(error = null) {
  if (error?.message === connectionError?.message) return;
  connectionError = error;
  showSaving();
}

export function offerSaving({ hasAnswers, retry }) {
  hasSavedAny = hasAnswers;
  onRetry = retry;
  showSaving();
}
