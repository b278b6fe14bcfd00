// Views: Neuroglancer states, with our scene under one key (see atlas/views.py). A view may come
// from anyone's link, so every value is checked, and what is wrong or left out takes its default.

import { exactId } from "../engine/ids.js";
import { firstCamera, LAYOUTS, refit } from "./camera.js";
import { firstScene, LONGEST_TEXT, resolve } from "./scene.js";
import { clamp, length, unit } from "./vectors.js";

/** @import {Atlas} from "./atlas.js" */
/** @import {Camera} from "../engine/engine.js" */
/** @import {Size} from "./camera.js" */
/** @import {Scene, StructureRef} from "./scene.js" */
/** @import {Vector} from "./vectors.js" */
/** @typedef {Record<string, any>} View */

export const EXTRAS = "atlaspress";
const VERSION = 1;
const LOOKS = ["solid", "faded", "hidden"];
const NANOMETRES = { m: 1e9, mm: 1e6, um: 1e3, µm: 1e3, nm: 1 };
const MOST_MARKS = 5000;

/** @type {(value: any) => Record<string, any>} */
const table = (value) => (value && typeof value === "object" ? value : {});
/** @type {(value: any) => any[]} */
const list = (value) => (Array.isArray(value) ? value : []);
/** @type {(value: any) => string} */
const text = (value) => (typeof value === "string" ? value.slice(0, LONGEST_TEXT) : "");
/** @type {(value: any, fallback: boolean) => boolean} */
const flag = (value, fallback) => (typeof value === "boolean" ? value : fallback);
/** @type {(value: any, fallback: number, low: number, high: number) => number} */
const number = (value, fallback, low, high) =>
  Number.isFinite(value) ? clamp(value, low, high) : fallback;
/** @type {(value: any, count: number) => number[] | undefined} */
const numbers = (value, count) =>
  list(value).length === count && value.every(Number.isFinite) ? value : undefined;
/** @type {(value: any, count: number) => number[] | undefined} */
const direction = (value, count) => {
  const size = length(numbers(value, count) ?? []);
  return size ? (Math.abs(size - 1) < 1e-5 ? value : unit(value)) : undefined;
};
/** @type {(value: number) => number} */
const short = (value) => Number(value.toPrecision(9));

/**
 * The nanometres in a unit of a view's points, which an earlier build may have set.
 * @param {Atlas} atlas
 * @param {View} view
 */
function unitsOf(atlas, view) {
  return atlas.voxel.map((own, axis) => {
    const [size, name] = list(table(view.dimensions)["xyz"[axis]]);
    const stated = size * NANOMETRES[/** @type {"m"} */ (name)];
    return stated > 0 && Math.abs(stated / own - 1) > 1e-6 ? stated : own;
  });
}

/**
 * @param {any} value
 * @param {Vector} units
 */
export function readPoint(value, units) {
  return numbers(value, 3)?.map((count, axis) => count * units[axis]);
}

/**
 * @param {Atlas} atlas
 * @param {Vector} point
 */
export function writePoint(atlas, point) {
  return point.map((nm, axis) => short(nm / atlas.voxel[axis]));
}

/**
 * @param {Atlas} atlas
 * @param {unknown} state
 * @param {Size} stage
 * @param {boolean} compact whether there is room for one panel only
 */
export function readView(atlas, state, stage, compact) {
  const view = table(state);
  const extras = table(view[EXTRAS]);
  const scene = readScene(atlas, extras, unitsOf(atlas, view));
  scene.caption ||= text(view.title);
  const asked = table(view.layout).type ?? view.layout;
  const made = Object.hasOwn(LAYOUTS, asked) ? asked : firstLayout(atlas);
  if (!LAYOUTS[made].includes(scene.focus)) scene.focus = LAYOUTS[made][0];
  const feature = readRef(atlas, extras.feature);
  if (feature && atlas.hasMeshes && LAYOUTS[made].includes("3d")) scene.focus = "3d";
  const layout = compact ? scene.focus : made;
  const [width, height] = numbers(extras.screen, 2) ?? [];
  const here = firstCamera(atlas, layout, stage);
  const there = width > 0 && height > 0 ? firstCamera(atlas, made, { width, height }) : here;
  const camera = refit(readCamera(atlas, view, there), there, here);
  return { scene, layout, camera, feature, layers: list(view.layers).map(table) };
}

/**
 * Four panels, unless the stack is so thin that two of them would show a mere line.
 * @param {Atlas} atlas
 */
function firstLayout({ first, hasMeshes }) {
  const [x, y, z] = first.bounds[1].map((high, axis) => high - first.bounds[0][axis]);
  if (z > 0.04 * Math.max(x, y)) return "4panel-alt";
  return hasMeshes ? `${first.native_panel}-3d` : first.native_panel;
}

/**
 * @param {Atlas} atlas
 * @param {View} view
 * @param {Camera} whole
 * @returns {Camera}
 */
function readCamera(atlas, view, whole) {
  const units = unitsOf(atlas, view);
  const zoom = (/** @type {any} */ value, /** @type {number} */ fallback) =>
    value > 0
      ? number(value * Math.min(...units), fallback, fallback / 1e7, fallback * 1e4)
      : fallback;
  // Neuroglancer leaves an orientation out of its own states when it is the identity.
  const complete =
    view.position && view.crossSectionScale && view.projectionScale && view.dimensions;
  const turn = (/** @type {any} */ value, /** @type {number[]} */ fallback) =>
    direction(value, 4) ?? (complete ? [0, 0, 0, 1] : fallback);
  return {
    position: readPoint(view.position, units) ?? whole.position,
    sectionTurn: turn(view.crossSectionOrientation, whole.sectionTurn),
    sectionScale: zoom(view.crossSectionScale, whole.sectionScale),
    solidTurn: turn(view.projectionOrientation, whole.solidTurn),
    solidHeight: zoom(view.projectionScale, whole.solidHeight),
  };
}

/**
 * @param {Atlas} atlas
 * @param {unknown} value what lies under `EXTRAS`
 * @param {Vector} units
 */
export function readScene(atlas, value, units) {
  const extras = table(value);
  const scene = firstScene(atlas);
  for (const [name, look] of Object.entries(scene.images)) {
    readImageLook(look, table(table(extras.images)[name]));
  }
  for (const [name, showing] of Object.entries(scene.labels)) {
    readShowing(showing, table(table(extras.labels)[name]));
  }
  const compare = table(extras.compare);
  if (atlas.images.length > 1 && Object.hasOwn(scene.images, compare.layer)) {
    scene.compare = { layer: compare.layer, at: number(compare.at, 0.5, 0, 1) };
  }
  for (const pin of list(extras.pins).slice(0, MOST_MARKS).map(table)) {
    const point = readPoint(pin.point, units);
    if (point) scene.pins.push({ point, text: text(pin.text) });
  }
  for (const ruler of list(extras.rulers).slice(0, MOST_MARKS).map(table)) {
    const [start, end] = [readPoint(ruler.start, units), readPoint(ruler.end, units)];
    if (start && end) scene.rulers.push({ start, end });
  }
  if (LAYOUTS["4panel"].includes(extras.focus)) scene.focus = extras.focus;
  return Object.assign(scene, {
    caption: text(extras.caption),
    tint: number(extras.tint, scene.tint, 0, 1),
    exact: flag(extras.exact, scene.exact),
    planes: flag(extras.planes, scene.planes),
    cut: readCut(table(extras.cut), units),
    selected: readRef(atlas, extras.selected),
    spotlight: flag(extras.spotlight, false),
  });
}

/**
 * @param {import("./scene.js").ImageLook} look
 * @param {View} stated
 */
function readImageLook(look, stated) {
  look.visible = flag(stated.visible, look.visible);
  look.projection = flag(stated.projection, look.projection);
  look.opacity = number(stated.opacity, look.opacity, 0, 1);
  look.channels.forEach((channel, index) => {
    const { visible, color, window } = table(list(stated.channels)[index]);
    channel.visible = flag(visible, true);
    channel.window = numbers(window, 2) ?? channel.window;
    if (/^#[0-9a-f]{6}$/i.test(text(color))) channel.color = color;
  });
}

/**
 * @param {import("./hierarchy.js").Showing} showing
 * @param {View} stated
 */
function readShowing(showing, { all, looks, opened, lines }) {
  if (LOOKS.includes(all)) showing.all = all;
  if (opened) showing.opened = list(opened).map(exactId).filter(Boolean);
  showing.lines = flag(lines, false);
  if (!looks) return;
  const entries = Object.entries(table(looks));
  showing.looks = Object.fromEntries(entries.filter(([, look]) => LOOKS.includes(look)));
}

/**
 * @param {View} stated
 * @param {Vector} units
 * @returns {Scene["cut"]}
 */
function readCut({ mode, point, normal, thickness, angle }, units) {
  const [at, towards] = [readPoint(point, units), direction(normal, 3)];
  if (!at || !towards || !["plane", "slab", "book"].includes(mode)) return null;
  return {
    mode,
    point: at,
    normal: towards,
    thickness: number(thickness, 10 * Math.max(...units), 0, 1e12),
    angle: number(angle, 180, 0, 180),
  };
}

/**
 * @param {Atlas} atlas
 * @param {any} value
 * @returns {StructureRef | null}
 */
function readRef(atlas, value) {
  const ref = { layer: text(table(value).layer), id: exactId(table(value).id) };
  return resolve(atlas, ref) ? ref : null;
}

/**
 * Only what differs from the first view is written: links stay short, and follow a rebuild's
 * new colours and contrast.
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Size} stage
 */
export function writeScene(atlas, scene, { width, height }) {
  const first = firstScene(atlas);
  const point = (/** @type {Vector} */ nm) => writePoint(atlas, nm);
  const { guests: _, ...own } = scene;
  const stated = {
    ...own,
    images: differencesByName(scene.images, first.images),
    labels: differencesByName(scene.labels, first.labels),
    cut: scene.cut && { ...scene.cut, point: point(scene.cut.point) },
    pins: scene.pins.map((pin) => ({ ...pin, point: point(pin.point) })),
    rulers: scene.rulers.map(({ start, end }) => ({ start: point(start), end: point(end) })),
  };
  const changes = differences(stated, { ...first, images: {}, labels: {} });
  return { version: VERSION, screen: [width, height], ...structuredClone(changes) };
}

/** @type {(now: View, first: View) => View} */
function differences(now, first) {
  const entries = Object.entries(now);
  return Object.fromEntries(
    entries.filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(first[key])),
  );
}

/** @type {(now: View, first: View) => View} */
function differencesByName(now, first) {
  const names = Object.keys(differences(now, first));
  return Object.fromEntries(names.map((name) => [name, differences(now[name], first[name])]));
}

/**
 * @param {Atlas} atlas
 * @param {Camera} camera
 * @returns {View}
 */
export function writeCamera(atlas, camera) {
  const zoom = (/** @type {number} */ nm) =>
    Number((nm / Math.min(...atlas.voxel)).toPrecision(12));
  return {
    dimensions: atlas.page.dimensions,
    position: writePoint(atlas, camera.position),
    crossSectionOrientation: camera.sectionTurn.map(short),
    crossSectionScale: zoom(camera.sectionScale),
    projectionOrientation: camera.solidTurn.map(short),
    projectionScale: zoom(camera.solidHeight),
  };
}
