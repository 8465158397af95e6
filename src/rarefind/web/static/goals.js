// The choice of what to be asked about. The server lists the goals.

import { byId, element, figure } from "./dom.js";

const DRY = "Few rows of this class seem to be left. Try Auto.";
const READY = "Ready: press Train a detector. Further answers refine it.";
const IN_LIST = "Untick the wrong rows, then give the rest their class.";
const select = byId("like");

function hint({ goal, table, overview, question, list, preparing }, following) {
  if (list) return IN_LIST;
  const isDiscovering = (following?.goal ?? goal) === "discover";
  if (preparing && isDiscovering) return `Still preparing · ${preparing}. Until then, questions come from a sample.`;
  if (question?.nFlagged) return `Asks about the rows that a detector did not know: ${figure(question.nFlagged)} left.`;
  if (following) return following.goal === "train" ? READY : `Now · ${following.sentence}`;
  if (goal === "collect" && overview?.isDry) return DRY;
  return table.goals.find(({ name }) => name === goal).hint;
}

/** A detector's class has a key before any row has it, but there is nothing to find more of yet. */
export const labelledClasses = ({ classes }) => classes.filter(({ count }) => count > 0);

const followed = ({ goal, question }) => (goal === "auto" ? question?.following : null);

export function showHint(page) {
  const following = followed(page);
  byId("goal-hint").textContent = byId("goal-hint").title = hint(page, following);
  byId("goal-hint").classList.toggle("quiet", !following);
}

export function showGoals(page) {
  const { goal, like, table } = page;
  const classes = labelledClasses(page);
  const following = followed(page);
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
  select.disabled = byId("list-like").disabled = !names.length;
  byId("list-like").title = like === null ? "" : `List the rows most likely to be “${like}”`;
  showHint(page);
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
