/** Requests to the router. The operator's token is kept for this tab alone. */

const TOKEN = "turnout-token";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class Refusal extends Error {
  /**
   * @param {number} status 0 if there was no answer.
   * @param {{error?: string, type?: string}} body
   */
  constructor(status, { error, type }) {
    super(error ?? `the router answered with status ${status}`);
    this.status = status;
    this.type = type;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
/** @param {string} token */
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Leaves out what is not set.
 * @param {Query} query
 */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {Query} query
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export async function send(method, path, query, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`, "content-type": "application/json" };
  const reply = await fetch(path + queryString(query), { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal(0, { error: "the router does not answer" });
  });
  if (reply.ok) return reply.json();
  if (reply.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new Refusal(reply.status, await reply.json().catch(() => ({})));
}

/**
 * @template T
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<T>}
 */
export const get = (path, query = {}) => send("GET", path, query);
