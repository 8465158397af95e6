// The map: a sample of the rows, tinted by their closest label, with the labelled rows and this row on top.

import { byId } from "./dom.js";
import { colourOf } from "./theme.js";

const MARGIN = 9;
const REACH = 14; // how far from a point, in pixels, a click still opens it
const canvas = byId("map");
let drawn = {};

const pixel = ([across, up]) => [
  MARGIN + across * (drawn.width - 2 * MARGIN),
  MARGIN + (1 - up) * (drawn.height - 2 * MARGIN),
];

/** A canvas knows no CSS variables, so the page works each colour out. */
function resolved(colour) {
  canvas.style.color = colour;
  return getComputedStyle(canvas).color;
}

function draw(table, overview) {
  drawn = { table, overview, width: canvas.clientWidth, height: canvas.clientHeight };
  canvas.width = drawn.width * devicePixelRatio;
  canvas.height = drawn.height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const colours = overview?.classes.map(({ name }) => resolved(colourOf(name))) ?? [];
  const plain = resolved("var(--quiet)");
  context.globalAlpha = table.map.places.length > 500 ? 0.3 : 0.5;
  table.map.places.forEach((place, i) => {
    context.fillStyle = colours[overview?.closest[i]] ?? plain;
    const [x, y] = pixel(place);
    context.fillRect(x - 1.1, y - 1.1, 2.2, 2.2);
  });
  context.globalAlpha = 1;
  context.strokeStyle = resolved("var(--card)");
  overview?.labelled.places.forEach((place, i) => {
    context.fillStyle = colours[overview.labelled.classes[i]];
    context.beginPath();
    context.arc(...pixel(place), overview.labelled.places.length > 200 ? 2.6 : 3.8, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  });
}

/** This row's ring is an element of its own, so a new row needs no drawing. */
export function showMap({ table, overview, question }, { afresh = false } = {}) {
  if (afresh || table !== drawn.table || overview !== drawn.overview) draw(table, overview);
  byId("map-ring").hidden = !question;
  if (question) byId("map-ring").style.translate = pixel(question.place).map((at) => `${at}px`).join(" ");
}

function nearest({ rows, places }, [across, down], passedOver) {
  let best = { distance: REACH };
  places.forEach((place, i) => {
    const [x, y] = pixel(place);
    const distance = Math.hypot(x - across, y - down);
    if (distance < best.distance && !passedOver.has(rows[i])) best = { distance, row: rows[i] };
  });
  return best.row;
}

export function offerMap(onOpen) {
  canvas.onclick = ({ offsetX, offsetY }) => {
    const labelled = drawn.overview?.labelled ?? { rows: [], places: [] };
    const isLabelled = new Set(labelled.rows);
    // Unlabelled rows come first, or one label would hide its whole island.
    const click = [offsetX, offsetY];
    const row = nearest(drawn.table.map, click, isLabelled) ?? nearest(labelled, click, new Set());
    if (row) onOpen(row);
  };
}
