// Panels, and the geometry between the view frame and the screen.

import * as v from "./vectors.js";

/** @import {Atlas} from "./atlas.js" */
/** @import {Camera} from "../engine/engine.js" */
/** @typedef {"xy" | "xz" | "yz" | "3d"} PanelName */
/** @typedef {{width: number, height: number}} Size */

/**
 * The panels of Neuroglancer's layouts, in reading order.
 * @type {Record<string, PanelName[]>}
 */
export const LAYOUTS = {
  "4panel-alt": ["xy", "yz", "xz", "3d"],
  "4panel": ["xy", "xz", "3d", "yz"],
  "xy-3d": ["xy", "3d"],
  "xz-3d": ["xz", "3d"],
  "yz-3d": ["yz", "3d"],
  xy: ["xy"],
  xz: ["xz"],
  yz: ["yz"],
  "3d": ["3d"],
};
const PANEL_TURNS = {
  xy: [0, 0, 0, 1],
  xz: v.turnAbout([1, 0, 0], Math.PI / 2),
  yz: v.turnAbout([0, 1, 0], Math.PI / 2),
};
const EYE_DISTANCE = 0.5 / Math.tan(Math.PI / 8); // in heights of the 3D panel
const MARGIN = 1.06;
const ROUNDNESS = 0.87;

/**
 * @param {PanelName} panel
 * @param {Pick<Camera, "sectionTurn" | "solidTurn">} camera
 */
export function panelTurn(panel, camera) {
  return panel === "3d" ? camera.solidTurn : v.compose(camera.sectionTurn, PANEL_TURNS[panel]);
}

/**
 * @param {string} layout
 * @param {Size} stage
 * @returns {Size}
 */
export function panelSize(layout, { width, height }) {
  const count = LAYOUTS[layout].length;
  return { width: width / Math.min(count, 2), height: height / (count > 2 ? 2 : 1) };
}

/** One panel's geometry at one moment. */
export class Lens {
  /**
   * @param {PanelName} panel
   * @param {Camera} camera
   * @param {Size} size
   */
  constructor(panel, camera, size) {
    this.solid = panel === "3d";
    this.camera = camera;
    this.size = size;
    this.axes = v.axesOf(panelTurn(panel, camera));
    /** Nanometres across a CSS pixel, at the camera's position. */
    this.scale = this.solid ? camera.solidHeight / size.height : camera.sectionScale;
  }

  /**
   * CSS pixels within the panel, and nanometres behind its plane. None if it is behind the eye.
   * @param {v.Vector} point
   */
  project(point) {
    const offset = v.subtract(point, this.camera.position);
    const [right, down, depth] = this.axes.map((axis) => v.dot(offset, axis));
    const distance = this.solid ? 1 + depth / (EYE_DISTANCE * this.camera.solidHeight) : 1;
    if (distance < 0.1) return undefined;
    const scale = this.scale * distance;
    return {
      x: this.size.width / 2 + right / scale,
      y: this.size.height / 2 + down / scale,
      depth,
    };
  }

  /**
   * The step in the view frame that matches a step on the screen.
   * @param {number} dx
   * @param {number} dy
   */
  shift(dx, dy) {
    return v.add(v.scale(this.axes[0], dx * this.scale), this.axes[1], dy * this.scale);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  pointAt(x, y) {
    const { width, height } = this.size;
    return v.add(this.camera.position, this.shift(x - width / 2, y - height / 2));
  }
}

/**
 * The zooms at which some points just fit the panels of a layout.
 * @param {v.Vector[]} points
 * @param {Pick<Camera, "position" | "sectionTurn" | "solidTurn">} camera
 * @param {string} layout
 * @param {Size} stage
 */
export function zoomToFit(points, camera, layout, stage) {
  const { width, height } = panelSize(layout, stage);
  const scaleFor = (/** @type {PanelName} */ panel) => {
    const [right, down, inward] = v.axesOf(panelTurn(panel, camera));
    const needed = points.map((point) => {
      const offset = v.subtract(point, camera.position);
      const [x, y] = [v.dot(offset, right) / width, v.dot(offset, down) / height];
      const further = panel === "3d" ? v.dot(offset, inward) / (EYE_DISTANCE * height) : 0;
      return 2 * MARGIN * Math.max(Math.abs(x), Math.abs(y)) - further;
    });
    return Math.max(...needed);
  };
  const flat = LAYOUTS[layout].filter((panel) => panel !== "3d");
  return {
    sectionScale: Math.max(...(flat.length ? flat : LAYOUTS.xy).map(scaleFor)),
    solidHeight: scaleFor("3d") * height,
  };
}

/**
 * Points that roughly enclose a specimen, which is rounded and leaves the corners of its box empty.
 * @param {v.Vector[]} box
 */
export function outline(box) {
  const middle = v.mix(box[0], box[1], 0.5);
  return v.corners(box).map((corner) => v.mix(middle, corner, ROUNDNESS));
}

/**
 * The camera that shows the whole specimen.
 * @param {Atlas} atlas
 * @param {string} layout
 * @param {Size} stage
 * @returns {Camera}
 */
export function firstCamera({ first, sectionTurn }, layout, stage) {
  const pose = { position: first.position, sectionTurn, solidTurn: v.turnOf(first.solid_axes) };
  return {
    ...pose,
    sectionScale: zoomToFit(v.corners(first.bounds), pose, layout, stage).sectionScale,
    solidHeight: zoomToFit(outline(first.solid_bounds), pose, layout, stage).solidHeight,
  };
}

/**
 * A camera for another screen or layout, which shows the same share of the specimen.
 * @param {Camera} camera
 * @param {Camera} wholeBefore
 * @param {Camera} wholeAfter
 * @returns {Camera}
 */
export function refit(camera, wholeBefore, wholeAfter) {
  return {
    ...camera,
    sectionScale: camera.sectionScale * (wholeAfter.sectionScale / wholeBefore.sectionScale),
    solidHeight: camera.solidHeight * (wholeAfter.solidHeight / wholeBefore.solidHeight),
  };
}

/**
 * @param {Camera} from
 * @param {Camera} to
 * @param {number} share
 * @returns {Camera}
 */
export function between(from, to, share) {
  return {
    position: v.mix(from.position, to.position, share),
    sectionTurn: v.mixTurns(from.sectionTurn, to.sectionTurn, share),
    solidTurn: v.mixTurns(from.solidTurn, to.solidTurn, share),
    sectionScale: from.sectionScale * (to.sectionScale / from.sectionScale) ** share,
    solidHeight: from.solidHeight * (to.solidHeight / from.solidHeight) ** share,
  };
}
