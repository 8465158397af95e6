// What the pointer and the keys do on the map: hover, open a row, select a region, zoom and move.

import { byId, element, figure } from "./dom.js";
import { dots, pan, ringedRow, zoom } from "./map.js";
import { notify } from "./messages.js";
import { request } from "./server.js";

const REACH = 14; // how far from a dot, in pixels, the pointer still means it
const LEAST_DRAG = 5; // pixels; a hand moves this much in a click
const REST_MILLISECONDS = 120; // on a dot, before its cells are fetched
const ZOOM_STEP = 2;
const WHEEL_PIXELS = 200; // that make one such step
const PAN_PIXELS = 40;
const TIP_CELLS = 3;
const TIP_PIXELS = 100; // the height that those take

const canvas = byId("map");
const tip = byId("map-tip");
const region = byId("map-region");
let press = null; // where a button went down
let lastClick = [-Infinity, -Infinity];
let tipTimer;

const pointer = (event) => [event.offsetX, event.offsetY];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/**
 * The dot that a click would open. Unlabelled ones come first, or one label would hide its whole island.
 * Another click there goes on to the next nearest, so that a dot under another can be reached too.
 */
function dotAt(at) {
  const near = dots().filter((dot) => distance(dot.at, at) < REACH);
  near.sort((a, b) => Boolean(a.label) - Boolean(b.label) || distance(a.at, at) - distance(b.at, at));
  if (distance(at, lastClick) >= 1) return near[0];
  return near[(near.findIndex(({ row }) => row === ringedRow()) + 1) % near.length];
}

function hideTip() {
  clearTimeout(tipTimer);
  tip.hidden = byId("map-spot").hidden = true;
  delete tip.dataset.row;
}

async function addCells(row) {
  const { cells } = await request("brief", { row }).catch(() => ({ cells: [] }));
  if (tip.dataset.row !== String(row)) return;
  const texts = cells.filter(({ value }) => value?.text).slice(0, TIP_CELLS);
  tip.append(...texts.map(({ name, value }) => element("div", { class: "clipped" }, `${name}: ${value.text}`)));
}

function showTip(at) {
  const dot = dotAt(at);
  if (!dot) return hideTip();
  if (tip.dataset.row === String(dot.row)) return;
  hideTip();
  const unlabelled = dot.closest ? `no label, closest to “${dot.closest}”` : "no label";
  tip.replaceChildren(element("strong", {}, `Row ${figure(dot.row)} · ${dot.label ?? unlabelled}`));
  const { left, top } = canvas.getBoundingClientRect();
  tip.style.left = `${left + 12}px`;
  tip.style.bottom = `${innerHeight - Math.max(top, TIP_PIXELS)}px`; // above the map, so that it hides no dot
  tip.dataset.row = dot.row;
  tip.hidden = byId("map-spot").hidden = false;
  byId("map-spot").style.translate = dot.at.map((value) => `${value}px`).join(" ");
  tipTimer = setTimeout(addCells, REST_MILLISECONDS, dot.row);
}

function showRegion(from, to) {
  region.hidden = false;
  region.style.translate = from.map((at, i) => `${Math.min(at, to[i])}px`).join(" ");
  region.style.width = `${Math.abs(from[0] - to[0])}px`;
  region.style.height = `${Math.abs(from[1] - to[1])}px`;
}

function endPress() {
  press = null;
  region.hidden = true;
}

export function offerMap({ open, openList }) {
  const select = (from, to) => {
    const isInside = ({ at }) => at.every((value, i) => (value - from[i]) * (value - to[i]) <= 0);
    const rows = dots().filter(isInside).map(({ row }) => row);
    if (rows.length) openList({ rows });
    else notify("There is no dot in that region.");
  };
  const click = (at) => {
    const dot = dotAt(at);
    lastClick = at;
    if (dot) open(dot.row);
  };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = { at: pointer(event), isPanning: event.shiftKey };
    canvas.setPointerCapture(event.pointerId);
    hideTip();
  };
  canvas.onpointermove = (event) => {
    if (!press) showTip(pointer(event));
    else if (press.isPanning) pan([-event.movementX, -event.movementY]);
    else if (distance(press.at, pointer(event)) >= LEAST_DRAG) showRegion(press.at, pointer(event));
  };
  canvas.onpointerup = (event) => {
    if (press && !region.hidden) select(press.at, pointer(event));
    else if (press && !press.isPanning) click(press.at);
    endPress();
  };
  canvas.onpointercancel = endPress;
  canvas.onpointerleave = hideTip;
  canvas.onwheel = (event) => {
    hideTip();
    const hasZoomed = zoom(ZOOM_STEP ** (-event.deltaY / WHEEL_PIXELS), pointer(event));
    if (hasZoomed) event.preventDefault(); // else the page scrolls on
  };
  byId("map-tools").onkeydown = (event) => {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!way) return;
    event.preventDefault();
    pan(way.map((sign) => sign * PAN_PIXELS));
  };
  byId("zoom-in").onclick = () => zoom(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
  byId("list-map").onclick = () => select([0, 0], [canvas.clientWidth, canvas.clientHeight]);
}
