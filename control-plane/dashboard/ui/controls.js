/** Form controls. Each has an id, so that it keeps the focus when it is drawn again. */

import { messageOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { choice, go, here } from "../lib/place.js";
import { toast } from "./toast.js";

/** @import {Attributes, Child} from "../lib/dom.js" */
/**
 * @template T
 * @typedef {{id: string, value: T, set(value: T): void}} Binding
 */

/** A longer list is filled in when it is first used: fifty rows of a thousand options would take seconds. */
const EAGER_OPTIONS = 40;

/**
 * @param {string} label
 * @param {Binding<string>} binding
 * @param {string[] | Record<string, string>} options Values, or the text for each.
 */
export function select(label, { id, value, set }, options) {
  const texts = new Map(Array.isArray(options) ? options.map((name) => [name, name]) : Object.entries(options));
  if (!texts.has(value)) texts.set(value, value || "none");
  /** @param {string} name */
  const option = (name) => h("option", { value: name, selected: name === value }, texts.get(name));
  /** @type {HTMLSelectElement} */
  const element = h("select", { id, "aria-label": label, onchange: () => set(element.value) }, option(value));
  const fill = () => element.length < texts.size && element.replaceChildren(...[...texts.keys()].map(option));
  if (texts.size <= EAGER_OPTIONS) fill();
  else for (const event of ["focus", "pointerdown"]) element.addEventListener(event, fill);
  return element;
}

/**
 * @param {string} label
 * @param {Binding<boolean>} binding
 */
export function toggle(label, { id, value, set }) {
  const attributes = { id, type: "checkbox", role: "switch", checked: value, "aria-label": label };
  /** @type {HTMLInputElement} */
  const element = h("input", { ...attributes, onchange: () => set(element.checked) });
  return element;
}

/**
 * @param {string} label
 * @param {Binding<string[]>} binding
 * @param {string[]} options
 */
export function checks(label, binding, options) {
  const before = binding.value;
  const boxes = options.map((value) => h("input", { type: "checkbox", value, checked: before.includes(value) }));
  const onchange = () => {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    binding.set([...new Set([...before.filter((name) => ticked.includes(name)), ...ticked])]);
  };
  const labelled = boxes.map((box) => h("label", "check", box, box.value));
  return h("div", { id: binding.id, class: "row", role: "group", "aria-label": label, onchange }, labelled);
}

/**
 * An empty field is `null`.
 * @param {string} label
 * @param {Binding<number | null>} binding
 * @param {Attributes} limits
 */
export function number(label, { id, value, set }, limits) {
  const onchange = () => set(element.value === "" ? null : element.valueAsNumber);
  /** @type {HTMLInputElement} */
  const element = h("input", { id, type: "number", value, "aria-label": label, onchange, ...limits });
  return element;
}

/**
 * A button whose work may take a while, or fail. It ignores presses meanwhile, and reports a failure.
 * @param {Child} label
 * @param {() => unknown} work
 * @param {Attributes} [attributes]
 */
export function button(label, work, attributes = {}) {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toast(messageOf(error), "bad");
    }
    element.ariaBusy = null;
  };
  const element = h("button", { type: "button", class: "button", onclick, ...attributes }, label);
  return element;
}

/**
 * @param {string} label
 * @param {Child} control
 */
export const field = (label, control) => h("label", "field", h("span", "", label), control);

/**
 * Links that set one parameter of the address.
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} options
 */
export function segments(label, name, options, className = "segments") {
  const chosen = choice(name, options);
  const links = Object.entries(options).map(([value, text]) =>
    h("a", { id: `${name}-${value}`, href: here({ [name]: value }), "aria-current": value === chosen }, text),
  );
  return h("nav", { class: className, "aria-label": label }, links);
}

/**
 * A parameter of the address, for a control.
 * @param {string} name
 * @param {string} value
 * @returns {Binding<string>}
 */
export const inAddress = (name, value) => ({ id: name, value, set: (next) => go({ [name]: next, after: null }) });
