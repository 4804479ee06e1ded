/** How accounts, chains and skips look, wherever they appear. */

import { h } from "../lib/dom.js";
import { spec } from "../lib/format.js";
import { badge, code, muted, notice, twoLines } from "./parts.js";

/** @import {Tone} from "./parts.js" */

const FALLBACKS_NAMED = 2;
const STEPS_SHOWN = 6;

/**
 * Whether an account works now. That is a fact of the moment, and no part of its configuration.
 * @param {Api.Provider} provider
 * @returns {[string, Tone]}
 */
export function reachability({ enabled, keyMissing, reachable, networks }, network = "") {
  if (enabled && networks && !networks.includes(network)) return ["off this network", ""];
  if (keyMissing) return ["no key", "bad"];
  if (!enabled || reachable === null) return ["not probed", ""];
  return reachable ? ["reachable", "good"] : ["unreachable", "bad"];
}

/** @param {Api.Provider} provider */
export const accountLabel = ({ account }) => (account === "unknown" ? "" : account);

/** @param {[string, Tone]} state */
export const light = ([text, tone]) => h("span", `light ${tone}`, text);

/**
 * The chain as configured, and under it where a call goes instead while something is down.
 * @param {Api.Outcome | undefined} outcome
 */
export function resolvesTo(outcome) {
  if (!outcome) return muted("–");
  const [first, ...rest] = outcome.chain;
  if (outcome.refusal || !first) return twoLines(badge("refused", "bad"), outcome.refusal);
  const more = rest.length > FALLBACKS_NAMED ? ` and ${rest.length - FALLBACKS_NAMED} more` : "";
  const fallbacks = rest.length ? `then ${rest.slice(0, FALLBACKS_NAMED).join(", ")}${more}` : "no fallback";
  const now = outcome.now !== first && h("div", "detour", `Right now: ${outcome.now ?? "refused"}`);
  return h("div", "", twoLines([code(first), outcome.offloadedFrom && badge("offloaded")], fallbacks), now);
}

/** @param {Api.Problem} problem */
export const warning = ({ file, path, reason }) => notice("warn", `${path || file}: ${reason}`);

/** @param {string} kind */
export const skipKind = (kind) => badge(kind, kind === "runtime" ? "warn" : "");

/**
 * @param {Tone | "skipped"} tone
 * @param {import("../lib/dom.js").Child} title
 * @param {import("../lib/dom.js").Child} note
 */
export const step = (tone, title, note) => h("li", tone, twoLines(title, note));

/**
 * The first few steps, and a count of the rest.
 * @template T
 * @param {T[]} items
 * @param {(item: T, index: number) => HTMLElement} draw
 */
export function steps(items, draw) {
  const shown = items.slice(0, STEPS_SHOWN).map(draw);
  return items.length > shown.length ? [...shown, step("skipped", `${items.length - shown.length} more`, "")] : shown;
}

/** @param {Api.Skip[]} skipped */
export const skipSteps = (skipped) =>
  steps(skipped, (skip) => step("skipped", [code(spec(skip)), skipKind(skip.kind)], `Skipped: ${skip.reason}`));
