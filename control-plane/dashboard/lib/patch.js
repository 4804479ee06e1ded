/** Merge patches (RFC 7386), by key path. Keys are operators' names, so only a map's own keys count. */

/**
 * @param {Api.Json | undefined} value
 * @returns {value is Api.JsonMap}
 */
export const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * @param {Api.Json | undefined} value
 * @param {string[]} path
 * @returns {Api.Json | undefined}
 */
export const dig = (value, path) =>
  path.reduce((inner, key) => (isMap(inner) && Object.hasOwn(inner, key) ? inner[key] : undefined), value);

/**
 * The patch with one key set, or with `undefined` withdrawn. It keeps no empty map, which would add a section.
 * @param {Api.Json | undefined} patch
 * @param {string[]} path
 * @param {Api.Json | undefined} value
 * @returns {Api.Json | undefined}
 */
export function put(patch, [key, ...rest], value) {
  if (key === undefined) return value;
  const entries = new Map(isMap(patch) ? Object.entries(patch) : []);
  const inner = put(entries.get(key), rest, value);
  if (inner === undefined) entries.delete(key);
  else entries.set(key, inner);
  return entries.size ? Object.fromEntries(entries) : undefined;
}

/**
 * @param {Api.Json | undefined} one
 * @param {Api.Json | undefined} other
 * @returns {boolean}
 */
export function same(one, other) {
  if (Array.isArray(one) && Array.isArray(other)) {
    return one.length === other.length && one.every((item, index) => same(item, other[index]));
  }
  if (!isMap(one) || !isMap(other)) return one === other;
  return Object.keys({ ...one, ...other }).every((key) => same(dig(one, [key]), dig(other, [key])));
}
