// The choice of what to be asked about. The server lists the goals.

import { byId, element } from "./dom.js";

const DRY = "Few rows of this class seem to be left. Try Auto.";
const READY = "Ready: press Train a detector. Further answers refine it.";
const select = byId("like");

function hint({ goal, table, overview }, following) {
  if (following) return following.goal === "train" ? READY : `Now · ${following.sentence}`;
  if (goal === "collect" && overview?.isDry) return DRY;
  return table.goals.find(({ name }) => name === goal).hint;
}

export function showGoals(page) {
  const { goal, like, classes, table, question } = page;
  const following = goal === "auto" ? question?.following : null;
  for (const { name, nClasses } of table.goals) {
    const button = document.querySelector(`[data-goal=${name}]`);
    button.setAttribute("aria-pressed", String(name === goal));
    button.classList.toggle("followed", name === following?.goal);
    button.disabled = classes.length < nClasses;
  }
  const names = classes.map(({ name }) => name);
  if (names.join("\n") !== [...select.options].map((option) => option.value).join("\n")) {
    select.replaceChildren(...names.map((name) => element("option", { value: name }, name)));
  }
  select.value = like;
  select.disabled = !names.length;
  byId("goal-hint").textContent = byId("goal-hint").title = hint(page, following);
  byId("goal-hint").classList.toggle("quiet", !following);
}

/** `onChoose` gets the goal, and the class if the user has picked one. */
export function offerGoals(goals, onChoose) {
  for (const { name, title, key, hint } of goals) {
    const shownKey = () => element("kbd", {}, key.toUpperCase());
    const attributes = { "data-goal": name, "data-key": key, onclick: () => onChoose(name) };
    const button = element("button", attributes, shownKey(), ` ${title}`);
    byId("goals").append(name === "collect" ? element("span", { class: "joined" }, button, select) : button);
    byId("goal-help").before(element("dt", {}, shownKey()), element("dd", {}, `${title}. ${hint}`));
  }
  select.onchange = () => onChoose("collect", select.value);
}
