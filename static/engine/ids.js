// A label's id has up to 64 bits, and a number holds 53. A larger id is kept as its digits, which
// serve as well: ids are only compared, looked up and printed.

/**
 * @param {bigint | number | string} id
 * @returns {number}
 */
export function exactId(id) {
  return Number(id) > Number.MAX_SAFE_INTEGER ? /** @type {any} */ (String(id)) : Number(id);
}

/**
 * JSON whose ids come out as `exactId` gives them.
 * @param {string} text
 * @returns {any}
 */
export function parseWithIds(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, context) =>
    /^\d{16,}$/.test(context?.source ?? "") ? exactId(context?.source ?? "") : value;
  return JSON.parse(text, revive);
}
