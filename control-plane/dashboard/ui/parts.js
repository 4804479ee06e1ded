/** The pieces that pages are made of. */

import { messageOf } from "../lib/api.js";
import { h, swap } from "../lib/dom.js";

/** @import {Child} from "../lib/dom.js" */
/** @typedef {"" | "good" | "warn" | "bad" | "draft"} Tone */

/**
 * @param {string} title
 * @param {string} lead
 * @param {Child[]} controls
 */
export const heading = (title, lead, ...controls) =>
  h(
    "header",
    "heading",
    h("div", "", h("h1", "", title), h("p", "muted", lead)),
    controls.length > 0 && h("div", "row", ...controls),
  );

/**
 * @param {{title: string, lead?: string, controls?: Child}} head
 * @param {Child[]} body
 */
export function card({ title, lead, controls }, ...body) {
  const titles = h("div", "", h("h2", "", title), lead && h("p", "muted", lead));
  return h("section", "card", h("header", "", titles, controls && h("div", "row", controls)), ...body);
}

/** @param {Child[]} children */
export const padded = (...children) => h("div", "padded stack", ...children);

/** @param {[label: string, value: string, note?: string][]} figures */
export function stats(figures) {
  const stat = figures.map(([label, value, note]) =>
    h("div", "", h("dt", "", label), h("dd", "figure", value), note && h("dd", "muted", note)),
  );
  return h("dl", "stats", stat);
}

/**
 * Rows with no value are left out.
 * @param {[label: string, value: Child][]} rows
 */
export function facts(rows) {
  const given = rows.filter(([, value]) => value);
  return h("dl", "facts", ...given.map(([label, value]) => [h("dt", "", label), h("dd", "", value)]));
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {string} text */
export const code = (text) => h("code", "", text);

/** @param {Child[]} text */
export const muted = (...text) => h("span", "muted", ...text);

/**
 * @param {Child} first
 * @param {Child} second
 */
export const twoLines = (first, second) => h("div", "two-lines", h("div", "", first), h("div", "muted", second));

/**
 * @param {Tone} tone
 * @param {Child[]} text
 */
export const notice = (tone, ...text) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, ...text);

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export const empty = (title, ...advice) => h("div", "empty", h("strong", "", title), h("p", "muted", ...advice));

/**
 * @param {number} fraction
 * @param {Tone} [tone]
 */
export const meter = (fraction, tone = "") =>
  h("span", { class: `meter ${tone}`, "--share": Math.min(1, fraction) || 0 });

/**
 * Holds the place of content that is on its way.
 * @param {Promise<Child>} content
 */
export function awaited(content) {
  const element = h("div", "stack", h("p", "muted", "Loading…"));
  content.then(
    (ready) => swap(element, ready),
    (error) => swap(element, notice("bad", messageOf(error))),
  );
  return element;
}

/** @param {string} text A unified diff. */
export function diff(text) {
  /** @param {string} line */
  const kind = (line) => (/^(\+\+\+|---|@@) /.test(line) ? "muted" : { "+": "added", "-": "removed" }[line.charAt(0)]);
  const lines = text.trimEnd().split("\n");
  const shown = lines.slice(0, 2000).map((line) => h("span", kind(line) ?? "", `${line}\n`));
  const rest = lines.length > shown.length && muted(`and ${lines.length - shown.length} more lines`);
  return h("pre", { class: "diff", tabindex: 0 }, shown, rest);
}
