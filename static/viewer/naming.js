// Which structures lie under a pointer, or at a point.

import { helperName, usesCoverage } from "./specs.js";

/** @import {App} from "./app.js" */
/** @import {PanelName} from "./camera.js" */
/** @import {Hit} from "../engine/engine.js" */
/** @typedef {{layer: string, id: number, name: string}} Named */
/**
 * @typedef {object} Tap
 * @property {PanelName} panel
 * @property {number[] | undefined} point none in 3D, where nothing is under the pointer
 * @property {Named[]} structures the likeliest first
 * @property {boolean} handled set by a listener to keep the viewer from selecting anything
 */

const LEAST_COVERAGE = 24; // of 255: about where a mask's tint can be seen

/**
 * The structures at a point whose section is on screen: shown ones first, and then the smallest.
 * @param {App} app
 * @param {number[]} point
 * @returns {Named[]}
 */
export function structuresAt({ atlas, engine, scene }, point) {
  const position = engine.toUnits(point);
  const found = atlas.labels.flatMap((hierarchy) => {
    const { layer, mask } = hierarchy;
    const structure = usesCoverage(scene, hierarchy)
      ? engine.layers.valueAt(helperName(layer.name, "coverage"), position) >= LEAST_COVERAGE &&
        mask
      : hierarchy.byId.get(engine.layers.valueAt(layer.name, position));
    if (!structure) return [];
    const hidden = Number(hierarchy.look(scene.labels[layer.name], structure) === "hidden");
    return [{ layer: layer.name, structure, hidden, volume: hierarchy.volume(structure) }];
  });
  found.sort((a, b) => a.hidden - b.hidden || a.volume - b.volume);
  return found.map(({ layer, structure: { id, name } }) => ({ layer, id, name }));
}

/**
 * @param {App} app
 * @param {Hit | undefined} hit in the 3D panel
 * @returns {Pick<Tap, "point" | "structures">}
 */
export function underHit(app, hit) {
  if (!hit) return { point: undefined, structures: [] };
  const point = app.dissection.putBack(hit.point);
  const roles = /** @type {const} */ (["solid", "faded", "lines"]);
  const owner = app.atlas.labels.find(({ layer }) =>
    roles.some((role) => helperName(layer.name, role) === hit.layer),
  );
  const structure = owner?.byMesh.get(hit.mesh);
  if (!owner || !structure) return { point, structures: structuresAt(app, point) };
  return {
    point,
    structures: [{ layer: owner.layer.name, id: structure.id, name: structure.name }],
  };
}
