// The row under question, column by column.

import { cell } from "./cell.js";
import { breakable, byId, counted, element, figure } from "./dom.js";
import { histogram } from "./histogram.js";
import { colourOf } from "./theme.js";

const NARROW_CHARACTERS = 48; // three lines of a narrow cell; longer text takes the other cells' room
const OPEN_CHARACTERS = 300; // a longer text of the closest labelled row starts folded
const SCREEN_CHARACTERS = 600; // the marks of a longer text may be out of sight, so they are listed above it
const MOST_SLOTS = 8; // listed; the others show their examples as tooltips

const isWide = (column) => column.parts || column.value?.picture || column.value?.text?.length > NARROW_CHARACTERS;

function markedText(parts) {
  const nodes = parts.map(({ text, mark, examples }) => {
    if (mark === "term") return element("mark", {}, text);
    return mark === "slot" ? element("span", { class: "slot", title: examples.join(", ") }, text) : text;
  });
  return element("div", { class: "cell" }, ...nodes);
}

function markedWords({ parts, value }) {
  const words = new Set(parts.filter(({ mark }) => mark === "term").map(({ text }) => text));
  if (!words.size || value.text.length <= SCREEN_CHARACTERS) return null;
  return element("small", {}, "Marked below:", ...[...words].flatMap((word) => [" ", element("mark", {}, word)]));
}

/** What the other lines of a template have where this one is underlined. */
function variation({ template, parts }) {
  const slots = parts.filter(({ examples }) => examples?.length);
  if (!slots.length) return null;
  const lines = slots.slice(0, MOST_SLOTS).flatMap(({ text, examples }) => [
    element("dt", { class: "clipped" }, element("span", { class: "slot" }, text)),
    element("dd", { class: "clipped" }, examples.join(" · ")),
  ]);
  const title = element("summary", {}, `What varies among ${counted(template.nRows, "line")}`);
  return element("details", { open: "" }, title, element("dl", {}, ...lines));
}

/** A text takes the whole width, under its column's name. */
function textCell(column, closest) {
  const isShort = (column.closest?.text?.length ?? 0) <= OPEN_CHARACTERS;
  const title = closest && element("summary", {}, `Closest label: “${closest.label}”`);
  return element(
    "td",
    { class: "own prose", colspan: 4 },
    column.parts && markedWords(column),
    column.parts ? markedText(column.parts) : cell(column.value),
    column.rarity && element("small", {}, column.rarity),
    column.unused && element("small", {}, `Not used: ${column.unused}`),
    column.template && variation(column),
    closest && element("details", { open: isShort && "" }, title, cell(column.closest)),
  );
}

/** A picture stands beside that of the closest labelled row. */
function pictureCell(column, closest) {
  const captioned = (shown, ...caption) => element("figure", {}, cell(shown), element("figcaption", {}, ...caption));
  const own = captioned(column.value, column.value.text);
  const other = closest && column.closest && captioned(column.closest, `Closest label: “${closest.label}”`);
  return element("td", { class: "own prose", colspan: 4 }, element("div", { class: "pictures" }, own, other));
}

/** A standing against an entity's history has a phrase that says both. */
function nameAndValue({ name, value, phrase, rarity }) {
  const note = rarity && element("small", {}, rarity);
  if (phrase) return [element("th", { scope: "row", colspan: 2, title: name }, phrase, note)];
  return [element("th", { scope: "row" }, ...breakable(name)), element("td", { class: "own" }, cell(value), note)];
}

function columnLine(column, closest) {
  const line = { class: column.rarity ? "unusual" : column.unused ? "unused" : null };
  if (isWide(column)) {
    const heading = element("th", { class: "above", colspan: 4, scope: "row" }, column.name);
    const wideCell = column.value.picture ? pictureCell : textCell;
    return [element("tr", line, heading), element("tr", line, wideCell(column, closest))];
  }
  const unused = column.unused && element("small", {}, `Not used: ${column.unused}`);
  const isSame = JSON.stringify(column.closest) === JSON.stringify(column.value);
  return element(
    "tr",
    line,
    ...nameAndValue(column),
    element("td", {}, column.histogram && histogram(column.histogram), unused),
    element("td", { class: isSame ? "same" : null }, closest && cell(column.closest)),
  );
}

function closestHeading(closest) {
  const title = [element("span", { class: "mark other" }), " Closest label"];
  if (!closest) return title;
  const dot = element("span", { class: "dot", "--colour": colourOf(closest.label) });
  const batch = closest.batch ? ` of ${closest.batch}` : "";
  const hover = `Row ${figure(closest.row)}${batch}: ${closest.label}`;
  return [...title, element("span", { class: "clipped", title: hover }, dot, ` “${closest.label}”`)];
}

export function showColumns(question) {
  const nShown = question.columns.length;
  byId("cells").classList.toggle("all-text", question.columns.every(isWide));
  byId("closest-heading").replaceChildren(...closestHeading(question.closest));
  byId("columns").replaceChildren(...question.columns.flatMap((column) => columnLine(column, question.closest)));
  const part = nShown < question.nColumns ? `${figure(nShown)} of ` : "";
  byId("column-count").textContent = `${part}${counted(question.nColumns, "column")}, most unusual first`;
  byId("more-columns").disabled = nShown >= question.nColumns;
}

export function showRow(question) {
  byId("question").hidden = false;
  byId("no-question").hidden = true;
  byId("row-title").textContent = `Row ${figure(question.row)}`;
  byId("row-id").textContent = question.id === null ? "" : `${question.idColumn} ${question.id}`;
  byId("reason").textContent = question.reason;
  const { answer } = question;
  byId("row-answer").hidden = byId("forget").hidden = !answer;
  byId("row-answer").textContent = answer?.label ? `Labelled “${answer.label}”` : "Skipped";
  byId("cells").scrollTop = 0;
  showColumns(question);
}

export function showNoRow(text) {
  byId("question").hidden = true;
  byId("no-question").hidden = false;
  byId("no-question").textContent = text;
}
