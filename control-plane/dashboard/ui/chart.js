/** Stacked columns over time. The pointer or the arrow keys pick a column, whose figures are then spelled out. */

import { h, swap } from "../lib/dom.js";
import { sum } from "../lib/format.js";

const GRID_LINES = 4;
const TIME_LABELS = 6;

/** @typedef {{label: string, values: number[]}} Column */

/** @param {number} series */
export const swatch = (series) => h("span", { class: "swatch", "--colour": `var(--series-${series})` });

/**
 * A round height for the chart, whose grid lines are round too.
 * @param {number} highest
 */
function ceiling(highest) {
  const step = (highest || 1) / GRID_LINES;
  const magnitude = 10 ** Math.floor(Math.log10(step));
  return GRID_LINES * magnitude * ([1, 2, 3, 5].find((factor) => factor * magnitude >= step) ?? 10);
}

/**
 * @param {string} title
 * @param {string[]} names Of the series.
 * @param {Column[]} columns
 * @param {{format: (value: number) => string, least: number}} scale `least` is the lowest height that the chart takes.
 */
export function chart(title, names, columns, { format, least }) {
  const top = ceiling(Math.max(least, ...columns.map(({ values }) => sum(values, Number))));
  const readout = h("div", { class: "readout", "aria-live": "polite" });
  let picked = -1;
  /** @param {number} index */
  const pick = (index) => {
    bars[picked]?.classList.remove("picked");
    picked = index;
    bars[picked]?.classList.add("picked");
    const column = columns[picked];
    readout.classList.toggle("left", picked > columns.length / 2);
    swap(readout, column && spelled(column, names, format));
  };
  const bars = columns.map(({ values }, index) => {
    const parts = values.map((value, it) => h("span", { "--share": value / top, "--colour": `var(--series-${it})` }));
    return h("div", { class: "bar", onpointerenter: () => pick(index) }, parts);
  });
  const plot = h("div", { id: "plot", class: "plot", tabindex: 0, role: "group" }, bars, readout);
  plot.ariaLabel = `${title}. The arrow keys read out each column.`;
  for (const event of ["pointerleave", "blur"]) plot.addEventListener(event, () => pick(-1));
  plot.addEventListener("focus", () => picked < 0 && pick(columns.length - 1));
  plot.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) pick((picked + step + columns.length) % columns.length);
  });

  const heights = Array.from({ length: GRID_LINES + 1 }, (_, line) => h("span", "", format((top * line) / GRID_LINES)));
  const every = Math.ceil(columns.length / TIME_LABELS);
  const times = columns.map(({ label }, index) => h("span", "", index % every === every >> 1 && h("span", "", label)));
  const legend = names.map((name, series) => h("li", "", swatch(series), name));
  const parts = [h("div", "heights", heights), plot, h("div", "times", times), h("ul", "legend", legend)];
  return h("div", "chart", parts);
}

/**
 * @param {Column} column
 * @param {string[]} names
 * @param {(value: number) => string} format
 */
function spelled({ label, values }, names, format) {
  const lines = values.map(
    (value, series) => value > 0 && h("div", "", swatch(series), h("span", "", names[series]), format(value)),
  );
  return [h("strong", "", h("span", "", label), format(sum(values, Number))), lines];
}
