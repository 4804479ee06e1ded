/** Why a virtual model picked what it did: the assessment, the judge's verdict and the scorecards. */

import { h } from "../lib/dom.js";
import { dollars, duration, share, words } from "../lib/format.js";
import { badge, code, facts, muted } from "./parts.js";
import { table } from "./table.js";

/** Several calls can be open at once, and each table needs an id of its own. */
let tables = 0;

/** @param {Api.Smart} smart */
export function smartAccount(smart) {
  const { mode, judge, signal_votes = {}, scorecards = [] } = smart.routing;
  const votes = Object.entries(signal_votes).map(([signal, vote]) =>
    vote ? `${signal} ${vote.complexity.toFixed(2)} (${share(vote.confidence, 1)} sure)` : `${signal} abstained`,
  );
  const assessment = facts([
    ["Asked for", code(mode)],
    ["Tier", [badge(smart.routing_tier), muted(` complexity ${smart.routing_complexity.toFixed(2)}`)]],
    ["Confidence", share(smart.routing_confidence, 1)],
    ["Votes", votes.join(", ")],
    ["Notes", code(smart.routing_reasoning)],
    ["Prompt", smart.prompt],
  ]);
  return [
    h("div", "columns", titled("Smart routing", assessment), titled("Judge", verdict(judge))),
    titled("Scorecards", cards(scorecards, smart.resolved_model)),
  ];
}

/**
 * @param {string} title
 * @param {import("../lib/dom.js").Child[]} body
 */
export const titled = (title, ...body) => h("section", "", h("h3", "", title), ...body);

/** @param {Api.Judge} judge */
function verdict(judge) {
  const use = judge.shadow ? "shadow: recorded, not obeyed" : judge.owns_tier ? "obeyed" : "held: under the bar";
  const said = judge.tier ? [badge(judge.tier), muted(` ${use}`)] : judge.answered ? "abstained" : "none";
  const chances = Object.entries(judge.probabilities ?? {}).map(([tier, chance]) => `${tier} ${share(chance, 1)}`);
  return facts([
    ["Gate", code(judge.gate)],
    ["Verdict", judge.error ? badge(words(judge.error), "bad") : said],
    ["Distribution", chances.join(", ")],
    ["Model", judge.model && code(judge.model)],
    ["Took", judge.model && `${duration(judge.latency_ms)}, for ${dollars(judge.cost ?? null)}`],
  ]);
}

/**
 * @param {Api.Scorecard[]} scorecards
 * @param {string | null} picked
 */
function cards(scorecards, picked) {
  /** @param {Api.Scorecard} card */
  const standing = (card) =>
    card.model === picked ? badge("picked", "good") : card.below_quality_gate && badge("below the gate");
  return h(
    "div",
    scorecards.length ? "framed" : "",
    table(scorecards, {
      id: `scorecards-${++tables}`,
      size: 6,
      none: muted("Turn on diagnostics, under Settings → Smart routing, to record each model's scorecard."),
      columns: [
        ["Model", (card) => [code(card.model), standing(card)]],
        ["Total", (card) => card.total.toFixed(3), "figure"],
        ["Quality", (card) => card.predicted_quality.toFixed(2), "figure minor"],
        ["Reliability", (card) => card.reliability.toFixed(2), "figure minor"],
        ["Slowness", (card) => card.latency_penalty.toFixed(2), "figure minor"],
        ["Continuity", (card) => card.continuity_bias.toFixed(2), "figure minor"],
        ["Predicted cost", (card) => dollars(card.predicted_cost), "figure minor"],
      ],
    }),
  );
}
