// The plain dialogs: a line of text, the notes on the table, and the help.

import { byId, counted, element } from "./dom.js";

let latestSuggestion;

async function offerSuggestion(suggestion, input) {
  const button = byId("prompt-suggestion");
  button.hidden = true;
  latestSuggestion = suggestion;
  const text = await suggestion;
  if (!text || suggestion !== latestSuggestion) return;
  button.hidden = false;
  button.firstElementChild.textContent = `Use the suggested name “${text}”`;
  button.onclick = () => {
    input.value = text;
    input.oninput();
    input.focus();
  };
}

/**
 * Resolves to the text, or to null if the user cancels.
 *
 * `suggestion` is a promise of some text, which only a press of its button puts into the box.
 * `accept` words the button for the text typed so far, and may take its time. `allow` can keep the dialog open.
 */
export function askFor({ title, hint, accept, allow = () => true, value = "", choices = [], suggestion }) {
  const dialog = byId("prompt");
  const input = byId("prompt-input");
  byId("prompt-title").textContent = title;
  byId("prompt-hint").textContent = hint;
  byId("prompt-choices").replaceChildren(...choices.map((choice) => element("option", { value: choice })));
  input.toggleAttribute("list", false);
  if (choices.length) input.setAttribute("list", "prompt-choices");
  input.value = value;
  input.oninput = async () => {
    const typed = input.value;
    const words = await accept(typed.trim());
    if (typed === input.value) byId("prompt-accept").textContent = words;
  };
  input.oninput();
  offerSuggestion(suggestion, input);
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    // The dialog's close event comes late, and a key pressed meanwhile would overtake the text.
    input.form.onsubmit = (event) => {
      event.preventDefault();
      if (!allow(event)) return;
      dialog.close();
      resolve(input.value.trim());
    };
    dialog.onclose = () => dialog.open || resolve(null);
  });
}

export function offerNotes(notes) {
  byId("note-list").replaceChildren(...notes.map((note) => element("li", {}, note)));
  byId("show-notes").textContent = `${counted(notes.length, "note")} on the table`;
  byId("show-notes").hidden = !notes.length;
  byId("show-notes").onclick = () => byId("notes").showModal();
}

for (const button of document.querySelectorAll("[data-closes]")) button.onclick = () => button.closest("dialog").close();
byId("help").onclick = () => byId("guide").showModal();
