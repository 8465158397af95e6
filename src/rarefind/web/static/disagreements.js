// The rows to which people have given different classes.

import { byId, counted, element, refill } from "./dom.js";
import { colourOf } from "./theme.js";

const dialog = byId("disagreements");

function line({ row, key, place, answers }, { open, settle }) {
  const openRow = () => {
    dialog.close();
    open(row);
  };
  // The second click of a double click would land on the next row's buttons.
  const choice = ({ author, label }) =>
    element(
      "button",
      { onclick: (event) => event.detail > 1 || settle(key, label, place) },
      element("span", { class: "dot", "--colour": colourOf(label) }),
      element("span", { class: "clipped" }, label),
      element("span", { class: "quiet clipped" }, author),
    );
  const start = row === null
    ? element("span", { class: "quiet" }, place)
    : element("button", { onclick: openRow }, `Open ${place}`);
  return element("div", { "data-name": key }, start, ...answers.map(choice));
}

export function showDisagreements({ disagreements, nDisagreements }, handlers) {
  byId("to-disagreements").hidden = !nDisagreements;
  byId("to-disagreements").textContent = `${counted(nDisagreements, "disagreement")} to settle`;
  refill(byId("disagreement-list"), disagreements.map((each) => line(each, handlers)));
  if (!nDisagreements) dialog.close();
}

byId("to-disagreements").onclick = () => dialog.showModal();
