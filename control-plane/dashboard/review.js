/** The dialog that shows a change before it is made: its diff, and what it would have done to recorded calls. */

import * as draft from "./draft.js";
import { send } from "./lib/api.js";
import { h, region } from "./lib/dom.js";
import { count, dollarChange, dollars, plural, share } from "./lib/format.js";
import { button, select } from "./ui/controls.js";
import { awaited, badge, code, diff, empty, muted, notice, stats, twoLines } from "./ui/parts.js";
import { warning } from "./ui/routing.js";
import { table } from "./ui/table.js";
import { toast, toasts } from "./ui/toast.js";

const PERIODS = { "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days" };

/** @param {Api.Saved} saved */
export function announce({ configVersion, served }) {
  if (served) toast(`Saved. Every Envoy serves version ${configVersion}.`, "good");
  else toast(`Saved as version ${configVersion}, which not every Envoy serves yet.`, "warn");
}

/**
 * @param {object} change
 * @param {string} change.title
 * @param {string} change.action
 * @param {unknown} change.request The body of a preview and of a replay.
 * @param {(note: string) => Promise<Api.Saved>} change.commit
 */
export async function review({ title, action, request, commit }) {
  /** @type {Api.Preview} */
  const preview = await send("POST", "/api/llm/routing/preview", { brief: true }, request);
  const needsAdmin = preview.adminOnly.length > 0 && draft.live().operator.role !== "admin";
  const obstacle =
    draft.obstacle() ?? (needsAdmin && `Only an admin token may change ${preview.adminOnly.join(", ")}.`);
  const note = h("input", { id: "note", placeholder: "A note for the history", "aria-label": "Note" });
  const confirm = async () => announce(await commit(note.value).finally(close));
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-labelledby": "review-title" },
    h("header", "", h("h2", { id: "review-title" }, title)),
    h(
      "div",
      "padded stack",
      obstacle && notice("warn", obstacle),
      preview.config.warnings.slice(0, 5).map(warning),
      preview.diff ? diff(preview.diff) : muted("The files would look the same."),
      replaySection(request),
    ),
    h(
      "footer",
      "",
      note,
      button("Cancel", () => dialog.close()),
      button(action, confirm, { id: "confirm", class: "button primary", disabled: Boolean(obstacle) }),
    ),
  );
  const close = () => dialog.close();
  dialog.addEventListener("close", () => dialog.replaceWith(toasts));
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {unknown} request */
function replaySection(request) {
  let since = "24h";
  return region((redraw) => {
    /** @param {string} chosen */
    const set = (chosen) => {
      since = chosen;
      redraw();
    };
    const picker = select("Calls to replay", { id: "replay-since", value: since, set }, PERIODS);
    const lead = twoLines(
      h("strong", "", "Replay"),
      "Recorded calls, decided again under this change. No provider is called.",
    );
    return [
      h("div", "row spread", lead, picker),
      awaited(send("POST", "/api/llm/routing/replay", { since }, request).then(report)),
    ];
  }, "stack");
}

/** @param {Api.Replay} replay */
function report({ calls, moved, refused, admitted, cost, changes }) {
  if (!calls) return empty("No calls to replay", "The ledger has none from this period.");
  const figures = stats([
    ["Replayed", count(calls), admitted ? `${count(admitted)} newly served` : ""],
    ["Would move", count(moved), share(moved, calls)],
    ["Would be refused", count(refused), share(refused, calls)],
    ["Cost", dollarChange(cost.changeUsd), `${dollars(cost.beforeUsd)} → ${dollars(cost.afterUsd)}`],
  ]);
  const rows = table(changes, {
    id: "replay",
    size: 8,
    none: empty("No call would move", "Each would be served by the same account and model."),
    columns: [
      ["Route", (row) => twoLines(code(row.route), badge(row.kind, row.kind === "refused" ? "bad" : ""))],
      ["From", (row) => code(row.from), "minor"],
      ["To", (row) => code(row.to)],
      ["Calls", (row) => count(row.calls), "figure"],
      ["Cost", (row) => dollarChange(row.changeUsd), "figure minor"],
    ],
  });
  const unpriced =
    cost.unpricedCalls > 0 && muted(`The cost leaves out ${plural(cost.unpricedCalls, "call")} with no price.`);
  return [figures, h("div", "framed", rows), unpriced];
}
