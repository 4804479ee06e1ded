/** How accounts, chains and skips look, wherever they appear. */

import { h } from "../lib/dom.js";
import { spec } from "../lib/format.js";
import { badge, code, muted, twoLines } from "./parts.js";

/** @import {Tone} from "./parts.js" */

const FALLBACKS_NAMED = 3;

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

/** @param {[string, Tone]} state */
export const light = ([text, tone]) => h("span", `light ${tone}`, text);

/** @param {Api.Outcome | undefined} outcome */
export function resolvesTo(outcome) {
  if (!outcome) return muted("–");
  const [first, ...rest] = outcome.chain;
  if (outcome.refusal || !first) return twoLines(badge("refused", "bad"), outcome.refusal);
  const more = rest.length > FALLBACKS_NAMED ? ` and ${rest.length - FALLBACKS_NAMED} more` : "";
  const fallbacks = rest.length ? `then ${rest.slice(0, FALLBACKS_NAMED).join(", ")}${more}` : "no fallback";
  return twoLines([code(first), outcome.offloadedFrom && badge("offloaded")], fallbacks);
}

/** @param {string} kind */
export const skipKind = (kind) => badge(kind, kind === "runtime" ? "warn" : "");

/**
 * @param {Tone | "skipped"} tone
 * @param {import("../lib/dom.js").Child} title
 * @param {import("../lib/dom.js").Child} note
 */
export const step = (tone, title, note) => h("li", tone, twoLines(title, note));

/** @param {Api.Skip} skip */
export const skipStep = (skip) => step("skipped", [code(spec(skip)), skipKind(skip.kind)], `Skipped: ${skip.reason}`);
