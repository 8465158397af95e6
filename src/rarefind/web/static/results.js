// What the user leaves with: the labels, the report and a detector.

import { byId, element } from "./dom.js";
import { notify, sentence, showFailure } from "./messages.js";
import { download, request } from "./server.js";

function qualityTable({ header, rows }) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return element(
    "table",
    { class: "figures" },
    element("thead", {}, line("th", header)),
    element("tbody", {}, ...rows.map((cells) => line("td", cells))),
  );
}

const NOT_MEASURED =
  "Its precision and recall have not been measured. About 50 answers under Verify measure them, and improve its threshold.";

/** A sentence, and a button that leaves the dialog to do what it says. */
function step(text, title, action) {
  const onclick = () => {
    byId("detector").close();
    action();
  };
  return element("p", { class: "step" }, element("span", {}, text), element("button", { onclick }, title));
}

let latestTraining;

async function train(modelName, chooseGoal) {
  const body = byId("detector-body");
  const button = byId("download-model");
  const training = Symbol();
  latestTraining = training;
  body.replaceChildren(element("p", {}, "Training on your labels and on the rest of the table…"));
  button.disabled = true;
  byId("detector").showModal();
  try {
    const needs = await request("needs");
    const warning = needs.sentence ? [step(needs.sentence, "Collect more", () => chooseGoal("collect", needs.first))] : [];
    body.prepend(...warning);
    const quality = await request("train");
    if (training !== latestTraining) return;
    const basis = quality.needsVerifying
      ? step(NOT_MEASURED, "Verify", () => chooseGoal("verify"))
      : element("p", { class: "quiet" }, quality.basis);
    body.replaceChildren(
      ...warning,
      ...quality.warnings.map((text) => element("p", {}, element("strong", {}, sentence(text)))),
      element("p", {}, quality.summary),
      basis,
      qualityTable(quality),
      element("p", {}, "To score new files with it:"),
      element("code", {}, `rarefind score ${modelName} NEW.csv -o scored.csv`),
      element("p", { class: "quiet" }, quality.contents),
    );
    button.disabled = false;
    button.focus();
  } catch (error) {
    body.replaceChildren(element("p", {}, sentence(error.message)));
  }
}

export function offerResults(tableName, chooseGoal) {
  // The stem goes into a command that the user copies, so it keeps only characters that no shell acts on.
  const stem = tableName.replace(/(\.[a-z]+){1,2}$/i, "").replace(/[^\p{L}\p{N}_.]+/gu, "-").replace(/^[-.]+/, "") || "table";
  const offer = (id, name, fileName) => {
    byId(id).onclick = async () => {
      notify(`Preparing ${fileName}…`);
      try {
        await download(name, fileName);
        notify(`${fileName} is in your downloads.`);
      } catch (error) {
        notify("");
        showFailure("Nothing was downloaded.", error.message);
      }
    };
  };
  offer("export", "labels", `${stem}-labels.csv`);
  offer("report", "report", `${stem}-report.html`);
  offer("download-model", "model", `${stem}.model`);
  byId("train").onclick = () => train(`${stem}.model`, chooseGoal);
}
