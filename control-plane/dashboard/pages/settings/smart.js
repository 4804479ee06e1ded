/** Virtual models, the judge and the classifier. */

import * as draft from "../../draft.js";
import { h } from "../../lib/dom.js";
import { dig, isMap } from "../../lib/patch.js";
import { checks, field, number, select } from "../../ui/controls.js";
import { card } from "../../ui/parts.js";
import { flag, setting } from "./setting.js";

const FRACTION = { min: 0, max: 1, step: 0.05 };
const MODES = ["fast", "auto", "best"];

/**
 * @template {Api.Json} T
 * @param {string} path Under `smart_routing`, with dots.
 * @param {T} unset
 */
const bind = (path, unset) => draft.bind(["routing", "smart_routing", ...path.split(".")], unset);

/**
 * An empty field leaves the router's default.
 * @param {string} label
 * @param {string} path
 * @param {import("../../lib/dom.js").Attributes} limits
 */
const amount = (label, path, limits = FRACTION) =>
  number(label, bind(path, /** @type {number | null} */ (null)), { placeholder: "default", ...limits });

export function smartTab() {
  const weights = MODES.map((mode) => field(mode, amount(`Weight for ${mode}`, `mode_weights.${mode}`)));
  return [
    card(
      { title: "Virtual models", lead: "auto, fast and best pick a real model for each request" },
      flag("Smart routing", "Offers the three names to routes that let callers choose", "smart_routing.enabled"),
      setting("Weight of quality", "From 0, cost alone, to 1, quality alone", weights),
      flag(
        "Graceful degradation",
        "Relaxes assignments and room for output, where a call would be refused",
        "smart_routing.graceful_degradation",
      ),
      flag("Diagnostics", "Records votes and every model's scorecard with each call", "smart_routing.diagnostics"),
      flag(
        "Record prompts",
        "Stores each smart-routed ask, for training. Needs an admin token",
        "smart_routing.record_prompts",
      ),
    ),
    judge(),
    card(
      { title: "Classifier", lead: "May lower the band of a from-caller route, and never raises one" },
      classifier(),
    ),
  ];
}

function judge() {
  const model = bind("judge.model", "");
  const off = { ...FRACTION, placeholder: "off" };
  return card(
    { title: "Judge", lead: "A model that is asked for the tier when a gate fires" },
    flag("Ask a judge", "It is sent the user's ask, so this needs an admin token", "smart_routing.judge.enabled"),
    setting("Model", "Any model that the files name", select("Judge's model", model, namedModels())),
    flag("Shadow mode", "Verdicts are recorded, and change nothing", "smart_routing.judge.shadow", true),
    setting(
      "Virtual models",
      "Whose first turns are judged",
      checks("Judged modes", bind("judge.modes", ["auto", "best"]), MODES),
    ),
    setting(
      "Gate: confidence below",
      "Asks when the signals are less sure than this",
      amount("Confidence below", "judge.confidence_below", off),
    ),
    flag("Gate: all but the trivial", "Asks unless the complexity is 0", "smart_routing.judge.not_low_anchor"),
    setting(
      "Bar",
      "Obeys only a verdict with at least this confidence",
      amount("Bar", "judge.apply_min_confidence", off),
    ),
    setting(
      "Deadline",
      "In seconds. After it, the signals' tier stands",
      amount("Deadline", "judge.deadline_s", { min: 0, max: 2, step: 0.1 }),
    ),
  );
}

function namedModels() {
  const specs = draft.live().providers.flatMap(({ id, enabled, models, availableModels }) => {
    const described = dig(draft.written(["routing", "providers", id]), ["model_info"]);
    const names = [...Object.values(models), ...availableModels, ...Object.keys(isMap(described) ? described : {})];
    return enabled ? names.map((name) => `${id}/${name}`) : [];
  });
  return [...new Set(specs)];
}

function classifier() {
  const kind = draft.bind(["routing", "classifier", "impl"], /** @type {string} */ ("none"));
  return h(
    "div",
    "",
    flag("Classify prompts", "Turns with tool results, code or paths are left alone", "classifier.enabled"),
    setting(
      "With",
      "builtin calls nobody. Needs an admin token",
      select("Classifier", kind, ["none", "builtin", "chat", "local-llm", "systemone", "service"]),
    ),
  );
}
