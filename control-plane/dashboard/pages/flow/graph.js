/** The Flow graph as data: routes, accounts, and the configured and observed ways between them. */

import { allRoutes, isForeground } from "../../draft.js";
import { sum } from "../../lib/format.js";

const MOST_SOURCES = 16;
const MOST_ACCOUNTS = 20;

/**
 * A foreground route, a default, or the background routes that share a provider and a band.
 * @typedef {object} Source
 * @property {string} id
 * @property {string[]} keys
 * @property {Api.Route | undefined} route None for calls that no route decided.
 * @property {boolean} isEdited
 * @property {number} planned The tokens served where the saved route points. They move with an unsaved edit.
 * @property {Map<string, number>} strays The tokens served elsewhere, by account.
 */
/** @typedef {{provider: Api.Provider, group: string, tokens: number}} Account */
/** @typedef {{from: string, to: string, isGuarded: boolean, isEdited: boolean, calls: number}} Hop */
/** @typedef {{sources: Source[], accounts: Account[], hops: Hop[], omitted: {routes: number, accounts: number}}} Graph */

export const GROUPS = /** @type {const} */ (["Subscriptions", "Metered and other", "Disabled"]);

/** @param {Api.Provider} provider */
const groupOf = ({ enabled, account }) => GROUPS[enabled ? (/subscription/i.test(account) ? 0 : 1) : 2];

/** @param {Source} source */
export const tokensOf = (source) => source.planned + sum(source.strays.values(), Number);

/**
 * @param {string} key
 * @param {Api.Route | undefined} route
 */
function sourceId(key, route) {
  if (!route) return "other";
  return isForeground(key) || key.startsWith("defaults.")
    ? `route:${key}`
    : `group:${route.provider}:${route.complexity}`;
}

/**
 * @param {Api.Config} config With the draft applied.
 * @param {Api.Config} saved
 * @param {Api.Served[]} served
 * @param {string} wanted Part of a route's or an account's name.
 */
function sourcesOf(config, saved, served, wanted) {
  const [routes, savedRoutes] = [allRoutes(config), allRoutes(saved)];
  const traffic = Map.groupBy(served, (row) => row.route_key);
  /** @type {Map<string, Source>} */
  const sources = new Map();
  for (const key of new Set([...routes.keys(), ...traffic.keys()])) {
    const [route, before, rows] = [routes.get(key), savedRoutes.get(key), traffic.get(key) ?? []];
    const names = [key, route?.provider ?? "", ...rows.map((row) => row.provider)];
    if (!names.some((name) => name.toLowerCase().includes(wanted))) continue;
    const id = sourceId(key, route);
    /** @type {Source} */
    const source = sources.get(id) ?? { id, keys: [], route, isEdited: false, planned: 0, strays: new Map() };
    sources.set(id, source);
    source.keys.push(key);
    source.isEdited ||=
      Boolean(route) && (route?.provider !== before?.provider || route?.complexity !== before?.complexity);
    for (const { provider, tokens } of rows) {
      if (route && (provider === before?.provider || provider === route.provider)) source.planned += tokens;
      else if (provider && tokens) source.strays.set(provider, (source.strays.get(provider) ?? 0) + tokens);
    }
  }
  return [...sources.values()];
}

/**
 * The items that rank highest, in the order given.
 * @template T
 * @param {T[]} items
 * @param {number} most
 * @param {(item: T) => boolean} isNeeded
 * @param {(item: T) => number} weight
 */
function foremost(items, most, isNeeded, weight) {
  const ranked = items.toSorted((one, other) => +isNeeded(other) - +isNeeded(one) || weight(other) - weight(one));
  const kept = new Set(ranked.slice(0, most));
  return items.filter((item) => kept.has(item));
}

/**
 * @param {Api.Config} config
 * @param {string} head
 */
const chainOf = ({ fallback: { chains } }, head) => (Object.hasOwn(chains, head) && chains[head]) || [];

/**
 * @param {Api.Config} config With the draft applied.
 * @param {Api.Config} saved
 * @param {Pick<Api.Behaviour, "perRoute" | "fallbackEdges">} seen
 * @param {string} wanted
 * @returns {Graph}
 */
export function graphOf(config, saved, seen, wanted) {
  const allSources = sourcesOf(config, saved, seen.perRoute, wanted);
  const sources = foremost(
    allSources,
    MOST_SOURCES,
    (source) => source.isEdited,
    (source) => tokensOf(source) + +source.id.startsWith("route:"),
  );
  const named = new Set(sources.flatMap((source) => source.route?.provider ?? []));
  const reached = new Set(sources.flatMap((source) => [...source.strays.keys()]));
  for (const id of named) for (const hop of chainOf(config, id)) reached.add(hop.provider);

  const served = Map.groupBy(seen.perRoute, (row) => row.provider);
  const allAccounts = config.providers
    .filter(({ id }) => named.has(id) || reached.has(id) || id.toLowerCase().includes(wanted))
    .map((provider) => ({
      provider,
      group: groupOf(provider),
      tokens: sum(served.get(provider.id) ?? [], (row) => row.tokens),
    }));
  const accounts = foremost(
    allAccounts,
    MOST_ACCOUNTS,
    (it) => named.has(it.provider.id),
    (it) => it.tokens + +reached.has(it.provider.id),
  );
  accounts.sort((one, other) => GROUPS.indexOf(one.group) - GROUPS.indexOf(other.group) || other.tokens - one.tokens);

  const drawn = new Set(accounts.map(({ provider }) => provider.id));
  const hops = [...drawn].flatMap((from) =>
    chainOf(config, from)
      .filter((hop) => drawn.has(hop.provider))
      .map(({ provider: to, when }) => ({
        from,
        to,
        isGuarded: Boolean(when),
        isEdited: !chainOf(saved, from).some((hop) => hop.provider === to),
        calls: seen.fallbackEdges.find((edge) => edge.from === from && edge.to === to)?.count ?? 0,
      })),
  );
  const routesIn = (/** @type {Source[]} */ some) => sum(some, (source) => source.keys.length);
  const omitted = { routes: routesIn(allSources) - routesIn(sources), accounts: allAccounts.length - accounts.length };
  return { sources, accounts, hops, omitted };
}
