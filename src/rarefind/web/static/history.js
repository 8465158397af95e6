// The latest answers. Each opens its row, where the answer can be changed.

import { byId, element, figure, refill } from "./dom.js";
import { colourOf } from "./theme.js";

function whereabouts(row, batch) {
  if (row !== null) return `row ${figure(row)}`;
  return batch === null ? "row is gone" : `batch ${batch}`;
}

export function showHistory({ recent, nAnswers }, onOpen) {
  const lines = recent.map(({ row, batch, id, label, note, by }) =>
    element(
      "button",
      { "data-name": row, tabindex: "-1", title: note ?? id, onclick: () => row !== null && onOpen(row) },
      element("span", { class: "dot", "--colour": colourOf(label) }),
      element("span", { class: label === null ? "quiet" : "clipped" }, label ?? "skipped"),
      element("span", { class: "note quiet clipped" }, [by && `by ${by}`, note].filter(Boolean).join(" · ")),
      element("span", { class: "where" }, whereabouts(row, batch)),
    ),
  );
  refill(byId("history"), lines);
  byId("older").hidden = recent.length >= nAnswers;
  byId("to-history").disabled = !recent.length;
}

byId("to-history").onclick = () => byId("history").firstElementChild?.focus();
