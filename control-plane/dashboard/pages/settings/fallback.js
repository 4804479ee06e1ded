/** Chains, and the failures that advance them. */

import * as draft from "../../draft.js";
import { h, region } from "../../lib/dom.js";
import { button, checks, select } from "../../ui/controls.js";
import { card, code, muted, padded } from "../../ui/parts.js";
import { table } from "../../ui/table.js";
import { enabledAccounts } from "./routes.js";

const CLASSES = [
  "quota_exhausted",
  "provider_unavailable",
  "network_error",
  "timeout",
  "gateway_5xx",
  "context_exceeded",
  "auth_failed",
];
const GUARDS = { "": "on any network", public: "on public", corporate: "on corporate" };

export function fallbackTab() {
  const accounts = enabledAccounts();
  const chains = table(accounts, {
    id: "chains",
    size: 15,
    stacks: true,
    search: (id) => id,
    columns: [
      ["When this fails", code],
      ["Try these, in order", (head) => chain(head, accounts)],
    ],
  });
  const retryOn = checks(
    "Failures that advance a chain",
    draft.bind(["fallback", "retry_on"], draft.live().fallback.retryOn),
    CLASSES,
  );
  return [
    card(
      { title: "Chains", lead: "A fallback uses its own model for the band. Its own chain is not consulted." },
      chains,
    ),
    card(
      { title: "Failures that advance a chain", lead: "A caller's own error and a content refusal never do" },
      padded(retryOn),
    ),
  ];
}

/**
 * @param {string} head
 * @param {string[]} accounts
 */
function chain(head, accounts) {
  const binding = draft.bind(["fallback", "chains", head], /** @type {Api.Hop[]} */ ([]));
  return region((redraw) => {
    const hops = binding.value;
    /** @param {Api.Hop[]} changed */
    const set = (changed) => {
      binding.set(changed);
      redraw();
    };
    const rows = hops.map((hop, index) => {
      const id = `${binding.id}.${hop.provider}`;
      const [only = "", other] = hop.when?.network ?? [];
      /** @param {string} network */
      const guard = (network) =>
        set(
          hops.with(
            index,
            network ? { provider: hop.provider, when: { network: [network] } } : { provider: hop.provider },
          ),
        );
      const earlier = () => set(hops.toSpliced(index, 1).toSpliced(index - 1, 0, hop));
      /** @param {string} action */
      const named = (action) => ({
        id: `${id}.${action}`,
        class: "button quiet",
        "aria-label": `${action}: ${hop.provider} after ${head}`,
      });
      return h(
        "li",
        "row",
        code(hop.provider),
        select(`Guard of ${hop.provider} after ${head}`, { id, value: other ? "" : only, set: guard }, GUARDS),
        button("Earlier", earlier, { ...named("Earlier"), disabled: index === 0 }),
        button("Remove", () => set(hops.toSpliced(index, 1)), named("Remove")),
      );
    });
    const unused = accounts.filter((id) => id !== head && !hops.some((hop) => hop.provider === id));
    return [
      h("ol", "hops", rows),
      accounts.length === 1 && muted("There is no other account to fall back on."),
      unused.length > 0 && adder(`${binding.id}.add`, head, unused, (provider) => set([...hops, { provider }])),
    ];
  });
}

/**
 * A choice and a button: a list that acted at once would add whatever the first arrow key reached.
 * @param {string} id
 * @param {string} head
 * @param {string[]} unused
 * @param {(provider: string) => void} add
 */
function adder(id, head, unused, add) {
  const options = Object.fromEntries([["", "Add a fallback…"], ...unused.map((name) => [name, name])]);
  const choice = select(
    `A fallback to add after ${head}`,
    {
      id,
      value: "",
      set: (name) => {
        confirm.hidden = !name;
      },
    },
    options,
  );
  const confirm = button("Add", () => add(choice.value), { id: `${id}.confirm`, hidden: true });
  return h("div", "row", choice, confirm);
}
