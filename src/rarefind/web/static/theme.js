// Light or dark, and the classes' colours.

import { byId } from "./dom.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let colours = new Map();

export function takeColours(classes) {
  colours = new Map(classes.map(({ name, colour }) => [name, colour]));
}

export const colourOf = (name) => (colours.has(name) ? `var(--class-${colours.get(name)})` : "var(--bars)");

export function offerThemes(onChange) {
  const root = document.documentElement;
  // A cookie, unlike local storage, outlasts the port, which is new on each run.
  root.dataset.theme = document.cookie.match(/rarefind-theme=(light|dark)/)?.[1] ?? "";
  byId("theme").onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches;
    root.dataset.theme = isDark ? "light" : "dark";
    document.cookie = `rarefind-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=strict`;
    onChange();
  };
  systemIsDark.addEventListener("change", onChange);
}
