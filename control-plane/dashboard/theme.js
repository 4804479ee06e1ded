/** Light or dark: the system's choice, unless the user has made another. */

import { select } from "./ui/controls.js";

const STORED = "turnout-theme";

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORED) ?? "";
}

export function themePicker() {
  /** @param {string} scheme */
  const set = (scheme) => {
    localStorage.setItem(STORED, scheme);
    applyTheme();
  };
  const binding = { id: "theme", value: localStorage.getItem(STORED) ?? "", set };
  return select("Theme", binding, { "": "Auto theme", light: "Light", dark: "Dark" });
}
