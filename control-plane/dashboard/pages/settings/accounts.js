/** Each account's models by band. Whether it is working has a column of its own. */

import * as draft from "../../draft.js";
import { h } from "../../lib/dom.js";
import { select, toggle } from "../../ui/controls.js";
import { card, code, twoLines } from "../../ui/parts.js";
import { accountLabel, light, reachability } from "../../ui/routing.js";
import { table } from "../../ui/table.js";
import { BANDS } from "./routes.js";

export function accountsTab() {
  const { providers, runtime } = draft.live();
  /** @type {import("../../ui/table.js").Column<Api.Provider>[]} */
  const bands = BANDS.map((band) => [`Band ${band}`, (provider) => provider.enabled && model(provider, band)]);
  const list = table(providers, {
    id: "accounts",
    size: 15,
    stacks: true,
    search: ({ id, account }) => `${id} ${account}`,
    columns: [
      ["Account", (provider) => twoLines(code(provider.id), provider.enabled ? accountLabel(provider) : "disabled")],
      ...bands,
      [
        "Drain",
        ({ id, enabled }) => enabled && toggle(`Drain ${id}`, draft.bind(["routing", "providers", id, "drain"], false)),
      ],
      ["Right now", (provider) => light(reachability(provider, runtime.network))],
    ],
  });
  return card(
    { title: "Accounts", lead: "A drained account takes no new call. Addresses and keys are edited in the files." },
    list,
  );
}

/**
 * A choice from the account's catalogue, or free text if it declares none.
 * @param {Api.Provider} provider
 * @param {string} band
 */
function model({ id, availableModels }, band) {
  const binding = draft.bind(["routing", "providers", id, "models", band], /** @type {string | null} */ (null));
  const [label, value] = [`Model of ${id} for ${band}`, binding.value ?? ""];
  /** @param {string} name */
  const set = (name) => binding.set(name.trim() || null);
  if (availableModels.length) {
    const options = Object.fromEntries([["", "none"], ...availableModels.map((name) => [name, name])]);
    return select(label, { id: binding.id, value, set }, options);
  }
  /** @type {HTMLInputElement} */
  const input = h("input", {
    id: binding.id,
    value,
    placeholder: "none",
    "aria-label": label,
    onchange: () => set(input.value),
  });
  return input;
}
