/** Where routes point and where work went, in one picture. It follows the unsaved draft. */

import * as draft from "../draft.js";
import { get, messageOf } from "../lib/api.js";
import { h, region, svg, swap } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { address, param } from "../lib/place.js";
import { card, code, empty, facts, heading, muted, notice, padded } from "../ui/parts.js";
import { hours, periodPicker } from "../ui/period.js";
import { accountLabel, light, reachability } from "../ui/routing.js";
import { table } from "../ui/table.js";
import { drawing } from "./flow/drawing.js";
import { graphOf } from "./flow/graph.js";
import { routesTable } from "./settings/routes.js";

const LEGEND = {
  route: "As routed",
  stray: "By fallback, offload or the caller's choice",
  chosen: "With no route",
  "chain dashed": "Fallback chain",
  "chain dotted": "With a guard",
  "route edited": "Unsaved",
};

/** @returns {Promise<Pick<Api.Behaviour, "perRoute" | "fallbackEdges"> & {failure?: string}>} */
const traffic = () =>
  get("/api/llm/routing/behaviour", { hours: hours() }).catch((error) => ({
    perRoute: [],
    fallbackEdges: [],
    failure: messageOf(error),
  }));

export async function flowPage() {
  const [seen] = await Promise.all([traffic(), draft.loadUnlessFresh()]);
  const filter = h("input", {
    id: "flow-filter",
    type: "search",
    placeholder: "Find a route or account",
    "aria-label": "Find a route or account",
  });
  const inspector = h("div", { id: "inspector" });
  let chosen = "";
  const picture = draft.watch(() =>
    region((redraw) => {
      filter.oninput = redraw;
      const graph = graphOf(draft.shown(), draft.live(), seen, filter.value.trim().toLowerCase());
      if (!graph.sources.length && !graph.accounts.length) return empty("Nothing matches", "Try a shorter name.");
      /** @param {string} id */
      const choose = (id) => {
        chosen = id === chosen ? "" : id;
        redraw();
        swap(inspector, inspect(graph, chosen));
        inspector.scrollIntoView({ block: "nearest" });
      };
      const { routes, accounts } = graph.omitted;
      const omission = `Only the busiest are drawn. Search for the other ${plural(routes, "route")} and ${plural(accounts, "account")}.`;
      return [
        routes + accounts > 0 && notice("", omission),
        drawing(graph, draft.live().runtime.network, { id: chosen, choose }),
      ];
    }, "stack"),
  );
  const lead = seen.perRoute.length
    ? "Thickness is tokens served. Pick a node to inspect or edit it."
    : "No calls in this period, so this is the configuration alone.";
  return [
    heading("Flow", "Where routes point, and where work really went.", periodPicker()),
    seen.failure && notice("warn", `Traffic could not be read, so only the configuration is drawn: ${seen.failure}`),
    card({ title: "Routes to accounts", lead: seen.failure ? "" : lead, controls: filter }, padded(picture, legend())),
    inspector,
  ];
}

function legend() {
  const items = Object.entries(LEGEND).map(([kind, meaning]) => {
    const sample = svg("path", {
      class: `edge ${kind}`,
      d: "M1 5H27",
      "stroke-width": kind.startsWith("chain") ? 1.5 : 4,
    });
    return h("li", "", svg("svg", { width: 28, height: 10, "aria-hidden": true }, sample), meaning);
  });
  return h("ul", "legend", items);
}

/**
 * @param {import("./flow/graph.js").Graph} graph
 * @param {string} id
 */
function inspect({ sources, accounts }, id) {
  const source = sources.find((it) => it.id === id);
  if (source?.route)
    return card(
      { title: plural(source.keys.length, "route"), lead: "An edit moves its edge at once" },
      routesTable("members", source.keys, 8),
    );
  if (source) {
    /** @param {string} route */
    const link = (route) => h("a", { href: address("calls", { route, period: param("period") }) }, code(route));
    const list = table(source.keys, { id: "members", size: 8, columns: [["Source", link]] });
    return card({ title: "With no route", lead: "The judge, subagents, embeddings, and routes that are gone" }, list);
  }
  const provider = accounts.find((it) => `account:${it.provider.id}` === id)?.provider;
  if (!provider) return null;
  const bands = Object.entries(provider.models).map(([band, model]) => h("div", "", muted(`${band} `), code(model)));
  const about = facts([
    ["Right now", light(reachability(provider, draft.live().runtime.network))],
    ["Wire", provider.wire],
    ["Bands", bands.length > 0 && bands],
    ["Can serve", provider.availableModels.join(", ") || "any model"],
  ]);
  return card({ title: provider.id, lead: accountLabel(provider) }, padded(about));
}
