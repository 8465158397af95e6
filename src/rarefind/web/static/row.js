// The row under question, column by column.

import { byId, counted, element, figure, shape } from "./dom.js";
import { histogram } from "./histogram.js";
import { colourOf } from "./theme.js";

const NARROW_CHARACTERS = 48; // three lines of a narrow cell; longer text takes the other cells' room

const breakable = (name) => name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);

/** A vector as a line, from its least value to its greatest. */
function vectorPlot(values) {
  const least = values.reduce((a, b) => Math.min(a, b));
  const span = values.reduce((a, b) => Math.max(a, b)) - least || 1;
  const points = values.map((value, i) => `${i},${(1 - (value - least) / span).toFixed(3)}`).join(" ");
  const frame = { viewBox: `0 0 ${values.length - 1} 1`, preserveAspectRatio: "none" };
  const name = { role: "img", "aria-label": counted(values.length, "number") };
  return shape("svg", { class: "vector", ...frame, ...name }, shape("polyline", { points }));
}

function cell(shown) {
  if (shown === null) return element("div", { class: "cell gap" }, "empty");
  if (shown.vector) return vectorPlot(shown.vector);
  return element("div", { class: shown.exact ? "cell number" : "cell", title: shown.exact }, shown.text);
}

function columnLine(column, hasClosest) {
  const line = { class: column.rarity ? "unusual" : column.unused ? "unused" : null };
  const name = element("th", { scope: "row" }, ...breakable(column.name));
  const own = [cell(column.value), column.rarity && element("small", {}, column.rarity)];
  const unused = column.unused && element("small", {}, `Not used: ${column.unused}`);
  if (column.value?.text?.length > NARROW_CHARACTERS) {
    const closest = hasClosest && element("details", {}, element("summary", {}, "Closest labelled"), cell(column.closest));
    const text = element("td", { class: "own prose", colspan: 3 }, ...own, unused, closest);
    return element("tr", line, name, text);
  }
  const isSame = JSON.stringify(column.closest) === JSON.stringify(column.value);
  return element(
    "tr",
    line,
    name,
    element("td", { class: "own" }, ...own),
    element("td", {}, column.histogram && histogram(column.histogram), unused),
    element("td", { class: isSame ? "same" : null }, hasClosest && cell(column.closest)),
  );
}

function closestHeading(closest) {
  const title = [element("span", { class: "mark other" }), " Closest label"];
  if (!closest) return title;
  const dot = element("span", { class: "dot", "--colour": colourOf(closest.label) });
  const hover = `Row ${figure(closest.row)}: ${closest.label}`;
  return [...title, element("span", { class: "clipped", title: hover }, dot, ` “${closest.label}”`)];
}

export function showColumns(question) {
  const nShown = question.columns.length;
  byId("closest-heading").replaceChildren(...closestHeading(question.closest));
  byId("columns").replaceChildren(...question.columns.map((column) => columnLine(column, question.closest !== null)));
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
