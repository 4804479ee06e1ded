/** Who changed what, and the way back. */

import * as draft from "../../draft.js";
import { get, send } from "../../lib/api.js";
import { moment } from "../../lib/format.js";
import { redraw } from "../../lib/place.js";
import { review } from "../../review.js";
import { button } from "../../ui/controls.js";
import { awaited, badge, card, code, diff, empty, muted, twoLines } from "../../ui/parts.js";
import { table } from "../../ui/table.js";

const CHANGES_NAMED = 3;

export async function historyTab() {
  /** @type {{history: Api.Entry[]}} */
  const { history } = await get("/api/llm/routing/history");
  const list = table(history, {
    id: "history",
    size: 15,
    search: ({ version, by, note, changes }) => `${version} ${by} ${note} ${changes}`,
    none: empty("No history", "Each saved version will be listed here."),
    detail: ({ version }) => awaited(get(`/api/llm/routing/history/${version}`).then(difference)),
    columns: [
      ["Version", ({ version, at }) => twoLines(code(version), moment(new Date(at)))],
      ["By", ({ by, action }) => (by ? twoLines(by, action) : muted("an edit of the files")), "minor"],
      [
        "Changed",
        ({ note, changes, previousVersion }) =>
          twoLines(previousVersion ? changed(changes) : muted("the first version"), note),
        "minor",
      ],
      [
        "",
        ({ version }) =>
          version === draft.live().configVersion
            ? badge("live", "good")
            : button("Roll back…", () => rollBack(version)),
        "figure",
      ],
    ],
  });
  return card({ title: "History", lead: "From the dashboard, the API, gRPC and the files alike" }, list);
}

/** @param {{diff: string | null}} version */
const difference = (version) =>
  version.diff ? diff(version.diff) : muted("There is no earlier version to compare with.");

/** @param {string[]} changes */
function changed(changes) {
  const more = changes.length > CHANGES_NAMED ? ` and ${changes.length - CHANGES_NAMED} more` : "";
  return changes.length ? [code(changes.slice(0, CHANGES_NAMED).join(", ")), more] : muted("comments or layout");
}

/** @param {string} version */
function rollBack(version) {
  const baseVersion = draft.live().configVersion;
  /**
   * @param {string} note
   * @returns {Promise<Api.Saved>}
   */
  const commit = (note) =>
    send("POST", "/api/llm/routing/rollback", {}, { version, baseVersion, note, wait: true }).finally(() =>
      draft.reload().then(redraw),
    );
  return review({ title: `Roll back to ${version}`, action: "Roll back", request: { rollback: { version } }, commit });
}
