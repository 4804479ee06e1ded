/** Every model and credential, with the figures that rank or gate it. */

import * as draft from "../draft.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, duration, NONE, words } from "../lib/format.js";
import { isMap } from "../lib/patch.js";
import { param } from "../lib/place.js";
import { inAddress, segments, select } from "../ui/controls.js";
import { badge, card, code, empty, facts, heading, muted, twoLines } from "../ui/parts.js";
import { light } from "../ui/routing.js";
import { titled } from "../ui/smart.js";
import { table } from "../ui/table.js";

/** @type {Record<string, import("../ui/parts.js").Tone>} */
const TONES = { Pending: "", Perfect: "good", Normal: "good", "Not Active": "bad", Unstable: "bad" };

export async function candidatesPage() {
  const pool = param("pool");
  /** @type {[{candidates: Api.Candidate[]}, void]} */
  const [{ candidates }] = await Promise.all([
    get("/candidates", { pool, all: param("models") === "all" }),
    draft.loadUnlessFresh(),
  ]);
  const written = draft.written(["routing", "pools"]);
  const pools = Object.keys(isMap(written) ? written : {}).map((name) => [name, `pool/${name}`]);
  const controls = [
    pools.length > 0 &&
      select("Pool", inAddress("pool", pool), { "": "Any pool, or none", ...Object.fromEntries(pools) }),
    !pool && segments("Models", "models", { used: "In use", all: "All" }),
  ];
  const lead = candidates.some((row) => row.capability)
    ? "~ marks another host's figure for the same model"
    : "No leaderboard rates these models yet: turnout catalog sync fetches the figures";
  return [
    heading("Candidates", "Each model and credential, with what ranks it and what gates it.", controls),
    card({ title: pool ? `pool/${pool}, in its order` : "Models", lead }, list(candidates)),
  ];
}

/**
 * @template T
 * @param {Api.Figure<T>} figure
 * @param {(value: T) => string} format
 */
const marked = (figure, format) => (figure ? (figure.reference ? "~" : "") + format(figure.value) : NONE);

/** @param {number | null} whole */
const percent = (whole) => (whole === null ? NONE : `${whole}%`);

/** @param {Api.Candidate} row */
function standing({ health, breaker, credential }) {
  if (credential.state === "declared-missing") return light(["no key", "bad"]);
  if (!breaker.open) return light([health.verdict.toLowerCase(), TONES[health.verdict] ?? "warn"]);
  return twoLines(
    light(["cooling down", "warn"]),
    `${words(breaker.lastError ?? "")}, ${duration(breaker.cooldownRemainingMs)} left`,
  );
}

/** @param {Api.Candidate} row */
const keyLabel = ({ credential: { label } }) => label && label !== "default" && muted(` #${label}`);

/** @param {Api.Candidate[]} candidates */
function list(candidates) {
  return table(candidates, {
    id: "candidates",
    search: (row) => `${row.spec} ${row.pools}`,
    none: empty("No candidates", "Give a provider some models, or a pool some members."),
    detail,
    columns: [
      [
        "Model",
        (row) => [code(row.spec), keyLabel(row), row.pools.slice(0, 3).map((pool) => badge(`pool/${pool}`))].flat(),
      ],
      ["Health", standing],
      ["Fit", (row) => row.scores.fit.toFixed(1), "figure minor"],
      ["Context", (row) => marked(row.context, compact), "figure minor"],
      [
        "$/M in, out",
        (row) => marked(row.price, ({ input, output }) => `${count(input)}, ${count(output)}`),
        "figure minor",
      ],
      ["Calls", (row) => count(row.observed.calls), "figure minor"],
      ["Success", (row) => percent(row.observed.successPct), "figure minor"],
    ],
  });
}

/** @param {Api.Candidate} row */
function detail({ scores, capability, capabilityMatch, health, credential, quota }) {
  const boards = Object.entries(capability?.signals ?? {});
  const ranking = facts([
    ["Fit", scores.fit.toFixed(1)],
    ["Capability", [scores.cap.toFixed(1), scores.raw === null && muted(" neutral, for lack of evidence")]],
    ["Operations", scores.ops.toFixed(1)],
    ["Metadata", scores.meta.toFixed(1)],
    ["Rated as", capability && `${capability.name} (${capabilityMatch?.match} match)`],
    ["Leaderboards", boards.map(([board, score]) => `${words(board)} ${count(score)}`).join(", ")],
  ]);
  const gating = facts([
    ["Credential", credential.label ?? "none needed"],
    ["Probe p95", duration(health.p95Ms)],
    ["Probe jitter", duration(health.jitterMs)],
    ["Uptime", percent(health.uptimePct)],
    ["Quota left", quota.map((it) => `${it.remaining ?? "?"} of ${it.limit ?? "?"} ${it.kind}`).join(", ")],
  ]);
  return h("div", "columns", titled("Scores", ranking), titled("Health", gating));
}
