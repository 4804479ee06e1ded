/** The switches that send work to a local server, and subagents to a pool. */

import * as draft from "../../draft.js";
import { get } from "../../lib/api.js";
import { isMap, same } from "../../lib/patch.js";
import { checks, select, toggle } from "../../ui/controls.js";
import { card, code, empty } from "../../ui/parts.js";
import { light, reachability } from "../../ui/routing.js";
import { BANDS } from "./routes.js";
import { flag, setting } from "./setting.js";

const CLIENTS = ["claude", "codex", "opencode"];
const SCOPES = { subagents: "Subagents only", all: "The conversation too" };
const WORK = { fg: "foreground", bg: "background" };

export async function offloadTab() {
  return [local(), subagents(await get("/offload"))];
}

function local() {
  const { semanticRouting, providers, runtime } = draft.live();
  const head = { title: "Local offload", lead: "Cheap calls try a local server first, and then their own chain" };
  if (!semanticRouting.targets.length) {
    return card(
      head,
      empty(
        "No targets",
        "Declare one under ",
        code("semantic_routing.targets"),
        " in ",
        code("llm-routing.yaml"),
        ".",
      ),
    );
  }
  const list = draft.bind(["routing", "semantic_routing", "targets"], /** @type {Api.JsonMap[]} */ ([]));
  const targets = semanticRouting.targets.map(({ provider: id, requireNetwork, scope, enabled }, index) => {
    /** @param {boolean} isOn */
    const set = (isOn) => {
      const saved = [draft.written(["routing", "semantic_routing", "targets"])].flat()[index];
      if (isMap(saved)) list.set(list.value.with(index, isOn === enabled ? saved : { ...saved, enabled: isOn }));
    };
    const provider = providers.find((it) => it.id === id);
    const work = Object.entries(WORK).flatMap(([name, words]) => (!scope || scope.includes(name) ? words : []));
    const note = `For ${work.join(" and ")} work, on ${requireNetwork ? `the ${requireNetwork}` : "any"} network`;
    const isOn = { id: `${list.id}.${index}`, value: list.value[index]?.enabled === true, set };
    return setting(
      code(id),
      note,
      provider && light(reachability(provider, runtime.network)),
      toggle(`Offload to ${id}`, isOn),
    );
  });
  const bands = draft.bind(["routing", "semantic_routing", "offload_bands"], semanticRouting.offloadBands);
  return card(
    head,
    flag("Offload", "While this is off, no target gets any work", "semantic_routing.enabled", semanticRouting.enabled),
    setting("Bands", "How hard a call may be", checks("Bands to offload", bands, BANDS)),
    targets,
  );
}

/** @param {Api.Offload} offload */
function subagents({ clients, subagents: tiers }) {
  const mapping = Object.entries(tiers).map(([tier, to]) => `${tier} → ${to}`);
  const head = { title: "Subagent offload", lead: mapping.join(", ") };
  if (!mapping.length) {
    return card(
      head,
      empty("No mapping", "Say where subagents go, under ", code("subagents"), " in ", code("llm-routing.yaml"), "."),
    );
  }
  const saved = new Map(Object.entries(clients));
  const rows = [...new Set([...CLIENTS, ...saved.keys(), "default"])].map((client) => {
    const path = ["routing", "offload", client];
    const before = saved.get(client) ?? saved.get("default") ?? { enabled: false, scope: "subagents" };
    const rule = () => ({ ...before, .../** @type {object | undefined} */ (draft.pending(path)) });
    /** @param {Partial<typeof before>} change */
    const set = (change) => {
      const after = { ...rule(), ...change };
      // A bare `offload: true` is the default rule, which the first map written there would replace.
      if (
        draft.written(["routing", "offload"]) === true &&
        draft.pending(["routing", "offload", "default"]) === undefined
      ) {
        draft.edit(["routing", "offload", "default"], { enabled: true });
      }
      const isKept = same(after, before) && (client !== "default" || draft.written(["routing", "offload"]) !== true);
      draft.edit(path, isKept ? undefined : after);
    };
    return setting(
      client === "default" ? "Other clients" : code(client),
      saved.has(client) || client === "default" ? "" : "Follows the rule for other clients until it is changed",
      select(
        `Scope for ${client}`,
        { id: `offload.${client}.scope`, value: rule().scope, set: (scope) => set({ scope }) },
        SCOPES,
      ),
      toggle(`Offload for ${client}`, {
        id: `offload.${client}`,
        value: rule().enabled,
        set: (enabled) => set({ enabled }),
      }),
    );
  });
  return card(head, rows);
}
