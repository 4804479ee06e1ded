/** Where the user is: `#/page?name=value`. Every view has an address, so that it can be shared and gone back to. */

import { queryString } from "./api.js";

function current() {
  const [page = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  return { page, query: new URLSearchParams(query) };
}

export const pageName = () => current().page;

/** @param {string} name */
export const param = (name) => current().query.get(name) ?? "";

/**
 * The parameter if it is one of the options, and else the first of them.
 * @template {string} Option
 * @param {string} name
 * @param {Record<Option, unknown>} options
 */
export function choice(name, options) {
  const names = Object.keys(options);
  return /** @type {Option} */ (names.includes(param(name)) ? param(name) : names[0]);
}

/**
 * @param {string} page
 * @param {import("./api.js").Query} [query]
 */
export const address = (page, query = {}) => `#/${page}${queryString(query)}`;

/**
 * This page, with some parameters changed.
 * @param {import("./api.js").Query} changes
 */
export const here = (changes) => address(pageName(), { ...Object.fromEntries(current().query), ...changes });

/** @param {import("./api.js").Query} changes */
export const go = (changes) => location.assign(here(changes));

/** Draws the page again, with fresh figures. */
export const redraw = () => dispatchEvent(new Event("hashchange"));
