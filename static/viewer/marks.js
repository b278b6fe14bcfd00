// What is drawn over a panel: its title, directions, scale bar, pins and rulers. It is SVG that
// needs no style sheet, so that a screenshot can draw it too.

import { svg } from "./dom.js";
import { lengthText, roundLength } from "./quantities.js";
import { shownImages } from "./scene.js";
import { Stack } from "./stack.js";
import { length, scale, subtract } from "./vectors.js";

/** @import {App} from "./app.js" */
/** @import {Lens, PanelName} from "./camera.js" */

const INK = "#fff";
const SHADE = "#0b0e14";
const PIN = "#ffc96b";
const RULER = "#7fe7ff";
const COMPUTED = "#e3d7ff";
const FONT = "system-ui, sans-serif";
const TITLE_SIZE = 13;
const LONGEST_LABEL = 48;
const measurer = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

/** @type {(words: string, size: number) => number} */
function textWidth(words, size) {
  measurer.font = `${size}px ${FONT}`;
  return measurer.measureText(words).width;
}

/** @type {(x: number, y: number, width: number, height: number) => Element} */
const plate = (x, y, width, height) =>
  svg("rect", { x, y, width, height, rx: 5, fill: SHADE, opacity: 0.78 });

/**
 * Text on a dark plate, so that it reads on any tissue.
 * @param {string} words
 * @param {number} x
 * @param {number} y of its middle
 * @param {{align?: number, size?: number, color?: string, turn?: number}} [style] align is 0 to 1
 */
function label(words, x, y, { align = 0, size = TITLE_SIZE, color = INK, turn = 0 } = {}) {
  const shown = words.length > LONGEST_LABEL ? `${words.slice(0, LONGEST_LABEL)}…` : words;
  const [width, height] = [textWidth(shown, size) + 12, size + 8];
  const left = -align * width;
  return svg(
    "g",
    { transform: `translate(${x} ${y}) rotate(${turn})` },
    plate(left, -height / 2, width, height),
    svg("text", { x: left + 6, y: size * 0.36, fill: color, "font-size": size }, shown),
  );
}

/**
 * @param {string} d
 * @param {string} color
 * @param {Record<string, unknown>} [more]
 */
function line(d, color, more) {
  const stroke = { d, fill: "none", "stroke-linecap": "round", ...more };
  return [
    svg("path", { ...stroke, stroke: SHADE, "stroke-width": 4, "stroke-opacity": 0.7 }),
    svg("path", { ...stroke, stroke: color, "stroke-width": 2 }),
  ];
}

/**
 * Where a point of the specimen is in a panel, and whether it is on that panel's plane.
 * @param {App} app
 * @param {Lens} lens
 * @param {number[]} point
 */
export function locate(app, lens, point) {
  const place = lens.solid ? app.dissection.place(point) : point;
  const at = place && lens.project(place);
  const reach = Math.max(0.6 * app.atlas.stepAlong(lens.axes[2]), lens.scale);
  return at && { ...at, present: lens.solid || Math.abs(at.depth) <= reach };
}

/**
 * @param {App} app
 * @param {PanelName} panel
 */
export function drawMarks(app, panel) {
  const lens = app.lens(panel);
  const { width, height } = lens.size;
  const title = lens.solid ? "3D" : new Stack(app, panel).title;
  return svg(
    "svg",
    { width, height, "font-family": FONT, "aria-hidden": "true" },
    ...directions(app, lens, 20 + textWidth(title, TITLE_SIZE)),
    ...(app.panels.length > 2 && !lens.solid ? crosshair(width / 2, height / 2) : []),
    ...(lens.solid ? [] : comparison(app, lens)),
    ...rulers(app, lens),
    ...pins(app, lens),
    ...scaleBar(lens),
    label(title, 8, 18),
    ...computed(app, lens),
  );
}

/** @type {(x: number, y: number) => Element[]} */
const crosshair = (x, y) =>
  line(`M${x - 11} ${y}h6m10 0h6M${x} ${y - 11}v6m0 10v6`, INK, { opacity: 0.55 });

/** @type {(lens: Lens) => Element[]} */
function scaleBar({ scale: nmPerPixel, size: { width, height } }) {
  const nm = roundLength(nmPerPixel * Math.min(140, width / 4));
  const [pixels, words] = [nm / nmPerPixel, lengthText(nm)];
  const bar = { d: `M15 ${height - 17}v4h${pixels}v-4`, fill: "none", "stroke-width": 2 };
  return [
    plate(8, height - 38, Math.max(pixels, textWidth(words, 12)) + 14, 32),
    svg("path", { class: "scale", stroke: INK, ...bar }),
    svg("text", { x: 15, y: height - 23, fill: INK, "font-size": 12 }, words),
  ];
}

/** @type {(app: App, lens: Lens, titleEnd: number) => Element[]} */
function directions({ atlas, scene }, lens, titleEnd) {
  const {
    axes: [right, down],
    size: { width, height },
    solid,
  } = lens;
  if (solid && scene.cut?.mode === "book") return [];
  /** @type {[number[], number, number, number][]} */
  const edges = [
    [scale(down, -1), width / 2, titleEnd > width / 2 - 36 ? 42 : 18, 0],
    [down, width / 2, height - 14, 0],
    [scale(right, -1), 14, height / 2, -90],
    [right, width - 14, height / 2, 90],
  ];
  return edges.flatMap(([towards, x, y, turn]) => {
    const name = atlas.anatomy(towards)?.direction;
    return name ? [label(name, x, y, { align: 0.5, size: 11, color: "#c9d1de", turn })] : [];
  });
}

/**
 * Says which of the things in a panel were computed rather than observed.
 * @type {(app: App, lens: Lens) => Element[]}
 */
function computed({ atlas, scene, specs, namesHidden }, { solid, size: { width, height } }) {
  const projected = atlas.images.filter(({ name }) => scene.images[name].projection);
  const images = shownImages(atlas, scene).filter(
    (layer) => !solid || scene.cut || scene.planes || projected.includes(layer),
  );
  const labels = atlas.labels.filter(({ layer }) =>
    specs.some((s) => s.name === layer.name && s.visible),
  );
  const layers = [...images, ...(solid || scene.tint > 0 ? labels.map((h) => h.layer) : [])];
  const names = new Set(layers.filter((l) => l.computed).map(({ name }) => name.split("/")[0]));
  const [first, ...others] = names;
  const fuller = [[first, ...others].join(", "), `${first} and ${others.length} more`];
  const fitting = fuller.find((list) => !namesHidden && list.length < (width - 170) / 8);
  const words = fitting ? `Computed: ${fitting}` : "Computed";
  const style = { align: 1, size: 11, color: COMPUTED };
  return names.size ? [label(words, width - 8, height - 44, style)] : [];
}

/** @type {(app: App, lens: Lens) => Element[]} */
function comparison({ atlas, scene }, { size: { width, height } }) {
  if (!scene.compare) return [];
  const names = shownImages(atlas, scene).map(({ name }) => name);
  const x = scene.compare.at * width;
  return [
    ...line(`M${x} 0V${height}`, INK),
    label(names.slice(0, -1).join(", "), x - 6, 70, { align: 1 }),
    label(scene.compare.layer, x + 6, 70),
  ];
}

/** @type {(app: App, lens: Lens) => Element[]} */
function pins(app, lens) {
  return app.scene.pins.flatMap(({ point, text }, index) => {
    const at = locate(app, lens, point);
    if (!at?.present) return [];
    const { x, y } = at;
    const side = x > 0.6 * lens.size.width ? -1 : 1;
    const words = (!app.namesHidden && text) || String(index + 1);
    return [
      ...line(`M${x} ${y}l${12 * side} -18`, PIN),
      svg("circle", {
        class: "pin",
        cx: x,
        cy: y,
        r: 5,
        fill: PIN,
        stroke: SHADE,
        "stroke-width": 1.5,
      }),
      label(words, x + 10 * side, y - 26, { align: side < 0 ? 1 : 0, size: 14, color: PIN }),
    ];
  });
}

/** @type {(app: App, lens: Lens) => Element[]} */
function rulers(app, lens) {
  const begun = app.rulerStart ? [{ start: app.rulerStart, end: app.rulerStart }] : [];
  return [...app.scene.rulers, ...begun].flatMap(({ start, end }) => {
    const [a, b] = [locate(app, lens, start), locate(app, lens, end)];
    if (!a || !b || !(a.present || b.present)) return [];
    const dashes = a.present && b.present ? undefined : "2 7";
    const ends = [a, b].map(({ x, y }) =>
      svg("circle", { cx: x, cy: y, r: 4, fill: RULER, stroke: SHADE }),
    );
    if (start === end) return ends;
    const words = lengthText(length(subtract(end, start)));
    return [
      ...line(`M${a.x} ${a.y}L${b.x} ${b.y}`, RULER, { "stroke-dasharray": dashes }),
      ...ends,
      label(words, (a.x + b.x) / 2, (a.y + b.y) / 2 - 16, { align: 0.5, size: 14, color: RULER }),
    ];
  });
}
