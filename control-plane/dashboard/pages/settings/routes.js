/** Routes, and what each resolves to as it is edited. */

import * as draft from "../../draft.js";
import { h } from "../../lib/dom.js";
import { isMap } from "../../lib/patch.js";
import { redraw } from "../../lib/place.js";
import { button, field, select, toggle } from "../../ui/controls.js";
import { badge, card, code, muted } from "../../ui/parts.js";
import { resolvesTo } from "../../ui/routing.js";
import { table } from "../../ui/table.js";

export const BANDS = ["small", "medium", "high"];
const DEFAULTS = ["defaults.fg-chat", "defaults.background"];

export const enabledAccounts = () => draft.live().providers.flatMap(({ id, enabled }) => (enabled ? id : []));

/** @param {string} key */
const pathOf = (key) => (DEFAULTS.includes(key) ? ["routing", ...key.split(".")] : ["routing", "routes", key]);

export function routesTab() {
  const edits = draft.pending(["routing", "routes"]);
  const added = Object.keys(isMap(edits) ? edits : {}).filter((key) => draft.written(pathOf(key)) === undefined);
  const keys = [...added, ...draft.allRoutes(draft.live()).keys()];
  return [
    card(
      { title: "Foreground", lead: "Conversations with a coding agent" },
      routesTable("foreground", keys.filter(draft.isForeground), 10),
    ),
    card(
      { title: "Background", lead: "Services that name their process" },
      routesTable(
        "background",
        keys.filter((key) => !draft.isForeground(key)),
        10,
      ),
    ),
    card({ title: "Add a route", lead: "It starts as a copy of the default's account and band" }, adder(new Set(keys))),
  ];
}

/**
 * @param {string} id
 * @param {string[]} keys
 * @param {number} size
 */
export function routesTable(id, keys, size) {
  const accounts = enabledAccounts();
  /**
   * @param {string} key
   * @param {string} name
   * @param {string} unset
   */
  const bind = (key, name, unset) => draft.bind([...pathOf(key), name], unset);
  /**
   * A deleted route has no controls.
   * @param {(key: string) => import("../../lib/dom.js").Child} control
   * @returns {(key: string) => import("../../lib/dom.js").Child}
   */
  const unlessDeleted = (control) => (key) => draft.pending(pathOf(key)) !== null && control(key);
  /** @param {string} key */
  const bands = (key) => (DEFAULTS.includes(key) ? BANDS : [...BANDS, "from-caller"]);
  return table(keys, {
    id,
    size,
    stacks: true,
    search: (key) => `${key} ${bind(key, "provider", "").value}`,
    columns: [
      ["Route", (key) => draft.watch(() => [code(key), change(key)])],
      ["Account", unlessDeleted((key) => select(`Account of ${key}`, bind(key, "provider", ""), accounts))],
      ["Band", unlessDeleted((key) => select(`Band of ${key}`, bind(key, "complexity", "medium"), bands(key)))],
      [
        "Offload",
        unlessDeleted((key) => toggle(`${key} may be offloaded`, draft.bind([...pathOf(key), "offload"], true))),
      ],
      ["Resolves to", unlessDeleted((key) => draft.watch(() => outcome(key), "resolves"))],
      ["", remover, "figure"],
    ],
  });
}

/** @param {string} key */
function change(key) {
  const edit = draft.pending(pathOf(key));
  if (edit === undefined) return null;
  return badge(edit === null ? "deleted" : draft.written(pathOf(key)) ? "edited" : "new", "draft");
}

/** @param {string} key */
function outcome(key) {
  const isUnknown = draft.status().problem && draft.pending(pathOf(key)) !== undefined;
  return isUnknown ? muted("unknown until the draft is valid") : resolvesTo(draft.shown().resolves[key]);
}

/** @param {string} key */
function remover(key) {
  const path = pathOf(key);
  const label = draft.pending(path) === null ? "Restore" : "Delete";
  const act = () => {
    draft.edit(path, label === "Delete" && draft.written(path) ? null : undefined);
    redraw();
  };
  const attributes = { id: `${path.join(".")}.delete`, class: "button quiet", "aria-label": `${label} ${key}` };
  return !DEFAULTS.includes(key) && button(label, act, attributes);
}

/** @param {Set<string>} taken */
function adder(taken) {
  const oninput = () => name.setCustomValidity(taken.has(name.value.trim()) ? "There is such a route already." : "");
  /** @type {HTMLInputElement} */
  const name = h("input", {
    id: "new-route",
    required: true,
    pattern: "\\s*\\S+\\s*",
    placeholder: "bg-titles or fg-chat/pi",
    oninput,
  });
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const key = name.value.trim();
    const { provider = "", complexity = "" } =
      draft.shown().defaults[draft.isForeground(key) ? "fg-chat" : "background"] ?? {};
    draft.edit(pathOf(key), { provider, complexity });
    redraw();
  };
  return h("form", { class: "filters", onsubmit }, field("Job, or job/agent", name), h("button", "button", "Add"));
}
