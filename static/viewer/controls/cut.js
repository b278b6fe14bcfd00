// The Cut panel: virtual dissection by a plane, as a slab, or opened like a book.

import { zoomToFit } from "../camera.js";
import { viewpoint } from "../dissection.js";
import { button, choices, html } from "../dom.js";
import { lengthText } from "../quantities.js";
import * as v from "../vectors.js";
import { onlyWhen, slider } from "./fields.js";
import { standardPlanes } from "./toolbar.js";

/** @import {App} from "../app.js" */
/** @import {Cut} from "../scene.js" */

const DEGREE = Math.PI / 180;
const EXPLANATIONS = {
  none: "Cut into the specimen in 3D, and see the real tissue on the cut.",
  plane: "One side of the plane is taken away.",
  slab: "Only a slice of the chosen thickness is kept.",
  book: "The two halves lie open, side by side.",
};

/** @param {App} app */
export function cutPanel(app) {
  /** @type {[Cut["mode"] | "none", string][]} */
  const kinds = [
    ["none", "Whole"],
    ["plane", "Cut"],
    ["slab", "Slab"],
    ["book", "Book"],
  ];
  const modes = choices("Kind of cut", kinds, (mode) => setMode(app, mode));
  const explanation = html("p", { class: "quiet" });
  app.watch(({ cut }) => {
    modes.show(cut?.mode ?? "none");
    explanation.textContent = EXPLANATIONS[cut?.mode ?? "none"];
  });
  const settings = html("div", {}, ...cutSliders(app), ...directionControls(app));
  return html(
    "div",
    {},
    modes.element,
    explanation,
    onlyWhen(app, (scene) => scene.cut, settings),
  );
}

/**
 * @param {App} app
 * @param {Cut["mode"] | "none"} mode
 */
function setMode(app, mode) {
  const { atlas } = app;
  const [{ normal: across }, { normal: lengthwise }] = standardPlanes(atlas);
  const normal = towardsEye(app, mode === "book" ? lengthwise : across);
  const [low, high] = v.span(atlas.first.solid_bounds, normal, atlas.first.position);
  const fresh = { point: atlas.first.position, normal, thickness: (high - low) / 6, angle: 180 };
  const wasBook = app.scene.cut?.mode === "book";
  app.step((scene) => {
    const kept = mode === "book" && !wasBook ? null : scene.cut;
    scene.cut = mode === "none" ? null : { ...fresh, ...kept, mode };
  });
  if (mode !== "none") app.setLayout("3d");
  if (mode !== "none" || wasBook) face(app);
}

/**
 * @param {App} app
 * @param {v.Vector} normal
 */
function towardsEye(app, normal) {
  return v.dot(normal, v.axesOf(app.engine.camera.solidTurn)[2]) > 0 ? v.scale(normal, -1) : normal;
}

/**
 * Turns the camera to the cut.
 * @param {App} app
 */
function face(app) {
  const { atlas, scene, whole } = app;
  app.emit("input");
  if (!scene.cut) return app.fly({ solidTurn: whole.solidTurn, solidHeight: whole.solidHeight });
  const { points, ...pose } = viewpoint(atlas, scene.cut);
  const camera = { ...whole, ...pose };
  const { solidHeight } = zoomToFit(points, camera, app.layout, app.size);
  return app.fly({ position: camera.position, solidTurn: camera.solidTurn, solidHeight });
}

/**
 * A slider for a quantity of the cut, while there is one.
 * @param {App} app
 * @param {string} label
 * @param {(cut: Cut) => [number, number, number]} read
 * @param {(cut: Cut, value: number) => Partial<Cut>} write
 * @param {(value: number) => string} text
 */
function cutSlider(app, label, read, write, text) {
  return slider(app, {
    label,
    read: ({ cut }) => (cut ? read(cut) : [0, 0, 1]),
    write: ({ cut }, value) => cut && Object.assign(cut, write(cut, value)),
    text,
  });
}

/** @type {(angle: number) => string} */
const degrees = (angle) => `${Math.round(angle) || 0}°`;

/** @param {App} app */
function cutSliders(app) {
  const { atlas } = app;
  const reach = (/** @type {Cut} */ cut) => v.span(atlas.first.bounds, cut.normal, cut.point);
  const depth = (/** @type {Cut} */ cut) => reach(cut)[1] - reach(cut)[0];
  const position = cutSlider(
    app,
    "Depth",
    (cut) => [reach(cut)[1], 0, depth(cut)],
    (cut, value) => ({ point: v.add(cut.point, cut.normal, reach(cut)[1] - value) }),
    lengthText,
  );
  const thickness = cutSlider(
    app,
    "Thickness",
    (cut) => [cut.thickness, atlas.stepAlong(cut.normal), depth(cut)],
    (_, value) => ({ thickness: Number(value.toPrecision(2)) }),
    lengthText,
  );
  const angle = cutSlider(
    app,
    "Opening",
    (cut) => [cut.angle, 0, 180],
    (_, angle) => ({ angle }),
    degrees,
  );
  return [
    position,
    onlyWhen(app, ({ cut }) => cut?.mode === "slab", thickness),
    onlyWhen(app, ({ cut }) => cut?.mode === "book", angle),
  ];
}

/** @param {App} app */
function directionControls(app) {
  const planes = standardPlanes(app.atlas);
  const aim = (/** @type {v.Vector} */ normal) => {
    app.step(({ cut }) => cut && Object.assign(cut, { normal }));
    face(app);
  };
  const presets = choices(
    "Direction of the cut",
    planes.map(({ name }, index) => [String(index), name]),
    (index) => aim(towardsEye(app, planes[Number(index)].normal)),
  );
  app.watch(({ cut }) => {
    presets.show(
      String(planes.findIndex(({ normal }) => cut && Math.abs(v.dot(normal, cut.normal)) > 0.9999)),
    );
  });
  const facingMe = () =>
    app.step(({ cut }) => {
      const normal = v.scale(v.axesOf(app.engine.camera.solidTurn)[2], -1);
      return cut && Object.assign(cut, { normal });
    });
  const otherSide = () => app.scene.cut && aim(v.scale(app.scene.cut.normal, -1));
  const more = html(
    "div",
    { class: "row" },
    button("Other side", otherSide),
    button("Facing me", facingMe),
  );
  return [html("h2", {}, "Direction"), presets.element, ...angleSliders(app), more];
}

/**
 * The cut's normal as two angles from the first panel's plane.
 * @param {App} app
 */
function angleSliders(app) {
  const [right, down, inward] = app.atlas.first.section_axes;
  const anglesOf = (/** @type {Cut} */ { normal }) => [
    Math.atan2(v.dot(normal, right), -v.dot(normal, inward)) / DEGREE,
    Math.asin(v.clamp(-v.dot(normal, down), -1, 1)) / DEGREE,
  ];
  const normalAt = (/** @type {number[]} */ [turn, tilt]) => {
    const level = v.add(v.scale(right, Math.sin(turn * DEGREE)), inward, -Math.cos(turn * DEGREE));
    return v.add(v.scale(level, Math.cos(tilt * DEGREE)), down, -Math.sin(tilt * DEGREE));
  };
  return ["Turn", "Tilt"].map((label, index) =>
    cutSlider(
      app,
      label,
      (cut) => [anglesOf(cut)[index], index ? -90 : -180, index ? 90 : 180],
      (cut, value) => ({ normal: normalAt(anglesOf(cut).with(index, value)) }),
      degrees,
    ),
  );
}
