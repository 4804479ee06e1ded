/** The live configuration, and the unsaved edits on top of it. The router says what those would do. */

import { get, messageOf, Refusal, send } from "./lib/api.js";
import { h, swap } from "./lib/dom.js";
import { dig, put, same } from "./lib/patch.js";

const PATH = "/api/llm/routing";
const FRESH_MS = 5000;
/** A large configuration is slow to read, and is kept for this many times as long as that took. */
const PATIENCE = 60;

/** @type {Api.Config | undefined} */
let loaded;
let freshUntil = 0;
/** @type {Api.Json | undefined} By file: `routing` and `fallback`. */
let patch;
/** The version on which the first edit was made. */
let baseVersion = "";
/** @type {{preview?: Api.Preview, problem?: string, isChecking?: boolean}} */
let trial = {};
let isAsking = false;
/** @type {WeakMap<Element, () => void>} */
const watchers = new WeakMap();

export function live() {
  if (!loaded) throw new Error("the configuration has not been loaded");
  return loaded;
}

/** The configuration as the last valid draft would make it. */
export const shown = () => trial.preview?.config ?? live();
export const status = () => trial;
export const isDirty = () => patch !== undefined;
export const asRequest = () => ({ patch: { merge: patch } });
export const mayWrite = () => live().operator.role !== "read";

/** Why this operator cannot save, if so. */
export const obstacle = () => (mayWrite() ? live().readOnly : "This token has the role read, so it cannot save.");

/**
 * An element that is drawn again whenever the draft or its preview changes.
 * @param {() => import("./lib/dom.js").Child} render
 */
export function watch(render, className = "") {
  const element = h("div", { class: className || null, "data-watch": true }, render());
  watchers.set(element, () => swap(element, render()));
  return element;
}

function notify() {
  for (const element of document.querySelectorAll("[data-watch]")) if (element.isConnected) watchers.get(element)?.();
}

export async function reload() {
  const [before, start] = [loaded?.configVersion, Date.now()];
  loaded = await get(PATH, { brief: true });
  freshUntil = Date.now() + Math.max(FRESH_MS, PATIENCE * (Date.now() - start));
  if (isDirty() && live().configVersion !== before) void check();
  notify();
}

export async function loadUnlessFresh() {
  if (Date.now() > freshUntil) await reload();
}

/** Previews the newest draft. One question is asked at a time, so answers cannot overtake each other. */
async function check() {
  trial = isDirty() ? { ...trial, isChecking: true } : {};
  notify();
  if (isAsking || !isDirty()) return;
  const asked = patch;
  isAsking = true;
  const answer = await send("POST", `${PATH}/preview`, { brief: true }, asRequest()).then(
    (/** @type {Api.Preview} */ preview) => ({ preview }),
    (error) => ({ preview: trial.preview, problem: messageOf(error) }),
  );
  isAsking = false;
  if (asked !== patch) return void check();
  trial = answer;
  notify();
}

/**
 * What the draft sets a key to: `null` if it deletes it, and `undefined` if it leaves it alone.
 * @param {string[]} path
 */
export const pending = (path) => dig(patch, path);

/** @param {string[]} path */
export const written = (path) => dig(live().documents, path);

/**
 * @param {string[]} path
 * @param {Api.Json | undefined} value `undefined` withdraws the edit.
 */
export function edit(path, value) {
  if (!isDirty()) baseVersion = live().configVersion;
  patch = put(patch, path, value);
  void check();
}

/**
 * One key of the files, for a control. Setting it back to what it was leaves no edit.
 * @template {Api.Json} T
 * @param {string[]} path
 * @param {T} unset What the key means when it is not written.
 * @returns {import("./ui/controls.js").Binding<T>}
 */
export function bind(path, unset) {
  const saved = () => written(path) ?? unset;
  return {
    id: path.join("."),
    get value() {
      return /** @type {T} */ (pending(path) === undefined ? saved() : (pending(path) ?? unset));
    },
    set: (value) => edit(path, same(value, saved()) ? undefined : value),
  };
}

export function discard() {
  patch = undefined;
  void check();
}

/**
 * If someone else has saved meanwhile, this fails once, and the draft then stands on their version.
 * @param {string} note
 * @returns {Promise<Api.Saved>}
 */
export async function save(note) {
  const sent = patch;
  try {
    /** @type {Api.Saved} */
    const saved = await send("PATCH", PATH, {}, { merge: sent, baseVersion, note, wait: true });
    if (patch === sent) [patch, trial] = [undefined, {}];
    baseVersion = saved.configVersion;
    await reload();
    return saved;
  } catch (error) {
    if (!(error instanceof Refusal && error.type === "STALE_VERSION")) throw error;
    await reload();
    baseVersion = live().configVersion;
    throw new Error(
      "Someone else has saved since you began. Nothing was written: review your changes on top of theirs.",
    );
  }
}

/**
 * Routes and defaults, under the names that the ledger gives them.
 * @param {Api.Config} config
 */
export function allRoutes({ routes, defaults }) {
  const named = Object.entries(defaults).map(([name, route]) => /** @type {const} */ ([`defaults.${name}`, route]));
  return new Map([...Object.entries(routes), ...named]);
}

/** @param {string} key */
export const isForeground = (key) => /^(defaults\.)?fg-/.test(key);
