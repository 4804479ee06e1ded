/** Making elements. A string only ever becomes a text node or an attribute's value, never markup. */

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {string | number | boolean | null | undefined | ((event: Event) => unknown)} Attribute */
/** @typedef {Record<string, Attribute>} Attributes `on…` is a listener, and `--…` a custom property. */

/** @param {Child[]} children */
const nodes = (children) => children.flat(2).flatMap((child) => child || []);

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (typeof value === "boolean" && !name.startsWith("aria-")) element.toggleAttribute(name, value);
    else element.setAttribute(name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return furnish(document.createElement(tag), named, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces an element's content. The focus stays on the control of the same id, or else on the element itself.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function swap(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...nodes(children));
  if (!focused || focused === document.activeElement) return;
  document.getElementById(focused.id)?.focus({ preventScroll: true });
  if (!element.contains(document.activeElement)) {
    element.tabIndex = -1;
    element.focus({ preventScroll: true });
  }
}

/**
 * An element that can draw itself again.
 * @param {(redraw: () => void) => Child} render
 * @param {string} [className]
 */
export function region(render, className = "") {
  const element = h("div", className);
  const redraw = () => swap(element, render(redraw));
  redraw();
  return element;
}
