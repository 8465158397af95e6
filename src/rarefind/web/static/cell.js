// One cell: a text, a number, a vector's plot or a picture.

import { counted, element, shape } from "./dom.js";
import { requestFile } from "./server.js";

const PICTURE_PIXELS = 800;
const THUMBNAIL_PIXELS = 240;
const TINY_PIXELS = 64; // a picture this small is enlarged without blurring
const MOST_REQUESTS = 3; // of a browser's six connections, so that pictures never hold up an answer

const queue = []; // functions that each let one picture start
const drawings = new WeakMap();
let nRequests = 0;

/** A vector as a line, from its least value to its greatest, with a break at each gap. */
function vectorPlot(values) {
  const known = values.filter((value) => value !== null);
  const least = known.reduce((a, b) => Math.min(a, b));
  const span = known.reduce((a, b) => Math.max(a, b)) - least || 1;
  const steps = values.map((value, i) => {
    if (value === null) return "";
    const move = i === 0 || values[i - 1] === null ? "M" : "L";
    return `${move}${i} ${(1 - (value - least) / span).toFixed(3)}`;
  });
  const frame = { viewBox: `0 0 ${values.length - 1} 1`, preserveAspectRatio: "none" };
  const name = { role: "img", "aria-label": counted(values.length, "number") };
  return shape("svg", { class: "vector", ...frame, ...name }, shape("path", { d: steps.join("") }));
}

async function draw(frame, { text, picture }, size) {
  if (!frame.isConnected) return; // the user has moved on
  try {
    const bitmap = await createImageBitmap(await requestFile("picture", { ...picture, size }));
    const { width, height } = bitmap;
    const isTiny = Math.max(width, height) <= TINY_PIXELS;
    const canvas = element("canvas", { width, height, class: isTiny && "tiny", role: "img", "aria-label": text });
    canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap);
    frame.replaceChildren(canvas);
  } catch (error) {
    frame.classList.add("missing");
    frame.replaceChildren(`No picture: ${error.message}`);
  }
}

function startPictures() {
  while (queue.length && nRequests < MOST_REQUESTS) {
    nRequests += 1;
    queue.shift()();
  }
}

/** The frame has its size at once, so nothing moves when the picture arrives. A row's own goes before a grid's. */
function pictureFrame(shown, { isShort }) {
  const frame = element("div", { class: isShort ? "short picture" : "picture", title: shown.text });
  const turn = new Promise((start) => (isShort ? queue.push(start) : queue.unshift(start)));
  const drawing = turn.then(async () => {
    await draw(frame, shown, isShort ? THUMBNAIL_PIXELS : PICTURE_PIXELS);
    nRequests -= 1;
    startPictures();
  });
  drawings.set(frame, drawing);
  startPictures();
  return frame;
}

/** Resolves once each picture in the container is drawn, or says why it cannot be. */
export const picturesDrawn = (container) =>
  Promise.all([...container.querySelectorAll(".picture")].map((frame) => drawings.get(frame)));

function plainCell(shown, kind) {
  if (shown === null) return element("div", { class: `${kind} gap` }, "empty");
  if (shown.vector) return vectorPlot(shown.vector);
  return element("div", { class: `${kind} ${shown.exact ? "number" : "text"}`, title: shown.exact }, shown.text);
}

export const cell = (shown) => (shown?.picture ? pictureFrame(shown, { isShort: false }) : plainCell(shown, "cell"));

/** For a list or a grid. A thumbnail is as wide as the variable --thumbnail. Put it on the page before any `await`. */
export const shortCell = (shown) => (shown?.picture ? pictureFrame(shown, { isShort: true }) : plainCell(shown, "short"));
