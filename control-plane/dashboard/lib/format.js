/** Figures as people read them. */

export const NONE = "–";

/** @param {Intl.NumberFormatOptions} options */
const numbers = (options) => new Intl.NumberFormat("en", options).format;
/** @param {Intl.DateTimeFormatOptions} options */
const times = (options) => new Intl.DateTimeFormat(undefined, options).format;

export const count = numbers({});
export const compact = numbers({ notation: "compact", maximumFractionDigits: 1 });
const percent = numbers({ style: "percent", maximumFractionDigits: 1 });
const cents = numbers({ style: "currency", currency: "USD" });
const crumbs = numbers({ style: "currency", currency: "USD", maximumSignificantDigits: 2 });

const DATE = /** @type {const} */ ({ month: "short", day: "numeric" });
const CLOCK = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const day = times(DATE);
export const utcDay = times({ ...DATE, timeZone: "UTC" });
export const hour = times({ weekday: "short", ...CLOCK });
export const second = times({ ...CLOCK, second: "2-digit" });
export const moment = times({ ...DATE, ...CLOCK, second: "2-digit" });

/** @param {number | null} usd */
export function dollars(usd) {
  if (usd === null) return "unknown";
  return usd !== 0 && Math.abs(usd) < 0.01 ? crumbs(usd) : cents(usd);
}

/** @param {number | null} usd */
export const dollarChange = (usd) => (usd !== null && usd > 0 ? "+" : "") + dollars(usd);

/**
 * `~` marks a sum with an estimate in it, and `+` one that leaves out calls with no price.
 * @param {Api.Totals} totals
 */
export function cost({ cost_usd, estimated_attempts, unpriced_calls }) {
  if (cost_usd === null) return "unknown";
  return (estimated_attempts ? "~" : "") + dollars(cost_usd) + (unpriced_calls ? "+" : "");
}

/**
 * @param {number} part
 * @param {number} whole
 */
export const share = (part, whole) => (whole ? percent(part / whole) : NONE);

/** @param {number | null | undefined} ms */
export function duration(ms) {
  if (ms === null || ms === undefined) return NONE;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${count(Math.round(ms / 60_000))} min`;
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {{provider: string, model: string | null}} target */
export const spec = ({ provider, model }) => (model ? `${provider}/${model}` : provider);

/** @param {string} code Such as `quota_exhausted`. */
export const words = (code) => code.replaceAll(/[_-]/g, " ");

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => number} figure
 */
export const sum = (items, figure) => [...items].reduce((total, item) => total + figure(item), 0);
