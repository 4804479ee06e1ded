/** Draws the Flow graph. Rows have fixed heights and the edges stretch to any width, so nothing is measured. */

import { isForeground } from "../../draft.js";
import { h, svg } from "../../lib/dom.js";
import { compact, plural, sum } from "../../lib/format.js";
import { reachability } from "../../ui/routing.js";
import { tokensOf } from "./graph.js";

/** @import {Account, Graph, Hop, Source} from "./graph.js" */
/** @typedef {{group: string, id: string, title: string, note: string, tip: string, kind: string}} Node */
/** @typedef {{middles: Map<string, number>, rows: {top: number, content: Node | string}[]}} Column */

/** In pixels. flow.css gives a node its height. */
const [NODE, ROW, LABEL] = [44, 50, 26];
const [THINNEST, THICKEST] = [1.25, 13];
const TIP_LINES = 40;
const SOURCE_GROUPS = ["Foreground", "Background", "With no route"];

/** @param {string[]} names */
const listed = (names) => [...names.slice(0, TIP_LINES), ...(names.length > TIP_LINES ? ["…"] : [])].join("\n");

/** @param {Source} source */
function sourceNode(source) {
  const { id, keys, route, isEdited } = source;
  const [first = ""] = keys;
  const group = SOURCE_GROUPS[route ? +!isForeground(first) : 2] ?? "";
  const title = keys.length === 1 ? first : plural(keys.length, route ? "route" : "source");
  const note = [route?.complexity, tokensOf(source) && compact(tokensOf(source))].filter(Boolean).join(" · ");
  return { group, id, title, note, tip: listed(keys), kind: isEdited ? "edited" : "" };
}

/**
 * @param {Account} account
 * @param {string} network
 */
function accountNode({ provider, group, tokens }, network) {
  const [state, tone] = reachability(provider, network);
  const note = [
    provider.drain && "drained",
    tone !== "good" && provider.enabled && state,
    tokens && `${compact(tokens)} tokens`,
  ];
  const models = provider.availableModels.length ? provider.availableModels : Object.values(provider.models);
  const tip = listed([`${provider.id}: ${provider.enabled ? state : "disabled"}`, ...models]);
  const kind = `account ${tone} ${provider.enabled ? "" : "off"}`;
  return {
    group,
    id: `account:${provider.id}`,
    title: provider.id,
    note: note.filter(Boolean).join(" · ") || "no traffic",
    tip,
    kind,
  };
}

/** @param {Node[]} nodes */
const heightOf = (nodes) => nodes.length * ROW + new Set(nodes.map((node) => node.group)).size * LABEL;

/**
 * Spreads the nodes over the height, under their groups' labels.
 * @param {Node[]} nodes
 * @param {number} height
 * @returns {Column}
 */
function stack(nodes, height) {
  const spare = (height - heightOf(nodes)) / nodes.length;
  /** @type {Column} */
  const column = { middles: new Map(), rows: [] };
  let top = 0;
  for (const [group, members] of Map.groupBy(nodes, (node) => node.group)) {
    column.rows.push({ top: top + spare / 2, content: group });
    top += LABEL;
    for (const node of members) {
      column.rows.push({ top: top + spare / 2, content: node });
      column.middles.set(node.id, top + spare / 2 + NODE / 2);
      top += ROW + spare;
    }
  }
  return column;
}

/**
 * @param {string} from
 * @param {string} to
 * @param {{kind: string, d: string, width: number, tip: string}} shape
 */
const edge = (from, to, { kind, d, width, tip }) =>
  svg(
    "path",
    { class: `edge ${kind}`, d, "stroke-width": width, "data-from": from, "data-to": to },
    svg("title", {}, tip),
  );

/**
 * @param {Source[]} sources
 * @param {Column} left
 * @param {Column} right
 */
function routeEdges(sources, left, right) {
  const ways = sources.flatMap(({ id, route, planned, strays, isEdited }) => [
    ...[...strays].map(([to, tokens]) => ({ id, to, tokens, kind: route ? "stray" : "chosen" })),
    ...(route ? [{ id, to: route.provider, tokens: planned, kind: isEdited ? "route edited" : "route" }] : []),
  ]);
  const most = Math.max(1, ...ways.map((way) => way.tokens));
  const lines = ways.flatMap((way) => {
    const [start, end] = [left.middles.get(way.id), right.middles.get(`account:${way.to}`)];
    const width = THINNEST + (THICKEST - THINNEST) * Math.sqrt(way.tokens / most);
    return start === undefined || end === undefined ? [] : { ...way, start, end, width };
  });
  fan(lines, "start", "end");
  fan(lines, "end", "start");
  return lines.map(({ id, to, tokens, kind, start, end, width }) => {
    const d = `M0 ${start}C50 ${start} 50 ${end} 100 ${end}`;
    return edge(id, `account:${to}`, { kind, width, d, tip: `${compact(tokens)} tokens to ${to}` });
  });
}

/**
 * Sets the lines that meet at a node side by side, in the order of their far ends so that they do not cross there.
 * @param {{start: number, end: number, width: number}[]} lines
 * @param {"start" | "end"} near
 * @param {"start" | "end"} far
 */
function fan(lines, near, far) {
  for (const [middle, meeting] of Map.groupBy(lines, (line) => line[near])) {
    const total = sum(meeting, (line) => line.width);
    const squeeze = Math.min(1, (NODE - THICKEST) / total);
    let offset = -total / 2;
    for (const line of meeting.sort((one, other) => one[far] - other[far])) {
      line[near] = middle + (offset + line.width / 2) * squeeze;
      offset += line.width;
    }
  }
}

/**
 * Arcs that leave an account just below its middle, and arrive just above.
 * @param {Hop[]} hops
 * @param {Column} column
 * @param {number} height
 */
function chainEdges(hops, { middles }, height) {
  const most = Math.max(1, ...hops.map((hop) => hop.calls));
  return hops.flatMap(({ from, to, isGuarded, isEdited, calls }) => {
    const [source, target] = [`account:${from}`, `account:${to}`];
    const [start, end] = [(middles.get(source) ?? 0) + 9, (middles.get(target) ?? 0) - 9];
    const reach = 25 + 100 * Math.sqrt(Math.abs(end - start) / height);
    const kind = `chain ${calls ? "taken" : ""} ${isEdited ? "edited" : ""}`;
    const tip = `${from} falls back to ${to}${isGuarded ? ", on one network" : ""}: ${plural(calls, "call")}`;
    const [d, width] = [`M0 ${start}C${reach} ${start} ${reach} ${end} 3 ${end}`, 1.5 + (1.5 * calls) / most];
    return [
      edge(source, target, { kind: `${kind} ${isGuarded ? "dotted" : "dashed"}`, d, width, tip }),
      edge(source, target, { kind, d: `M8 ${end - 4}L2 ${end}L8 ${end + 4}`, width: 1.5, tip }),
    ];
  });
}

/**
 * @param {Graph} graph
 * @param {string} network
 * @param {{id: string, choose: (id: string) => void}} selection
 */
export function drawing({ sources, accounts, hops }, network, selection) {
  const order = new Map(accounts.map(({ provider }, index) => [provider.id, index]));
  const byAccount = sources.toSorted(
    (one, other) => (order.get(one.route?.provider ?? "") ?? 0) - (order.get(other.route?.provider ?? "") ?? 0),
  );
  const sourceNodes = byAccount
    .map(sourceNode)
    .sort((one, other) => SOURCE_GROUPS.indexOf(one.group) - SOURCE_GROUPS.indexOf(other.group));
  const accountNodes = accounts.map((account) => accountNode(account, network));
  const height = Math.max(heightOf(sourceNodes), heightOf(accountNodes));
  const [left, right] = [stack(sourceNodes, height), stack(accountNodes, height)];

  /** @param {string} id Dims every edge that does not touch this node. */
  const trace = (id) => {
    for (const path of figure.querySelectorAll("path")) {
      path.classList.toggle("dim", Boolean(id) && path.dataset.from !== id && path.dataset.to !== id);
    }
  };
  /** @param {Column["rows"][number]} row */
  const place = ({ top, content }) => {
    if (typeof content === "string") return h("h3", { "--top": `${top}px` }, content);
    const { id, title, note, tip, kind } = content;
    const [on, off] = [() => trace(id), () => trace("")];
    const listeners = {
      onclick: () => selection.choose(id),
      onpointerenter: on,
      onfocus: on,
      onpointerleave: off,
      onblur: off,
    };
    const attributes = {
      id,
      type: "button",
      class: `node ${kind}`,
      title: tip,
      "aria-pressed": id === selection.id,
      "--top": `${top}px`,
    };
    return h("button", { ...attributes, ...listeners }, h("strong", "", title), h("span", "muted", note));
  };
  const canvas = { viewBox: `0 0 100 ${height}`, preserveAspectRatio: "none", "aria-hidden": true };
  const figure = h(
    "div",
    { class: "flow", "--height": `${height}px` },
    h("div", "", left.rows.map(place)),
    svg("svg", canvas, routeEdges(sources, left, right)),
    h("div", "", right.rows.map(place)),
    svg("svg", canvas, chainEdges(hops, right, height)),
  );
  return figure;
}
