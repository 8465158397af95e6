// A key presses the button, or enters the text box, whose `data-key` it is.

import { byId } from "./dom.js";
import { moveInRows } from "./list.js";

const TEXT_BOX = "input:not([type=checkbox])";
const LINE_PIXELS = 52; // one column of the row
const PAGE_SHARE = 0.85; // of the visible height, so that a line or two stay in sight

function moveInList(event) {
  const step = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!step || !event.target.matches("#history > button, #classes > button")) return;
  event.preventDefault();
  event.target[step]?.focus();
}

function scrollRow(event) {
  if (event.defaultPrevented || event.target.matches("select")) return;
  const cells = byId(byId("list").hidden ? "cells" : "list-rows");
  const page = PAGE_SHARE * cells.clientHeight;
  const pixels = { ArrowDown: LINE_PIXELS, ArrowUp: -LINE_PIXELS, PageDown: page, PageUp: -page }[event.key];
  if (!pixels) return;
  event.preventDefault();
  cells.scrollTop += pixels;
}

function leaveBox(event) {
  if (event.key === "Escape" && event.target.type === "search") {
    event.target.value = "";
    event.target.dispatchEvent(new Event("input"));
  }
  const isLeaving = event.key === "Escape" || (event.key === "Enter" && !event.target.form);
  if (isLeaving) event.target.blur();
}

function controlFor(event) {
  const controls = [...document.querySelectorAll("[data-key]")].filter((control) => control.checkVisibility());
  const withKey = (key) => controls.find((control) => control.dataset.key === key);
  // On a French keyboard the digits need Shift, and on a Russian one no letter matches, so try the key's place too.
  const isLatin = /^[a-z]$/i.test(event.key);
  const place = event.code.match(isLatin || event.shiftKey ? /^$/ : /^(?:Digit|Key)(.)$/)?.[1];
  return withKey(event.key.toLowerCase()) ?? withKey(place?.toLowerCase());
}

/** A button that the mouse has pressed gives up the focus, or Space would press it again for the next row. */
function releaseClickedButton(event) {
  const isByMouse = event.detail > 0;
  if (isByMouse && !event.target.closest("dialog")) event.target.closest("button")?.blur();
}

export function listenToKeys() {
  document.addEventListener("click", releaseClickedButton, { capture: true });
  document.addEventListener("keydown", (event) => {
    if (event.isComposing || document.querySelector("dialog[open]")) return;
    if (event.target.matches(TEXT_BOX)) return leaveBox(event);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    moveInList(event);
    if (!event.defaultPrevented && !byId("list").hidden) moveInRows(event);
    scrollRow(event);
    // A key that is held down must not label rows that nobody has looked at.
    if (event.repeat && event.key === "Enter") event.preventDefault();
    const control = (event.key.length === 1 || event.key === "Escape") && controlFor(event);
    if (!control) return;
    event.preventDefault();
    if (event.repeat) return;
    if (control.matches(TEXT_BOX)) control.focus();
    else control.click();
  });
}
