// Lengths and volumes as people read them.

/** @type {[number, string][]} */
const UNITS = [
  [1e6, "mm"],
  [1e3, "µm"],
  [1, "nm"],
];

/** @type {(value: number) => string} */
const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** @param {number} nm */
export function lengthText(nm) {
  const [size, name] = UNITS.find(([size]) => Math.abs(nm) >= size) ?? UNITS[2];
  return `${rounded(nm / size)} ${name}`;
}

/** @param {number} nm3 */
export function volumeText(nm3) {
  const [size, name] = UNITS.find(([size]) => nm3 >= size ** 3 / 1e3) ?? UNITS[2];
  return `${rounded(nm3 / size ** 3)} ${name}³`;
}

/**
 * The longest of 1, 2 or 5 times a power of ten that is at most `limit`.
 * @param {number} limit
 */
export function roundLength(limit) {
  const power = 10 ** Math.floor(Math.log10(limit));
  return power * ([5, 2].find((factor) => factor * power <= limit) ?? 1);
}
