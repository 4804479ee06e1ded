/** The ledger's rows, a page at a time: callers' calls, and the router's own questions to a judge. */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, day, dollars, duration, plural, second, spec, words } from "../lib/format.js";
import { address, go, here, param } from "../lib/place.js";
import { button, field, inAddress, select } from "../ui/controls.js";
import { badge, code, empty, heading, muted, twoLines } from "../ui/parts.js";
import { hours, periodPicker } from "../ui/period.js";
import { table } from "../ui/table.js";
import { callDetail } from "./calls/detail.js";

/** @import {Column} from "../ui/table.js" */

const PAGE = 25;
const OUTCOMES = { "": "Any", completed: "Completed", failed: "Failed", refused: "Refused", abandoned: "Abandoned" };
const FILTERS = { key: "Key", account: "Account", route: "Route", id: "Request id" };

/** @param {Api.Call} call */
function outcome({ outcome, error, chain_position, offloaded_from }) {
  if (outcome !== "completed") return twoLines(badge(outcome, outcome === "abandoned" ? "warn" : "bad"), words(error));
  return chain_position ? badge("fallback", "warn") : badge(offloaded_from ? "offloaded" : outcome, "good");
}

/** @param {Api.Call} call */
function tokens(call) {
  const all = call.input_tokens + call.output_tokens + call.cache_read_tokens + call.cache_write_tokens;
  return (call.tokens_estimated ? "~" : "") + compact(all);
}

/** @param {Api.Call} call */
function when({ timestamp }) {
  const time = new Date(timestamp);
  return h("time", { datetime: timestamp }, twoLines(second(time), day(time)));
}

/** @type {Column<Api.Call>[]} */
const RESULT = [
  ["Outcome", outcome],
  ["Tokens", tokens, "figure minor"],
  ["Took", (call) => duration(call.latency_ms), "figure minor"],
  ["Cost", (call) => dollars(call.total_cost_usd), "figure minor"],
];

export function callsPage() {
  /** @param {Api.Call} call */
  const served = (call) => twoLines(call.provider ? code(spec(call)) : muted("nobody"), call.route_key);
  return list(
    heading("Calls", "Open a row for its trail, scorecards and verdict.", periodPicker()),
    false,
    [
      ["Started", when],
      ["Caller", (call) => twoLines(call.agent || call.job || "unknown", call.key), "minor"],
      ["Served by", served],
      ...RESULT,
    ],
    empty("No calls in this period", "A call appears here a moment after it ends."),
  );
}

export function judgePage() {
  /** @param {Api.Call} call */
  const about = ({ task_id }) => h("a", { href: address("calls", { id: task_id }) }, code(`…${task_id.slice(-12)}`));
  const settings = h("a", { href: address("settings", { tab: "smart" }) }, "Settings → Smart routing");
  return list(
    heading("Judge calls", "The router's own questions to a judge or a classifier.", periodPicker()),
    true,
    [
      ["Started", when],
      ["For the call", (call) => twoLines(about(call), call.key), "minor"],
      ["Asked", (call) => code(spec(call))],
      ...RESULT,
    ],
    empty("No judge calls in this period", "A judge is asked when its gate fires. Set one up in ", settings, "."),
  );
}

/**
 * @param {Node} head
 * @param {boolean} judge
 * @param {Column<Api.Call>[]} columns
 * @param {Node} none
 */
async function list(head, judge, columns, none) {
  const [id, after] = [param("id"), param("after")];
  const filter = Object.fromEntries(["key", "account", "route", "outcome"].map((name) => [name, param(name)]));
  const isFiltered = Boolean(id) || Object.values(filter).some(Boolean);
  /** @type {{calls: Api.Call[], next: string | null}} */
  const { calls, next } = id
    ? await one(id)
    : await get("/api/llm/calls", { ...filter, judge, after, hours: hours(), limit: PAGE });
  const nothing = isFiltered
    ? empty("No call matches", "Names are matched whole. Try a longer period, or fewer filters.")
    : none;
  const rows = table(calls, { id: "calls", size: PAGE, columns, detail: callDetail, none: nothing });
  if (id) rows.querySelector("button")?.click();
  const pager = h(
    "div",
    "table-bar pager",
    muted(plural(calls.length, "call")),
    button("Newest", () => go({ after: null }), { id: "newest", disabled: !after }),
    button("Older", () => go({ after: next }), { id: "older", disabled: !next }),
  );
  return [head, h("section", "card", filters(isFiltered), rows, (next || after) && pager)];
}

/** @param {string} id */
async function one(id) {
  const calls = await get(`/api/llm/calls/${encodeURIComponent(id)}`).then(
    (/** @type {Api.Call} */ call) => [call],
    (error) => (error.status === 404 ? [] : Promise.reject(error)),
  );
  return { calls, next: null };
}

/** @param {boolean} isFiltered */
function filters(isFiltered) {
  const inputs = Object.entries(FILTERS).map(([name, label]) => {
    const onchange = () => go({ [name]: input.value.trim(), after: null });
    /** @type {HTMLInputElement} */
    const input = h("input", { id: `filter-${name}`, value: param(name), placeholder: "Any", onchange });
    return field(label, input);
  });
  const cleared = here({ key: null, account: null, route: null, id: null, outcome: null, after: null });
  const outcomes = field("Outcome", select("Outcome", inAddress("outcome", param("outcome")), OUTCOMES));
  return h(
    "search",
    "filters",
    inputs,
    outcomes,
    isFiltered && h("a", { href: cleared, class: "button quiet" }, "Clear"),
  );
}
