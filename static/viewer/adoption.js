// A state made by a script or in Neuroglancer says what it shows in its own `layers`, not in our
// scene. Where the two disagree, the layers win.

/** @import {Atlas} from "./atlas.js" */
/** @import {LayerSpec} from "../engine/layers.js" */
/** @import {Scene} from "./scene.js" */

const LOCAL_ANNOTATIONS = "local://annotations";

/**
 * @param {Atlas} atlas
 * @param {Scene} scene is changed
 * @param {LayerSpec[]} expected the scene's own layers
 * @param {Record<string, any>[]} stated
 * @returns {boolean} whether anything of the atlas is now shown differently
 */
export function adoptLayers(atlas, scene, expected, stated) {
  scene.guests = stated.filter(isGuest).map((layer) => guest(layer));
  let changed = false;
  for (const { name, visible: statedVisible, archived, segments } of stated) {
    const own = expected.find((spec) => spec.name === name);
    const visible = statedVisible !== false && !archived;
    const ids = Array.isArray(segments)
      ? segments.map(String).filter((id) => /^\d+$/.test(id))
      : [];
    const otherIds = ids.length > 0 && String(ids.toSorted()) !== String(own?.segments?.toSorted());
    if (!own || (visible === own.visible && !otherIds)) continue;
    if (Object.hasOwn(scene.images, name)) {
      scene.images[name].visible = visible;
      changed = true;
    } else if (atlas.hierarchy(name)) {
      const chosen = visible ? ids : [];
      scene.labels[name].all = visible && !chosen.length ? "solid" : "hidden";
      scene.labels[name].looks = Object.fromEntries(chosen.map((id) => [id, "solid"]));
      changed = true;
    }
  }
  return changed;
}

/**
 * Only annotations held in the state itself: a link must not make a visitor fetch from elsewhere.
 * @param {Record<string, any>} layer
 */
function isGuest({ type, name, source = LOCAL_ANNOTATIONS }) {
  const local = (source?.url ?? source) === LOCAL_ANNOTATIONS;
  return type === "annotation" && typeof name === "string" && local;
}

/**
 * @param {Record<string, any>} layer
 * @returns {LayerSpec}
 */
function guest({ name, source, visible, annotations, annotationColor, annotationProperties }) {
  const kept = { visible, annotations, annotationColor, annotationProperties };
  return { name, type: "annotation", source: source ?? LOCAL_ANNOTATIONS, ...kept };
}
