// The class buttons, and the dialog in which classes are renamed, merged and given roles.

import { byId, counted, element, refill } from "./dom.js";
import { colourOf } from "./theme.js";

function sizeText(count, estimate) {
  const labels = counted(count, "label");
  if (!estimate) return labels;
  return `${labels} · ${estimate.range} ${estimate.range === "1" ? "row" : "rows"}`;
}

function roleChip(estimate) {
  if (!estimate) return element("span");
  const text = estimate.normal ? "normal" : "of interest";
  return element("span", { class: estimate.normal ? "chip" : "chip interest" }, text);
}

function termsLine(estimate) {
  return element("span", { class: "size terms clipped" }, estimate?.terms.join(", "));
}

export function showClasses({ classes, estimates, question, list, table }, onChoose) {
  const buttons = classes.map(({ name, key, count }) =>
    element(
      "button",
      {
        "data-key": key,
        "data-name": name,
        "aria-current": String(question?.answer?.label === name),
        disabled: !question && !list && "",
        title: estimates.get(name)?.guessed ? `${name}. Its role is a guess; press E to set it.` : name,
        "--colour": colourOf(name),
        onclick: (event) => onChoose(name, event),
      },
      element("kbd", {}, key?.toUpperCase()),
      element("span", { class: "name clipped" }, name),
      roleChip(estimates.get(name)),
      element("span", { class: "size clipped" }, sizeText(count, estimates.get(name))),
      table.hasText && termsLine(estimates.get(name)),
    ),
  );
  refill(byId("classes"), buttons);
  byId("no-classes").hidden = classes.length > 0;
}

export function showEditor({ classes, estimates }, { rename, mark }) {
  const lines = classes.map(({ name }, position) => {
    const estimate = estimates.get(name);
    const role = (text, normal) =>
      element(
        "button",
        {
          "data-name": `${text} ${position}`,
          "aria-label": `${name}: ${text}`,
          "aria-pressed": String(estimate?.normal === normal),
          onclick: () => mark(name, normal),
        },
        text,
      );
    return element(
      "div",
      {},
      element("span", { class: "dot", "--colour": colourOf(name) }),
      element("span", { class: "clipped", title: name }, name),
      element("span", { class: "quiet" }, estimate?.guessed && "guessed"),
      element("span", { class: "joined" }, role("Normal", true), role("Of interest", false)),
      element(
        "button",
        { "data-name": `rename ${position}`, "aria-label": `Rename or merge ${name}`, onclick: () => rename(name) },
        "Rename or merge",
      ),
    );
  });
  refill(byId("editor-classes"), lines);
}
