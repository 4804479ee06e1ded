/** A table that draws one page of its rows at a time. */

import { h, region } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button } from "./controls.js";
import { empty } from "./parts.js";

/** @import {Child} from "../lib/dom.js" */
/**
 * `figure` aligns a column for numbers, and `minor` drops it on a narrow screen.
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Child, kind?: "figure" | "minor" | "figure minor"]} Column
 */
/**
 * @template Row
 * @typedef {object} Options
 * @property {string} id
 * @property {Column<Row>[]} columns
 * @property {Child} [none] Stands in for a table with no rows.
 * @property {(row: Row) => string} [search] The text that the filter looks in.
 * @property {(row: Row) => Child} [detail] What a row expands into.
 * @property {number} [size] Rows to a page.
 * @property {boolean} [stacks] On a narrow screen, each row becomes a list of its cells.
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Options<Row>} options
 */
export function table(rows, options) {
  const { id, none, search, size = 25 } = options;
  if (!rows.length) return h("div", { id }, none);
  const view = { rows, first: 0, redraw() {} };
  const pages = region((redraw) => {
    view.redraw = redraw;
    if (!view.rows.length) return empty("Nothing matches", "Try a shorter filter.");
    /** @param {number} first */
    const turn = (first) => {
      view.first = first;
      redraw();
    };
    const page = grid(view.rows.slice(view.first, view.first + size), options);
    return [page, view.rows.length > size && pager(id, view.first, size, view.rows.length, turn)];
  });
  const oninput = () => {
    const wanted = filter.value.trim().toLowerCase();
    view.rows = rows.filter((row) => search?.(row).toLowerCase().includes(wanted));
    view.first = 0;
    view.redraw();
  };
  const placeholder = `Filter ${count(rows.length)} rows`;
  const filter = h("input", { id: `${id}-filter`, type: "search", placeholder, "aria-label": placeholder, oninput });
  return h("div", { id }, search && rows.length > size && h("div", "table-bar", filter), pages);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Options<Row>} options
 */
function grid(rows, { columns, detail, stacks }) {
  const titles = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const lines = rows.map((row) => {
    const line = h(
      "tr",
      "",
      ...columns.map(([title, cell, kind]) => h("td", { class: kind, "data-title": title }, cell(row))),
    );
    if (detail) expandable(line, () => detail(row));
    return line;
  });
  const head = h("thead", "", h("tr", "", detail && h("td", ""), titles));
  return h("div", "scroll", h("table", stacks ? "stacks" : "", head, h("tbody", "", lines)));
}

/**
 * @param {HTMLTableRowElement} line
 * @param {() => Child} detail
 */
function expandable(line, detail) {
  const opener = h("button", { type: "button", class: "opener", "aria-label": "Details", "aria-expanded": false });
  line.prepend(h("td", "opens", opener));
  line.classList.add("expandable");
  line.addEventListener("click", ({ target }) => {
    const isOwnControl = target instanceof Element && target.closest("a, .button");
    if (isOwnControl || (target !== opener && getSelection()?.toString())) return;
    const opens = opener.ariaExpanded === "false";
    opener.ariaExpanded = String(opens);
    if (opens) line.after(h("tr", "detail", h("td", { colspan: line.cells.length }, h("div", "stack", detail()))));
    else line.nextElementSibling?.remove();
  });
}

/**
 * @param {string} id
 * @param {number} first
 * @param {number} size
 * @param {number} total
 * @param {(first: number) => void} turn
 */
function pager(id, first, size, total, turn) {
  const last = Math.min(first + size, total);
  return h(
    "div",
    "table-bar pager",
    h("span", "muted", `${count(first + 1)}–${count(last)} of ${count(total)}`),
    button("Previous", () => turn(first - size), { id: `${id}-previous`, disabled: first === 0 }),
    button("Next", () => turn(first + size), { id: `${id}-next`, disabled: last === total }),
  );
}
