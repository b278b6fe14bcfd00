// Neuroglancer takes a while to start, during which the line would be idle. This asks for its
// worker and the first section beforehand, so that it finds them in the browser's cache.

import { LAYOUTS, Lens, panelSize } from "./camera.js";
import { shownImages } from "./scene.js";
import { dot, subtract, transform } from "./vectors.js";
import { readView } from "./view.js";

/** @import {Atlas, Layer} from "./atlas.js" */
/** @typedef {{key: string, size: number[], resolution: number[], chunk_sizes: number[][]}} Level */

// Neuroglancer takes the level whose voxels are nearest to 1.1 pixels, and each is half the last.
const WIDEST_VOXEL = (1.1 * 4) / 3;
const LONGEST_LEAD_MS = 2000;

/**
 * Settles when the line is free for other things.
 * @param {Atlas} atlas
 * @param {unknown} view
 * @param {HTMLElement} stage
 * @param {boolean} compact
 */
export function fetchAhead(atlas, view, stage, compact) {
  const size = { width: stage.clientWidth, height: stage.clientHeight };
  const section = atlas.page.api ? firstChunks(atlas, view, size, compact) : [];
  const urls = [...atlas.page.worker_scripts, ...section];
  // A failure shows, and is retried, when Neuroglancer asks for the same thing.
  const fetched = Promise.allSettled(urls.map(async (url) => (await fetch(url)).arrayBuffer()));
  return Promise.race([fetched, new Promise((done) => setTimeout(done, LONGEST_LEAD_MS))]);
}

/**
 * @param {Atlas} atlas
 * @param {unknown} view
 * @param {import("./camera.js").Size} size
 * @param {boolean} compact
 */
function* firstChunks(atlas, view, size, compact) {
  const { scene, layout, camera, feature } = readView(atlas, view, size, compact);
  const flat = LAYOUTS[layout].filter((panel) => panel !== "3d" && !scene.exact && !feature);
  for (const lens of flat.map((panel) => new Lens(panel, camera, panelSize(layout, size)))) {
    for (const layer of shownImages(atlas, scene)) {
      const corners = cornersIn(layer, lens);
      if (!corners) continue;
      for (const { planes } of layer.display) {
        const { scales } = /** @type {{scales: Level[]}} */ (atlas.page.infos[planes]);
        const finest = scales.findLastIndex((l) => l.resolution[0] <= WIDEST_VOXEL * lens.scale);
        for (const chunk of scales.slice(Math.max(0, finest)).flatMap((l) => chunks(l, corners))) {
          yield `${atlas.url(planes)}/${chunk}?empty`;
        }
      }
    }
  }
}

/**
 * A panel's corners in layer space, if it shows one of the layer's own planes.
 * @param {Layer} layer
 * @param {Lens} lens
 */
function cornersIn({ to_frame }, lens) {
  const axes = [0, 1, 2].map((column) => to_frame.map((row) => row[column]));
  if (Math.abs(dot(axes[2], lens.axes[2])) < 0.999999) return undefined;
  const origin = transform(to_frame, [0, 0, 0]);
  const { width, height } = lens.size;
  const corners = [0, width].flatMap((x) => [0, height].map((y) => lens.pointAt(x, y)));
  return corners.map((corner) => transform(axes, subtract(corner, origin)));
}

/**
 * The names of a level's chunks between some points.
 * @param {Level} level
 * @param {number[][]} points
 */
function chunks({ key, size, resolution, chunk_sizes: [chunk] }, points) {
  const [xs, ys, zs] = size.map((extent, axis) => {
    const cells = points.map((point) => Math.floor(point[axis] / resolution[axis] / chunk[axis]));
    const end = Math.min(extent, (Math.max(...cells) + 1) * chunk[axis]);
    const spans = [];
    for (let at = Math.max(0, Math.min(...cells)) * chunk[axis]; at < end; at += chunk[axis]) {
      spans.push(`${at}-${Math.min(at + chunk[axis], extent)}`);
    }
    return spans;
  });
  return xs.flatMap((x) => ys.flatMap((y) => zs.map((z) => `${key}/${x}_${y}_${z}`)));
}
