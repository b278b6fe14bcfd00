// Vectors are [x, y, z]. A "turn" is a unit quaternion, [x, y, z, w].

/** @typedef {number[]} Vector */
/** @typedef {number[]} Turn */

/** @type {(a: Vector, b: Vector, times?: number) => Vector} */
export const add = (a, b, times = 1) => a.map((value, i) => value + times * b[i]);
/** @type {(a: Vector, b: Vector) => Vector} */
export const subtract = (a, b) => add(a, b, -1);
/** @type {(a: Vector, factor: number) => Vector} */
export const scale = (a, factor) => a.map((value) => value * factor);
/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);
/** @type {(a: Vector) => number} */
export const length = (a) => Math.hypot(...a);
/** @type {(a: Vector) => Vector} */
export const unit = (a) => scale(a, 1 / length(a));
/** @type {(a: Vector, b: Vector, share: number) => Vector} */
export const mix = (a, b, share) => add(a, subtract(b, a), share);
/** @type {(a: Vector, b: Vector) => Vector} */
export const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

/** @type {(axis: Vector, radians: number) => Turn} */
export const turnAbout = (axis, radians) => [
  ...scale(axis, Math.sin(radians / 2)),
  Math.cos(radians / 2),
];

/** @type {(turn: Turn) => Turn} */
export const reverse = ([x, y, z, w]) => [-x, -y, -z, w];

/** @type {(outer: Turn, inner: Turn) => Turn} */
export function compose(outer, inner) {
  const [a, b] = [outer.slice(0, 3), inner.slice(0, 3)];
  const axis = add(add(cross(a, b), b, outer[3]), a, inner[3]);
  return unit([...axis, outer[3] * inner[3] - dot(a, b)]);
}

/** @type {(turn: Turn, vector: Vector) => Vector} */
export function rotate(turn, vector) {
  const swing = scale(cross(turn, vector), 2);
  return add(add(vector, swing, turn[3]), cross(turn, swing));
}

/** @type {(a: Turn, b: Turn, share: number) => Turn} */
export const mixTurns = (a, b, share) => unit(mix(a, dot(a, b) < 0 ? scale(b, -1) : b, share));

/**
 * Where a turn takes x, y and z: for a panel, its right, down and inward directions.
 * @type {(turn: Turn) => Vector[]}
 */
export const axesOf = (turn) => [
  rotate(turn, [1, 0, 0]),
  rotate(turn, [0, 1, 0]),
  rotate(turn, [0, 0, 1]),
];

/**
 * The inverse of `axesOf`. Each row is the turn times one of its own components, so the row with
 * the largest component is the most exact.
 * @type {(axes: Vector[]) => Turn}
 */
export function turnOf([x, y, z]) {
  const rows = [
    [1 + x[0] - y[1] - z[2], x[1] + y[0], x[2] + z[0], y[2] - z[1]],
    [x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]],
    [x[2] + z[0], y[2] + z[1], 1 - x[0] - y[1] + z[2], x[1] - y[0]],
    [y[2] - z[1], z[0] - x[2], x[1] - y[0], 1 + x[0] + y[1] + z[2]],
  ];
  const diagonal = rows.map((row, i) => row[i]);
  return unit(rows[diagonal.indexOf(Math.max(...diagonal))]);
}

/**
 * @param {number[][]} rows the first three of an affine matrix
 * @param {Vector} point
 */
export const transform = (rows, point) => rows.map((row) => dot(point, row) + (row[3] ?? 0));

/** @type {(box: Vector[]) => Vector[]} */
export const corners = (box) =>
  [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [0, 1, 2].map((axis) => box[(bits >> axis) & 1][axis]));

/**
 * The least and the greatest distance of a box's corners along a direction, from an origin.
 * @type {(box: Vector[], direction: Vector, origin: Vector) => [number, number]}
 */
export function span(box, direction, origin) {
  const distances = corners(box).map((corner) => dot(subtract(corner, origin), direction));
  return [Math.min(...distances), Math.max(...distances)];
}
