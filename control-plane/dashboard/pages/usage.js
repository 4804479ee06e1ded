/** Who spent what, over time. */

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, cost, count, dollars, hour, plural, share, utcDay, words } from "../lib/format.js";
import { address, choice, param } from "../lib/place.js";
import { chart, swatch } from "../ui/chart.js";
import { segments } from "../ui/controls.js";
import { badge, card, code, empty, heading, meter, muted, notice, padded, stats } from "../ui/parts.js";
import { hours, periodPicker } from "../ui/period.js";
import { table } from "../ui/table.js";

const GROUPS = { account: "Account", key: "Key", model: "Model", route: "Route" };
const UNNAMED = { account: "(refused)", key: "(no key)", model: "(refused)", route: "(no route)" };
const TITLES = { cost: "Cost", tokens: "Tokens", calls: "Calls" };
/** @type {Record<keyof typeof TITLES, {of: (totals: Api.Totals) => number, format: (value: number) => string, least: number}>} */
const MEASURES = {
  cost: { of: (totals) => totals.cost_usd ?? 0, format: dollars, least: 0.0004 },
  tokens: { of: (totals) => totals.tokens, format: compact, least: 4 },
  calls: { of: (totals) => totals.calls, format: compact, least: 4 },
};
const STEP_MS = { hour: 3_600_000, day: 86_400_000 };

export async function usagePage() {
  const [by, rank] = [choice("by", GROUPS), choice("measure", TITLES)];
  const step = hours() > 168 ? "day" : "hour";
  /** @type {[Api.Series, {keys: Api.Key[]}]} */
  const [usage, { keys }] = await Promise.all([
    get("/api/llm/usage/series", { by, rank, step, hours: hours() }),
    get("/api/llm/keys"),
  ]);
  const head = heading("Usage", "What was spent, by whom and on which account.", periodPicker());
  if (!usage.rows.length) {
    const advice = ["Point an agent at the router with ", code("turnout connect claude"), ", or pick a longer period."];
    return [
      head,
      figures(usage.totals),
      h("section", "card", empty("No calls in this period", ...advice)),
      budgets(keys),
    ];
  }
  const controls = [segments("Measure", "measure", TITLES), segments("Group by", "by", GROUPS)];
  const title = `${TITLES[rank]} by ${by}`;
  return [
    head,
    usage.lost_calls > 0 && notice("warn", `The ledger lost ${plural(usage.lost_calls, "call")} in this period.`),
    figures(usage.totals),
    card(
      { title, lead: step === "day" ? "For each day, in UTC" : "For each hour", controls },
      padded(chart(title, seriesNames(usage, UNNAMED[by]), columns(usage, step, MEASURES[rank].of), MEASURES[rank])),
      breakdown(usage, by, MEASURES[rank].of),
    ),
    budgets(keys),
  ];
}

/** @param {Api.Totals} totals */
function figures(totals) {
  const prompts = totals.tokens - totals.output_tokens;
  const unpriced = totals.unpriced_calls ? `Leaves out ${plural(totals.unpriced_calls, "call")} with no price` : "";
  return stats([
    ["Cost", cost(totals), unpriced || "At each model's price"],
    ["Calls", count(totals.calls), `${count(totals.fallback_calls)} by fallback`],
    ["Tokens", compact(totals.tokens), `${compact(totals.output_tokens)} of output`],
    ["Input read from cache", share(totals.cache_read_tokens, prompts), `${compact(totals.cache_read_tokens)} tokens`],
  ]);
}

/**
 * @param {Api.Series} usage
 * @param {string} unnamed
 */
function seriesNames({ rows, leaders }, unnamed) {
  const names = rows.slice(0, leaders).map(({ name }) => name || unnamed);
  return rows.length > leaders ? [...names, plural(rows.length - leaders, "other")] : names;
}

/**
 * One for each hour or day of the window, with calls or without.
 * @param {Api.Series} usage
 * @param {keyof typeof STEP_MS} step
 * @param {(totals: Api.Totals) => number} measure
 */
function columns({ window, periods }, step, measure) {
  const [span, since] = [STEP_MS[step], Date.parse(window.since)];
  const parts = new Map(Object.entries(periods).map(([start, totals]) => [Date.parse(start), totals]));
  const first = since - (since % span);
  const last = Math.max(first + hours() * STEP_MS.hour, ...parts.keys());
  return Array.from({ length: (last - first) / span + 1 }, (_, index) => first + index * span).map((start) => ({
    label: step === "day" ? utcDay(start) : hour(start),
    values: (parts.get(start) ?? []).map(measure),
  }));
}

/**
 * @param {Api.Series} usage
 * @param {keyof typeof GROUPS} by
 * @param {(totals: Api.Totals) => number} measure
 */
function breakdown({ rows, leaders, totals: whole }, by, measure) {
  /** @param {string} name */
  const label = (name) => {
    const href = address("calls", { [by]: name, period: param("period") });
    return name ? (by === "model" ? code(name) : h("a", { href }, code(name))) : muted(UNNAMED[by]);
  };
  const ranked = rows.map((row, index) => ({ ...row, series: Math.min(index, leaders) }));
  return table(ranked, {
    id: "breakdown",
    size: 10,
    search: (row) => row.name,
    columns: [
      [GROUPS[by], (row) => h("div", "named", swatch(row.series), label(row.name))],
      ["Share", (row) => meter(measure(row.totals) / measure(whole)), "minor"],
      ["Calls", (row) => count(row.totals.calls), "figure"],
      ["Input", (row) => compact(row.totals.input_tokens), "figure minor"],
      ["Output", (row) => compact(row.totals.output_tokens), "figure minor"],
      ["Cache read", (row) => compact(row.totals.cache_read_tokens), "figure minor"],
      ["Cache write", (row) => compact(row.totals.cache_write_tokens), "figure minor"],
      ["Cost", (row) => h("strong", "", cost(row.totals)), "figure"],
    ],
  });
}

/** @param {Api.Key[]} keys */
function budgets(keys) {
  const rows = keys.flatMap((key) => (key.budget ? { ...key, ...key.budget, spent: key.spent_usd ?? 0 } : []));
  /** @param {{spent: number, usd: number}} row */
  const used = ({ spent, usd }) => (usd ? spent / usd : 1);
  /** @param {number} fraction */
  const gauge = (fraction) => meter(fraction, fraction >= 1 ? "bad" : fraction >= 0.8 ? "warn" : "");
  const list = table(
    rows.toSorted((one, other) => used(other) - used(one)),
    {
      id: "budgets",
      size: 10,
      search: (row) => row.name,
      columns: [
        ["Key", (row) => [code(row.name), row.status !== "active" && badge(words(row.status), "bad")]],
        ["Used", (row) => gauge(used(row)), "minor"],
        ["Spent", (row) => dollars(row.spent), "figure"],
        ["Budget", (row) => `${dollars(row.usd)} a ${row.per}`, "figure"],
      ],
    },
  );
  return rows.length > 0 && card({ title: "Budgets", lead: "In each key's current day, week or month" }, list);
}
