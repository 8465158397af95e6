// What is known of a row besides its cells: a detector's class, a disagreement, its template and its entity's last rows.

import { shortCell } from "./cell.js";
import { byId, element, figure, showText } from "./dom.js";
import { colourOf } from "./theme.js";

// In a small window the row itself needs the room, so its entity's rows start folded.
byId("earlier").open = matchMedia("(min-height: 700px) and (min-width: 561px)").matches;

function earlierLine({ row, cells, answer }, open) {
  const dot = answer?.label && element("span", { class: "dot", "--colour": colourOf(answer.label) });
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, element("button", { class: "plain", onclick: () => open(row) }, figure(row))),
    element("td", { class: "clipped" }, dot, dot && ` ${answer.label}`),
    ...cells.map(({ value }) => element("td", {}, shortCell(value))),
  );
}

function showEarlier(earlier, open) {
  byId("earlier").hidden = !earlier;
  if (!earlier) return;
  byId("earlier-title").textContent = earlier.title;
  const names = ["Row", "Label", ...earlier.rows[0].cells.map(({ name }) => name)];
  byId("earlier-rows").replaceChildren(
    element("thead", {}, element("tr", {}, ...names.map((name) => element("th", { scope: "col" }, name)))),
    element("tbody", {}, ...earlier.rows.map((brief) => earlierLine(brief, open))),
  );
}

export function showContext({ row, columns, suggestion, dispute, earlier }, { open, openList }) {
  showText("suggestion", suggestion && `Detector: ${suggestion}`);
  const opinions = dispute?.map(({ author, label }) => `${author} said “${label}”`).join(", ");
  showText("dispute", dispute && `${opinions}. The class that you give now settles it.`);
  const shared = columns.find(({ template }) => template?.nRows > 1);
  byId("list-template").hidden = !shared;
  byId("list-template").onclick = () => openList({ template: shared.name, row });
  showEarlier(earlier, open);
}
