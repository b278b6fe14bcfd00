// The scene: all of a view but its camera. Points are nanometres in the view frame.

/** @import {Atlas} from "./atlas.js" */
/** @import {Showing} from "./hierarchy.js" */
/** @import {Vector} from "./vectors.js" */
/**
 * @typedef {object} ImageLook
 * @property {boolean} visible
 * @property {number} opacity
 * @property {boolean} projection
 * @property {{visible: boolean, color: string, window: number[]}[]} channels
 */
/**
 * @typedef {object} Cut
 * @property {"plane" | "slab" | "book"} mode
 * @property {Vector} point on the plane, or midway through the slab
 * @property {Vector} normal towards the side that a plane takes away
 * @property {number} thickness of the slab
 * @property {number} angle in degrees, between the book's halves
 */
/** @typedef {{layer: string, id: number}} StructureRef */
/**
 * @typedef {object} Scene
 * @property {string} caption
 * @property {import("./camera.js").PanelName} focus the panel last used, which a phone shows
 * @property {Record<string, ImageLook>} images
 * @property {Record<string, Showing>} labels
 * @property {number} tint the opacity of the structures' colours on sections
 * @property {boolean} exact whether the lossless data is shown instead of its display copies
 * @property {boolean} planes whether the 3D panel shows the sections too
 * @property {{layer: string, at: number} | null} compare an image, right of a divider
 * @property {Cut | null} cut
 * @property {{point: Vector, text: string}[]} pins
 * @property {{start: Vector, end: Vector}[]} rulers
 * @property {StructureRef | null} selected
 * @property {boolean} spotlight whether all but the selected structure is faded for the moment
 * @property {import("../engine/layers.js").LayerSpec[]} guests annotation layers of a link
 */

export const LONGEST_TEXT = 300;

/**
 * @param {Atlas} atlas
 * @returns {Scene}
 */
export function firstScene({ first, images, labels, hasMeshes }) {
  const imageLooks = images.map(({ name, channels, projection }) => [
    name,
    {
      visible: first.images.includes(name),
      opacity: 1,
      projection,
      channels: channels.map(({ color, window }) => ({ visible: true, color, window })),
    },
  ]);
  const showings = labels.map(({ layer: { name } }) => [
    name,
    {
      all: "solid",
      looks: { ...first.looks[name] },
      opened: [...first.opened[name]],
      lines: false,
    },
  ]);
  return {
    caption: "",
    focus: images.length || !hasMeshes ? first.native_panel : "3d",
    images: Object.fromEntries(imageLooks),
    labels: Object.fromEntries(showings),
    tint: images.length ? 0.3 : 1,
    exact: false,
    planes: !hasMeshes && !images.some((l) => l.projection && first.images.includes(l.name)),
    compare: null,
    cut: null,
    pins: [],
    rulers: [],
    selected: null,
    spotlight: false,
    guests: [],
  };
}

/**
 * The images on screen. In a comparison: the compared one, and its inputs or else the visible ones.
 * @param {Atlas} atlas
 * @param {Scene} scene
 */
export function shownImages({ images }, { images: looks, compare }) {
  const visible = images.filter(({ name }) => looks[name].visible);
  const compared = images.find(({ name }) => name === compare?.layer);
  if (!compared) return visible;
  const inputs = images.filter(({ name }) => compared.made_from.includes(name));
  const others = [inputs, visible, images].map((list) => list.filter((l) => l !== compared));
  return [...(others[0].length ? others[0] : others[1].length ? others[1] : others[2]), compared];
}

/**
 * @param {Atlas} atlas
 * @param {StructureRef | null} ref
 */
export function resolve(atlas, ref) {
  const hierarchy = atlas.hierarchy(ref?.layer);
  const structure = ref && hierarchy?.byId.get(ref.id);
  return hierarchy && structure ? { hierarchy, structure } : undefined;
}

/**
 * Gives every structure of every layer one look.
 * @param {Scene} scene
 * @param {import("./hierarchy.js").Look} look
 */
export function showAll(scene, look) {
  for (const showing of Object.values(scene.labels))
    Object.assign(showing, { all: look, looks: {} });
  scene.spotlight = false;
}
