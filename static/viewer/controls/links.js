// The addresses that show the present view.

import { fragmentFor } from "../address.js";
import { EXTRAS, writeCamera, writePoint } from "../view.js";

/** @import {App} from "../app.js" */

/** @param {App} app */
function viewerUrl({ atlas: { page, root } }) {
  return new URL(`v/${page.id}/`, page.public_url ? `${page.public_url}/` : root).href;
}

/**
 * An address that holds the whole view, and so needs no server to remember it.
 * @param {App} app
 * @param {string} [query]
 */
export function longLink(app, query = "") {
  return viewerUrl(app) + query + fragmentFor(app.getView());
}

/**
 * The same layers in Neuroglancer's own interface, with pins and rulers as annotations.
 * @param {App} app
 */
export function expertLink(app) {
  const { atlas, scene, engine } = app;
  const point = (/** @type {number[]} */ nm) => writePoint(atlas, nm);
  const annotations = [
    ...scene.pins.map((pin) => ({ type: "point", point: point(pin.point), description: pin.text })),
    ...scene.rulers.map(({ start, end }) => ({
      type: "line",
      pointA: point(start),
      pointB: point(end),
    })),
  ].map((annotation, index) => ({ ...annotation, id: String(index) }));
  const notes = {
    name: `${EXTRAS} notes`,
    type: "annotation",
    source: { url: "local://annotations", transform: { outputDimensions: atlas.page.dimensions } },
    annotations,
  };
  const layers = app.specs.map((spec) => {
    const properties = atlas.hierarchy(spec.name)?.layer.properties;
    return properties
      ? { ...spec, source: [spec.source, `precomputed://${atlas.url(properties)}`] }
      : spec;
  });
  const state = {
    title: atlas.page.title,
    ...writeCamera(atlas, engine.camera),
    layout: app.layout,
    layers: annotations.length ? [...layers, notes] : layers,
    showSlices: scene.planes,
  };
  return new URL(`v/${atlas.page.id}/neuroglancer.html`, atlas.root).href + fragmentFor(state);
}
