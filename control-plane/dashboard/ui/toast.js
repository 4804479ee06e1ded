/** The outcome of what the user has just done. A failure stays until it is dismissed. */

import { h } from "../lib/dom.js";

const SHOWN_MS = 6000;

export const toasts = h("div", { id: "toasts", role: "status" });

/**
 * @param {string} text
 * @param {"good" | "warn" | "bad"} tone
 */
export function toast(text, tone) {
  const close = h("button", { type: "button", class: "button quiet", onclick: () => element.remove() }, "Dismiss");
  /** @type {HTMLDivElement} */
  const element = h("div", `toast ${tone}`, h("span", "", text), close);
  // An open dialog makes the rest of the page inert.
  (document.querySelector("dialog[open]") ?? document.body).append(toasts);
  toasts.replaceChildren(element);
  if (tone === "good") setTimeout(() => element.remove(), SHOWN_MS);
}
