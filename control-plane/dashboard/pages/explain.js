/** Where a request would go, and why. The router answers with the function that live calls use. */

import * as draft from "../draft.js";
import { send } from "../lib/api.js";
import { h, swap } from "../lib/dom.js";
import { duration, spec } from "../lib/format.js";
import { address, param } from "../lib/place.js";
import { field } from "../ui/controls.js";
import { awaited, badge, card, code, facts, heading, muted, notice, padded } from "../ui/parts.js";
import { skipSteps, step, steps } from "../ui/routing.js";
import { smartAccount, titled } from "../ui/smart.js";

const SUGGESTIONS = 200;
const STEPS = ["", "the route for this job and agent", "the route for this job", "no route matched, so the default"];

export async function explainPage() {
  await draft.loadUnlessFresh();
  const answer = h("div", { id: "answer", "aria-live": "polite" });
  const prompt = h("textarea", {
    id: "prompt",
    rows: 3,
    placeholder: "Only auto, fast and best read it. It is not stored.",
  });
  const question = () =>
    Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
  const ask = () => {
    swap(
      answer,
      awaited(send("POST", "/api/dashboard/explain", question(), { prompt: prompt.value }).then(explanation)),
    );
  };
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    history.replaceState(null, "", address("explain", question()));
    ask();
  };
  const submit = h("button", { id: "explain", class: "button primary" }, "Explain");
  /** @type {HTMLFormElement} */
  const form = h("form", { class: "card padded stack", onsubmit }, fields(), field("Prompt", prompt), submit);
  ask();
  return [
    heading("Explain", "Where a request would go now, and why. No provider is called."),
    h("div", "columns aside", form, answer),
  ];
}

function fields() {
  const jobs = Object.keys(draft.live().routes)
    .slice(0, SUGGESTIONS)
    .map((key) => key.replace(/\/.*/, ""));
  const flags = ["tools", "images", "subagent"].map((name) =>
    h("label", "check", h("input", { type: "checkbox", name, value: "true", checked: param(name) === "true" }), name),
  );
  const named = [
    text("Job", "job", "fg-chat", [...new Set(jobs)]),
    text("Agent", "agent", "none", ["claude", "codex", "opencode", "pi"]),
    text("Model", "model", "default", ["auto", "fast", "best"]),
    text("Key", "key", "none", []),
    menu("Caller's band", "complexity", "not declared", ["small", "medium", "high"]),
    menu("Network", "network", "as now", ["public", "corporate"]),
  ];
  return [h("div", "fields", named), h("div", { class: "row", role: "group", "aria-label": "The request has" }, flags)];
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} placeholder
 * @param {string[]} suggestions
 */
function text(label, name, placeholder, suggestions) {
  const input = h("input", {
    id: name,
    name,
    placeholder,
    value: param(name),
    list: `${name}-list`,
    autocomplete: "off",
  });
  return field(label, [
    input,
    h(
      "datalist",
      { id: `${name}-list` },
      suggestions.map((value) => h("option", { value })),
    ),
  ]);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} unset
 * @param {string[]} values
 */
function menu(label, name, unset, values) {
  const options = ["", ...values].map((value) =>
    h("option", { value, selected: value === param(name) }, value || unset),
  );
  return field(label, h("select", { id: name, name }, options));
}

/** @param {Api.Explanation} explanation */
function explanation({ request, route, chain, skipped, refusal, smart }) {
  const attempts = steps(chain, (candidate, position) =>
    step(
      position ? "" : "good",
      [
        code(spec(candidate)),
        position ? badge("fallback") : badge("first", "good"),
        !candidate.available && badge("unreachable", "bad"),
      ],
      `On the ${candidate.wire} wire, with ${duration(candidate.timeoutMs)} to begin`,
    ),
  );
  const decision = facts([
    ["Route", route.matchedKey && code(route.matchedKey)],
    ["Lookup", route.step ? [`Step ${route.step}`, muted(`: ${STEPS[route.step]}`)] : null],
    ["Band", route.complexity && `${route.complexity}, from ${route.complexitySource}`],
    ["Network", request.network],
    ["Offloaded from", route.offloadedFrom],
    ["Not offloaded", route.offloadSkipped],
  ]);
  const title = refusal || !chain[0] ? "It would be refused" : `It would go to ${spec(chain[0])}`;
  return card(
    { title },
    padded(
      refusal && notice("bad", h("strong", "", `${refusal.status} ${refusal.code}: `), refusal.message),
      decision,
      chain.length + skipped.length > 0 && titled("Chain", h("ol", "steps", attempts, skipSteps(skipped))),
      smart && smartAccount(smart),
    ),
  );
}
