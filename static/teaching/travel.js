// How lessons move the camera.

import { between } from "../viewer/camera.js";
import { compose, turnAbout } from "../viewer/vectors.js";
import { pause } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {View} from "../viewer/view.js" */

export const FLIGHT_MS = 1400;
export const SWING_MS = 6000;
const SWING = (2 * Math.PI) / 3;

/** Waits until the picture has the size that a changed panel leaves it. */
export function laidOut() {
  const frames = new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  return Promise.race([frames, pause(200)]); // a page that is out of sight has no frames
}

/**
 * Swings the 3D view round, until the visitor takes over.
 * @param {Api} api
 */
export async function swing(api) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  await api.setView(swung(api.getView()), SWING_MS);
}

/** @type {(view: View) => View} */
export function swung(view) {
  const projectionOrientation = compose(view.projectionOrientation, turnAbout([0, 1, 0], SWING));
  return { ...view, projectionOrientation };
}

/**
 * The scene of `to`, from a camera part of the way there. Both views come from `getView`.
 * @type {(from: View, to: View, share: number) => View}
 */
export function partWay(from, to, share) {
  const camera = (/** @type {View} */ view) => ({
    position: view.position,
    sectionTurn: view.crossSectionOrientation,
    sectionScale: view.crossSectionScale,
    solidTurn: view.projectionOrientation,
    solidHeight: view.projectionScale,
  });
  const now = between(camera(from), camera(to), share * share * (3 - 2 * share));
  return {
    ...to,
    position: now.position,
    crossSectionOrientation: now.sectionTurn,
    crossSectionScale: now.sectionScale,
    projectionOrientation: now.solidTurn,
    projectionScale: now.solidHeight,
  };
}
