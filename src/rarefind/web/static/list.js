// Many rows at once: a list, or a grid of pictures. An answer is for the ticked rows that have been on screen.

import { picturesDrawn, shortCell } from "./cell.js";
import { breakable, byId, counted, element, figure } from "./dom.js";
import { colourOf } from "./theme.js";
import { countsForRow, timeToSee } from "./turns.js";

const WHOLE = 0.9; // of a line in view; zoom leaves fractions of a pixel outside
const [NARROWEST, WIDEST] = [7, 70]; // characters, by which the columns share the width

const body = byId("list-rows");
let lines = new Map(); // for each unanswered row's element: its `row`, `box`, and `seenAt` once it has been seen
let lastClicked = null;
let handlers;

/** A line is seen once it has been in view, with its pictures and with no dialog over it, for as long as a row needs. */
async function watch({ target, intersectionRatio }) {
  const line = lines.get(target);
  if (!line || line.seenAt) return;
  const stay = Symbol();
  line.stay = stay;
  if (intersectionRatio < WHOLE) return;
  await picturesDrawn(target);
  await timeToSee();
  if (line.stay !== stay || document.querySelector("dialog[open]")) return;
  line.seenAt = performance.now();
  target.classList.remove("unseen");
  showCount();
}

const observer = new IntersectionObserver((entries) => entries.forEach(watch), { threshold: WHOLE });

function watchAnew() {
  observer.disconnect();
  for (const node of lines.keys()) observer.observe(node);
}

/** The rows that had been seen by this time, with a tick and without. */
export function seenRows(time = Infinity) {
  const seen = [...lines.values()].filter(({ seenAt }) => seenAt <= time);
  const rowsWith = (isTicked) => seen.filter(({ box }) => box.checked === isTicked).map(({ row }) => row);
  return { ticked: rowsWith(true), unticked: rowsWith(false) };
}

function showCount() {
  const boxes = [...lines.values()].map(({ box }) => box);
  const nTicked = boxes.filter((box) => box.checked).length;
  const nReady = seenRows().ticked.length;
  byId("tick-all").checked = nTicked > 0;
  byId("tick-all").indeterminate = nTicked > 0 && nTicked < boxes.length;
  byId("list-count").textContent = boxes.length ? `${counted(nReady, "row")} will get the class.` : "";
  byId("list-unseen").textContent = nTicked > nReady ? `Scroll to add ${figure(nTicked - nReady)} more.` : "";
}

function setTicks(some, isTicked) {
  for (const { box } of some) box.checked = isTicked;
  handlers.tick(some.map(({ row }) => row), isTicked);
  showCount();
}

/** With Shift, a click also sets the lines since the last one. */
function onTick(line, event) {
  if (!countsForRow(event)) return event.preventDefault();
  const all = [...lines.values()];
  const ends = [line, event.shiftKey && all.includes(lastClicked) ? lastClicked : line].map((end) => all.indexOf(end));
  setTicks(all.slice(Math.min(...ends), Math.max(...ends) + 1), line.box.checked);
  lastClicked = line;
}

function answerMark({ label }) {
  const words = label ?? "skipped";
  return element("span", { class: "dot", "--colour": colourOf(label), role: "img", "aria-label": words, title: words });
}

function listLine({ row, id, cells, answer }, isTicked, widths) {
  const name = `Row ${figure(row)}`;
  const box = element("input", { type: "checkbox", tabindex: "-1", "aria-label": name, checked: isTicked && "" });
  const link = { class: "plain", tabindex: "-1", title: `Open ${id ?? name}`, onclick: () => handlers.open(row) };
  const node = element(
    "tr",
    { class: answer ? "answered" : "unseen", "data-row": row },
    element("td", {}, answer ? answerMark(answer) : box),
    element("th", { scope: "row" }, element("button", link, figure(row))),
    ...cells.map(({ value }, i) => element("td", { "--width": widths[i] }, shortCell(value))),
  );
  if (answer) return node;
  const line = { row, box };
  lines.set(node, line);
  node.onclick = (event) => {
    if (event.target.matches("button")) return;
    if (event.target !== box) {
      if (!countsForRow(event)) return;
      box.checked = !box.checked;
    }
    onTick(line, event);
    box.focus({ preventScroll: true });
  };
  return node;
}

/** Each column's width in characters. A name may take two lines. */
function columnWidths(rows) {
  return rows[0]?.cells.map(({ name }, i) => {
    const longest = Math.max(...rows.map(({ cells }) => cells[i].value?.text?.length ?? 0), name.length / 2 + 2);
    return Math.min(Math.max(longest, NARROWEST), WIDEST);
  });
}

/** `list` is the server's, or null for none. */
export function showList(list, unticked = []) {
  lines = new Map();
  const rows = list?.rows ?? [];
  const widths = columnWidths(rows);
  byId("list").hidden = !list;
  body.replaceChildren(...rows.map((brief) => listLine(brief, !unticked.includes(brief.row), widths)));
  watchAnew();
  if (!list) return;
  body.scrollTop = 0;
  const table = byId("list-table");
  table.hidden = !rows.length;
  table.classList.toggle("grid", list.isGrid);
  byId("list-title").textContent = byId("list-title").title = list.title;
  byId("list-summary").textContent = list.summary;
  showCount();
  if (!rows.length) return;
  const heading = ({ name }, i) => element("th", { scope: "col", "--width": widths[i] }, ...breakable(name));
  byId("list-head").replaceChildren(...[...byId("list-head").children].slice(0, 2), ...rows[0].cells.map(heading));
}

/** The arrows go from line to line, or about the grid. Space is the checkbox's own key, and Enter opens its row. */
export function moveInRows(event) {
  const nodes = [...body.children];
  const at = nodes.indexOf(event.target.closest("#list-rows tr"));
  if (event.key === "Enter" && at >= 0) {
    event.preventDefault();
    return handlers.open(Number(nodes[at].dataset.row));
  }
  const { top, bottom } = body.getBoundingClientRect();
  const firstBelow = nodes.find((node) => node.getBoundingClientRect().bottom > bottom + 1);
  if (event.key === "PageDown" && firstBelow?.offsetTop > body.scrollTop) {
    event.preventDefault();
    body.scrollTop = firstBelow.offsetTop; // so each row is whole on one page
    return;
  }
  const perLine = nodes.filter((node) => node.offsetTop === nodes[0].offsetTop).length;
  const step = { ArrowDown: perLine, ArrowUp: -perLine, ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step || event.target.matches("select")) return;
  event.preventDefault();
  const isInView = (node) => node?.getBoundingClientRect().bottom > top + 1 && node.getBoundingClientRect().top < bottom;
  const next = isInView(nodes[at]) ? nodes[at + step] : nodes.find(isInView);
  next?.querySelector("input, button").focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

/** `tick` gets some rows and whether they are ticked now; `open` gets a row. */
export function offerList(given) {
  handlers = given;
  byId("tick-all").onclick = (event) => {
    if (countsForRow(event)) setTicks([...lines.values()], event.target.checked);
    else event.preventDefault();
  };
  document.addEventListener("close", watchAnew, { capture: true });
}
