// Moving the camera as a gesture asks, without letting the specimen get lost.

import * as v from "./vectors.js";

/** @import {App} from "./app.js" */
/** @import {PanelName} from "./camera.js" */

const RADIANS_PER_PIXEL = 0.007;
const FURTHEST = 4; // times the zoom that shows everything
const CLOSEST = 1 / 40; // voxels across a pixel

/**
 * @param {App} app
 * @param {v.Vector} position
 */
export function keptInside({ atlas, engine }, position) {
  const [low, high] = atlas.first.bounds;
  const now = engine.camera.position;
  return position.map((nm, axis) => {
    const inset = atlas.voxel[axis] / 2;
    return v.clamp(
      nm,
      Math.min(low[axis] + inset, now[axis]),
      Math.max(high[axis] - inset, now[axis]),
    );
  });
}

/**
 * @param {App} app
 * @param {PanelName} panel
 * @param {number} dx
 * @param {number} dy
 */
export function pan(app, panel, dx, dy) {
  const lens = app.lens(panel);
  const position = v.subtract(lens.camera.position, lens.shift(dx, dy));
  // An open book is wider than the specimen.
  const free = lens.solid && app.scene.cut?.mode === "book";
  app.move({ position: free ? position : keptInside(app, position) });
}

/**
 * @param {App} app
 * @param {number} dx
 * @param {number} dy
 */
export function turn(app, dx, dy) {
  const pixels = Math.hypot(dx, dy);
  if (!pixels) return;
  const swing = v.turnAbout([-dy / pixels, dx / pixels, 0], pixels * RADIANS_PER_PIXEL);
  app.move({ solidTurn: v.compose(app.engine.camera.solidTurn, swing) });
}

/**
 * Zooms a section about a point of its panel, and the 3D view about its centre.
 * @param {App} app
 * @param {PanelName} panel
 * @param {number} factor
 * @param {{x: number, y: number}} [about]
 */
export function zoom(app, panel, factor, about) {
  const lens = app.lens(panel);
  const { sectionScale, solidHeight } = app.whole;
  const widest = FURTHEST * (lens.solid ? solidHeight / lens.size.height : sectionScale);
  const scale = v.clamp(lens.scale / factor, CLOSEST * Math.min(...app.atlas.voxel), widest);
  if (lens.solid) return app.move({ solidHeight: scale * lens.size.height });
  const pivot = about ? lens.pointAt(about.x, about.y) : lens.camera.position;
  const position = v.mix(pivot, lens.camera.position, scale / lens.scale);
  app.move({ sectionScale: scale, position: keptInside(app, position) });
}
