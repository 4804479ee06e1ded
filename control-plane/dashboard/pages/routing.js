/** Routing as configured, beside routing as observed. */

import * as draft from "../draft.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, plural, share, spec, sum, words } from "../lib/format.js";
import { address, param } from "../lib/place.js";
import { badge, card, code, empty, heading, muted, notice, stats, twoLines } from "../ui/parts.js";
import { hours, periodPicker } from "../ui/period.js";
import { resolvesTo, skipKind } from "../ui/routing.js";
import { table } from "../ui/table.js";

const MODELS_NAMED = 3;

export async function routingPage() {
  /** @type {[Api.Behaviour, void]} */
  const [seen] = await Promise.all([get("/api/llm/routing/behaviour", { hours: hours() }), draft.loadUnlessFresh()]);
  const { calls, fallback_calls, offloaded_calls, failed_calls, refused_calls, unrecorded_calls } = seen.totals;
  return [
    heading("Routing", "What the configuration says, beside what calls did.", periodPicker()),
    unrecorded_calls > 0 &&
      notice("", `These figures leave out ${plural(unrecorded_calls, "imported call")} with no route.`),
    stats([
      ["Calls", count(calls), `${compact(seen.totals.tokens)} tokens`],
      ["Fell back", share(fallback_calls, calls), plural(fallback_calls, "call")],
      ["Offloaded", share(offloaded_calls, calls), plural(offloaded_calls, "call")],
      [
        "Not served",
        share(failed_calls + refused_calls, calls),
        `${count(failed_calls)} failed, ${count(refused_calls)} refused`,
      ],
    ]),
    card({ title: "Routes", lead: "The busiest first" }, routes(draft.live(), seen.perRoute)),
    h("div", "columns", fallbacks(seen), skips(seen)),
    h(
      "div",
      "columns",
      tally(
        "offload-skips",
        "Why work was not offloaded",
        seen.offloadSkips.map((it) => [it.reason, it.count]),
      ),
      tally(
        "classifier",
        "What the classifier said",
        seen.classifierNotes.map((it) => [it.note, it.count]),
      ),
    ),
  ];
}

/**
 * @param {Api.Config} config
 * @param {Api.Served[]} perRoute
 */
function routes(config, perRoute) {
  const [configured, observed] = [draft.allRoutes(config), Map.groupBy(perRoute, (row) => row.route_key)];
  const rows = [...new Set([...configured.keys(), ...observed.keys()])].map((key) => {
    const served = observed.get(key) ?? [];
    return { key, route: configured.get(key), served, calls: sum(served, (row) => row.calls) };
  });
  /** @param {string} route */
  const link = (route) => h("a", { href: address("calls", { route, period: param("period") }) }, code(route));
  return table(
    rows.sort((one, other) => other.calls - one.calls),
    {
      id: "routes",
      size: 12,
      stacks: true,
      search: ({ key, route }) => `${key} ${route?.provider}`,
      columns: [
        ["Route", ({ key, route }) => twoLines(link(key), route ? `band ${route.complexity}` : "not a route now")],
        ["Configured", ({ key, route }) => resolvesTo(route && config.resolves[key])],
        ["Observed", ({ served, calls, route }) => servedBy(served, calls, route?.provider)],
        ["Calls", ({ calls }) => count(calls), "figure"],
      ],
    },
  );
}

/**
 * @param {Api.Served[]} served
 * @param {number} calls
 * @param {string | undefined} named The route's own provider.
 */
function servedBy(served, calls, named) {
  if (!calls) return muted("no calls");
  const models = [...Map.groupBy(served, spec)].map(([model, rows]) => ({
    model,
    rows,
    part: sum(rows, (it) => it.calls),
  }));
  const lines = models
    .sort((one, other) => other.part - one.part)
    .slice(0, MODELS_NAMED)
    .map(({ model, rows, part }) =>
      h(
        "div",
        "served",
        h("span", "muted", share(part, calls)),
        h(
          "span",
          "",
          model ? code(model) : badge("refused", "bad"),
          rows.some((row) => row.fallback_calls && row.provider !== named) && badge("fallback", "warn"),
          rows.some((row) => row.offloaded_calls && row.provider !== named) && badge("offloaded"),
          rows.some((row) => row.reconstructed_calls) && badge("reconstructed"),
        ),
      ),
    );
  const rest = models.length - MODELS_NAMED;
  return h("div", "", lines, rest > 0 && h("div", "served", h("span", ""), muted(`and ${rest} more`)));
}

/** @param {Api.Behaviour} seen */
function fallbacks({ fallbackEdges }) {
  const list = table(fallbackEdges, {
    id: "fallbacks",
    size: 8,
    none: empty("No fallbacks", "No call moved down its chain after a failure."),
    columns: [
      ["Failed", ({ from, errors }) => twoLines(code(from), Object.keys(errors).map(words).join(", "))],
      ["Then served", (edge) => code(edge.to)],
      ["Calls", (edge) => count(edge.count), "figure"],
    ],
  });
  return card({ title: "Fallbacks taken", lead: "From the account that failed to the one that served" }, list);
}

/** @param {Api.Behaviour} seen */
function skips({ skipReasons }) {
  const list = table(skipReasons, {
    id: "skips",
    size: 8,
    none: empty("No skips", "No candidate was left out of a chain."),
    columns: [
      ["Account", (skip) => twoLines([code(skip.provider), skipKind(skip.kind)], words(skip.reason))],
      ["Calls", (skip) => count(skip.count), "figure"],
    ],
  });
  return card(
    { title: "Candidates skipped", lead: "Mend config in Settings, and runtime by a login, a VPN or time" },
    list,
  );
}

/**
 * @param {string} id
 * @param {string} title
 * @param {[reason: string, calls: number][]} rows
 */
function tally(id, title, rows) {
  /** @type {import("../ui/table.js").Column<[string, number]>[]} */
  const columns = [
    ["Reason", ([reason]) => reason],
    ["Calls", ([, calls]) => count(calls), "figure"],
  ];
  return rows.length > 0 && card({ title }, table(rows, { id, size: 8, columns }));
}
