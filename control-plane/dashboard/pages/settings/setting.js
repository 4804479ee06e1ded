/** A line of a settings card: what it is, and its control. */

import * as draft from "../../draft.js";
import { h } from "../../lib/dom.js";
import { toggle } from "../../ui/controls.js";
import { twoLines } from "../../ui/parts.js";

/** @import {Child} from "../../lib/dom.js" */

/**
 * @param {Child} title
 * @param {string} note
 * @param {Child[]} controls
 */
export const setting = (title, note, ...controls) =>
  h("div", "setting", twoLines(title, note), h("div", "row", ...controls));

/**
 * @param {string} title
 * @param {string} note
 * @param {string} path In llm-routing.yaml, with dots.
 */
export const flag = (title, note, path, unset = false) =>
  setting(title, note, toggle(title, draft.bind(["routing", ...path.split(".")], unset)));
