/** A dispatch ladder: which lane takes the next task, and which are spent. */

import * as draft from "../draft.js";
import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { param, redraw } from "../lib/place.js";
import { button, inAddress, select } from "../ui/controls.js";
import { badge, card, code, empty, heading, muted, twoLines } from "../ui/parts.js";
import { light } from "../ui/routing.js";
import { table } from "../ui/table.js";

const HOSTS = {
  routed: "From Claude Code on the router",
  bypassed: "From Claude Code elsewhere",
  unknown: "From a script or MCP",
};

export async function lanesPage() {
  const host = param("host") || "routed";
  /** @type {Api.Ladder} */
  const view = await get("/dispatch", { tier: param("tier"), host });
  const lead = "A task goes to the first lane that is ready.";
  if (!view.tiers.length) {
    const advice = [
      "A ladder puts vendors' CLIs and the router's pools in one order. Add ",
      code("ladders"),
      " to ",
      code("llm-routing.yaml"),
      ".",
    ];
    return [heading("Lanes", lead), h("section", "card", empty("No ladders", ...advice))];
  }
  const controls = [
    select("Ladder", inAddress("tier", view.tier ?? ""), view.tiers),
    select("Host", inAddress("host", host), HOSTS),
  ];
  const lanes = table(view.ladder, {
    id: "lanes",
    stacks: true,
    columns: [
      [
        "Lane",
        (lane) =>
          twoLines(
            [`${lane.position}. `, code(lane.id), lane.id === view.next?.id && badge("next", "good")],
            lane.note,
          ),
      ],
      ["Runs", runs],
      ["Quota", (lane) => lane.quota ?? muted("its own")],
      ["State", state],
      ["Cooldown", (lane) => cooldown(lane, view.tier), "figure"],
    ],
  });
  return [
    heading("Lanes", lead, controls),
    card(
      { title: `Ladder ${view.tier}`, lead: view.next ? `The next task goes to ${view.next.id}` : view.reason },
      lanes,
    ),
  ];
}

/** @param {Api.Lane} lane */
const runs = ({ kind, spec, invoke }) =>
  h("div", "", code(spec ?? [invoke?.command, invoke?.args].flat().join(" ")), badge(kind));

/** @param {Api.Lane} lane */
function state({ state, readyAt, unreachable }) {
  if (state === "exhausted") return twoLines(light(["spent", "warn"]), readyAt && `until ${moment(new Date(readyAt))}`);
  if (unreachable) return twoLines(light(["unreachable", "bad"]), unreachable);
  return light([state, state === "ready" ? "good" : ""]);
}

/**
 * @param {Api.Lane} lane
 * @param {string | null} tier
 */
function cooldown({ id, state }, tier) {
  const [label, change] = state === "exhausted" ? ["Clear", { clear: id }] : ["Mark spent", { exhausted: id }];
  const attributes = {
    id: `lane-${id}`,
    "aria-label": `${label}: ${id}`,
    disabled: !draft.mayWrite() || state === "disabled",
  };
  return button(label, () => send("POST", "/dispatch", {}, { ...change, tier }).then(redraw), attributes);
}
