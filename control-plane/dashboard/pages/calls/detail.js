/** One call in full: its trail, what smart routing made of it, and its rating. */

import * as draft from "../../draft.js";
import { get, send } from "../../lib/api.js";
import { h, region } from "../../lib/dom.js";
import { count, dollars, duration, moment, spec, words } from "../../lib/format.js";
import { button } from "../../ui/controls.js";
import { awaited, badge, code, facts, muted } from "../../ui/parts.js";
import { skipSteps, step } from "../../ui/routing.js";
import { smartAccount, titled } from "../../ui/smart.js";

const RATINGS = { weak: "Too weak", ok: "Right model", strong: "Stronger than needed" };

/** @param {Api.Call} call */
export function callDetail(call) {
  const isQuestion = call.operation === "judge";
  const smartId = isQuestion ? call.id.endsWith("-judge") && call.task_id : call.facts?.smart && call.id;
  return [
    h("div", "columns", titled("Trail", trail(call)), titled("Call", summary(call))),
    smartId ? awaited(smart(smartId)) : null,
  ];
}

/** @param {Api.Call} call */
function trail({ attempt_trail: { attempts, skipped = [], offloadSkipped, classifier }, status, error }) {
  const tried = attempts.map((attempt) => {
    const result = attempt.error ? badge(words(attempt.error), "bad") : badge("served", "good");
    const notes = [attempt.status ? `Status ${attempt.status}` : "No reply", duration(attempt.ms)];
    if (attempt.credential) notes.push(`credential ${attempt.credential}`);
    return step(attempt.error ? "bad" : "good", [code(spec(attempt)), result], notes.join(", "));
  });
  return h(
    "ol",
    "steps",
    classifier && step("skipped", "Classifier", classifier),
    offloadSkipped && step("skipped", "Not offloaded", offloadSkipped),
    tried,
    !attempts.length && step(error ? "bad" : "", "No provider was tried", error && `${status} ${error}`),
    skipSteps(skipped),
  );
}

/** @param {Api.Call} call */
function summary(call) {
  const tokens = [
    `${count(call.input_tokens)} in`,
    `${count(call.output_tokens)} out`,
    `${count(call.cache_read_tokens)} cache read`,
    `${count(call.cache_write_tokens)} cache write`,
  ];
  const caller = Object.entries({ key: call.key, agent: call.agent, job: call.job, project: call.project });
  const firstToken = call.first_token_ms === null ? "" : `, first token after ${duration(call.first_token_ms)}`;
  return facts([
    ["Request id", code(call.id)],
    ["Started", moment(new Date(call.timestamp))],
    ["Endpoint", words(call.operation)],
    ["Caller", caller.flatMap(([label, name]) => (name ? `${label} ${name}` : [])).join(", ")],
    ["Route", call.route_key && [code(call.route_key), call.route_step > 0 && muted(` step ${call.route_step}`)]],
    ["Band", call.route_band && `${call.route_band}, from ${call.band_source}`],
    ["Offloaded from", call.offloaded_from],
    ["Tokens", tokens.join(", ") + (call.tokens_estimated ? " (estimated)" : "")],
    ["Took", `${duration(call.latency_ms)}${firstToken}`],
    ["Cost", dollars(call.total_cost_usd)],
    ["Configuration", call.config_version],
    ["Network", call.network],
    ["Imported", call.routing_source !== "live" && badge(call.routing_source)],
  ]);
}

/** @param {string} id */
async function smart(id) {
  /** @type {Api.Smart | null} */
  const account = await get(`/api/llm/smart/calls/${encodeURIComponent(id)}`).catch((error) =>
    error.status === 404 ? null : Promise.reject(error),
  );
  if (!account) return muted("Smart routing has kept no account of this call.");
  return [...smartAccount(account), account.resolved_model && feedback(id, account.feedback)];
}

/**
 * @param {string} id
 * @param {string | null | undefined} given
 */
function feedback(id, given) {
  let rating = given;
  return region((redraw) => {
    const buttons = Object.entries(RATINGS).map(([signal, label]) => {
      const rate = async () => {
        await send("POST", "/api/me/feedback", {}, { request_id: id, signal });
        rating = signal;
        redraw();
      };
      const disabled = Boolean(rating) || !draft.mayWrite();
      return button(label, rate, { value: signal, disabled, "aria-pressed": rating === signal });
    });
    return [h("strong", "", rating ? "Rated" : "Was this the right model?"), buttons];
  }, "row feedback");
}
