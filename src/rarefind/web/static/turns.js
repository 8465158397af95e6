// When the user's input counts.
//
// The page is in one of three phases:
//
//   changing  an action that may replace the row is waiting or running
//   settling  the row has arrived, but has not been on screen for long enough to be seen
//   ready     an answer is meant for the row on screen
//
// A list of rows takes the row's place here, and `list.js` keeps track of which of its rows have been seen.
// An answer is refused, with a notice, unless the page was ready when the key or button was pressed. Any other action
// waits for its turn, so none is dropped and none overtakes another.

import { notify } from "./messages.js";

const SEEING_MILLISECONDS = 250; // about the time that a person takes to react to anything on a screen

let lastTurn = Promise.resolve();
let nWaiting = 0;
let phase = "changing";
let readySince = Infinity;
let latestChange;
let keyPress;

addEventListener("keydown", (event) => (keyPress = event), { capture: true });

function showBusy() {
  document.body.ariaBusy = nWaiting > 0 || phase !== "ready";
}

/** Resolves once what is on the page now can have been seen. A hidden tab draws no frames, so it waits. */
export async function timeToSee() {
  await new Promise(requestAnimationFrame); // this frame draws it
  await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve, SEEING_MILLISECONDS));
}

async function settle(change) {
  phase = "settling";
  showBusy();
  await timeToSee();
  if (change !== latestChange) return;
  phase = "ready";
  readySince = performance.now();
  showBusy();
}

/** Run an action that keeps the row on screen, after those that came before it. */
export function inTurn(action) {
  nWaiting += 1;
  showBusy();
  const turn = lastTurn.then(action).finally(() => {
    nWaiting -= 1;
    showBusy();
  });
  lastTurn = turn.catch(() => {}); // the caller gets the error, and the next action still runs
  return turn;
}

/** Run an action that may show another row. No answer counts from now until that row has been seen. */
export function changeRow(action) {
  const change = Symbol();
  latestChange = change;
  phase = "changing";
  return inTurn(action).finally(() => {
    if (change === latestChange) settle(change);
  });
}

export const isIdle = () => nWaiting === 0;

/** A busy browser delivers a key late, and the click that the key makes has the time of delivery. */
export function pressedAt(event) {
  const isFromKey = keyPress !== undefined && keyPress.eventPhase !== Event.NONE;
  return isFromKey ? keyPress.timeStamp : event.timeStamp;
}

/** Whether the user could see the row when causing this event. If not, say that it did nothing. */
export function countsForRow(event) {
  if (phase === "ready" && pressedAt(event) >= readySince) return true;
  notify("That did not count, because the row was still changing. Look at the row, then try again.");
  return false;
}
