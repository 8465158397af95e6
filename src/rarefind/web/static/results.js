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

async function train(modelName) {
  const [body, button] = [byId("detector-body"), byId("download-model")];
  body.replaceChildren(element("p", {}, "Training on your labels and on the rest of the table…"));
  button.disabled = true;
  byId("detector").showModal();
  try {
    const quality = await request("train");
    body.replaceChildren(
      element("p", {}, quality.summary),
      qualityTable(quality),
      ...quality.warnings.map((warning) => element("p", {}, element("strong", {}, sentence(warning)))),
      element("p", { class: "quiet" }, quality.basis),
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

export function offerResults(tableName) {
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
  byId("train").onclick = () => train(`${stem}.model`);
}
