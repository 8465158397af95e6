// The map: a sample of the rows, tinted by their closest label, with the labelled rows and this row on top.

import { byId } from "./dom.js";
import { colourOf } from "./theme.js";

const MARGIN = 9;
const MOST_ZOOM = 64; // places have four decimals, so the closest two dots are then a few pixels apart
const canvas = byId("map");
const view = { zoom: 1, corner: [0, 0] }; // the place at the top left, counted from the whole map's top left
let drawn = {};

const span = () => [drawn.width - 2 * MARGIN, drawn.height - 2 * MARGIN].map((length) => length * view.zoom);

function pixel([across, up]) {
  const [width, height] = span();
  return [MARGIN + (across - view.corner[0]) * width, MARGIN + (1 - up - view.corner[1]) * height];
}

/** A canvas knows no CSS variables, so the page works each colour out. */
function resolved(colour) {
  canvas.style.color = colour;
  return getComputedStyle(canvas).color;
}

function draw() {
  const { table, overview, list } = drawn;
  Object.assign(drawn, { width: canvas.clientWidth, height: canvas.clientHeight });
  canvas.width = drawn.width * devicePixelRatio;
  canvas.height = drawn.height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const colours = overview?.classes.map(({ name }) => resolved(colourOf(name))) ?? [];
  const plain = resolved("var(--quiet)");
  const growth = Math.log2(view.zoom); // dots that have more room are drawn larger and stronger
  const side = 2.2 + 0.6 * growth;
  context.globalAlpha = (table.map.places.length > 500 ? 0.3 : 0.5) + 0.08 * growth;
  table.map.places.forEach((place, i) => {
    context.fillStyle = colours[overview?.closest[i]] ?? plain;
    const [x, y] = pixel(place);
    context.fillRect(x - side / 2, y - side / 2, side, side);
  });
  context.globalAlpha = 1;
  const disc = (place, radius) => {
    context.beginPath();
    context.arc(...pixel(place), radius, 0, 2 * Math.PI);
  };
  context.strokeStyle = resolved("var(--text)");
  for (const place of list?.places ?? []) {
    disc(place, side);
    context.stroke();
  }
  context.strokeStyle = resolved("var(--card)");
  overview?.labelled.places.forEach((place, i) => {
    context.fillStyle = colours[overview.labelled.classes[i]];
    disc(place, (overview.labelled.places.length > 200 ? 2.6 : 3.8) + 0.3 * growth);
    context.fill();
    context.stroke();
  });
}

/** This row's ring is an element of its own, so a new row needs no drawing. */
function placeRing() {
  const { question } = drawn;
  byId("map-ring").hidden = !question;
  if (question) byId("map-ring").style.translate = pixel(question.place).map((at) => `${at}px`).join(" ");
}

export function showMap({ table, overview, list, question }, { afresh = false } = {}) {
  const isNew = table !== drawn.table || overview !== drawn.overview || list !== drawn.list;
  Object.assign(drawn, { table, overview, list, question });
  if (afresh || isNew) draw();
  placeRing();
}

/** Move the view by these pixels, as far as the map goes. */
export function pan(pixels) {
  const lengths = span();
  view.corner = view.corner.map((at, i) => Math.min(Math.max(at + pixels[i] / lengths[i], 0), 1 - 1 / view.zoom));
  draw();
  placeRing();
}

/** Zoom by this factor, and keep what is at this pixel there. Returns whether anything has changed. */
export function zoom(factor, about = [drawn.width / 2, drawn.height / 2]) {
  const before = view.zoom;
  view.zoom = Math.min(Math.max(before * factor, 1), MOST_ZOOM);
  pan(about.map((at) => (at - MARGIN) * (view.zoom / before - 1)));
  return view.zoom !== before;
}

/** Every dot: its `row`, its pixel `at`, and its `label` or, if it has none, the `closest` one. */
export function dots() {
  const { table, overview } = drawn;
  const nameOf = (position) => overview?.classes[position]?.name;
  const { rows, places, classes } = overview?.labelled ?? { rows: [] };
  const labelled = rows.map((row, i) => ({ row, at: pixel(places[i]), label: nameOf(classes[i]) }));
  const isLabelled = new Set(rows);
  const { map } = table;
  const sampled = map.rows.map((row, i) => ({ row, at: pixel(map.places[i]), closest: nameOf(overview?.closest[i]) }));
  return [...sampled.filter(({ row }) => !isLabelled.has(row)), ...labelled];
}

export const ringedRow = () => drawn.question?.row;
