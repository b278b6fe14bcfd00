// A scene as Neuroglancer layers. Each atlas layer gives one of its own name, and maybe helpers.

import { resolve, shownImages } from "./scene.js";

/** @import {Atlas, Layer} from "./atlas.js" */
/** @import {Hierarchy} from "./hierarchy.js" */
/** @import {LayerSpec} from "../engine/layers.js" */
/** @import {Scene} from "./scene.js" */
/**
 * @typedef {object} Drawing
 * @property {number} pixelSize the CSS pixels that a voxel should span
 * @property {number} labelSize the same for a voxel of labels
 * @property {number} panelPixels the canvas pixels across a panel
 * @property {boolean} imagesOnly whether labels wait, to leave the bandwidth to the first picture
 */

const COARSEST = 1e4;
const UNBOUNDED = 1e5;

// A thin line covers little of a coarse voxel. The root keeps it visible, and it stays thin.
const COVERAGE_SHADER = `#uicontrol vec3 color color
void main() {
  emitRGBA(vec4(color, sqrt(toNormalized(getDataValue()))));
}`;

/** @type {(name: string, role: "coverage" | "solid" | "faded" | "lines") => string} */
export const helperName = (name, role) => `${name} (${role})`;

/**
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Drawing} drawing
 * @returns {LayerSpec[]}
 */
export function layerSpecs(atlas, scene, drawing) {
  // Opaque images lie under those that add light.
  const images = atlas.images.toSorted((a, b) => Number(isOpaque(b)) - Number(isOpaque(a)));
  const specs = [
    ...images.flatMap((layer) => imageSpecs(atlas, scene, layer, drawing)),
    ...atlas.labels.flatMap((hierarchy) => sectionSpecs(atlas, scene, hierarchy, drawing)),
  ];
  // Neuroglancer ignores the opacity of the lowest layer, unless it is added.
  const lowest = specs.find((spec) => spec.visible);
  if (lowest?.type === "image") lowest.blend = "additive";
  const solids = atlas.labels.flatMap((hierarchy) => solidSpecs(atlas, scene, hierarchy));
  return [...specs, ...solids, ...scene.guests];
}

/** @param {Layer} layer */
function isOpaque({ rgb, brightfield }) {
  return rgb || brightfield;
}

/**
 * @param {Atlas} atlas
 * @param {Layer} layer
 * @param {string} address
 * @param {number} [channels]
 */
function source(atlas, layer, address, channels = 1) {
  const rows = layer.to_frame.map((row, axis) => row.with(3, row[3] / atlas.voxel[axis]));
  const { dimensions } = atlas.page;
  const transform =
    channels === 1
      ? { matrix: rows, outputDimensions: dimensions }
      : {
          matrix: [...rows.map((row) => row.toSpliced(3, 0, 0)), [0, 0, 0, 1, 0]],
          outputDimensions: { ...dimensions, "c^": [1, ""] },
        };
  return { url: `precomputed://${atlas.url(address)}`, transform };
}

/**
 * One layer for a colour image, and otherwise one for each channel.
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Layer} layer
 * @param {Drawing} drawing
 * @returns {LayerSpec[]}
 */
function imageSpecs(atlas, scene, layer, { pixelSize, panelPixels }) {
  const look = scene.images[layer.name];
  const shown = shownImages(atlas, scene).includes(layer);
  const edge = (scene.compare?.at ?? 0) * panelPixels;
  const [from, to] =
    scene.compare && scene.compare.layer !== layer.name ? [0, edge] : [edge, UNBOUNDED];
  const groups = layer.rgb ? [[0, 1, 2]] : layer.channels.map((_, index) => [index]);
  return groups.map((channels, index) => {
    const copy = scene.exact ? undefined : layer.display[index];
    const stored = copy ? channels.length : layer.channels.length;
    const ranges = channels.map((channel, i) => [
      `value${i}`,
      { range: storedWindow(layer, channel, look.channels[channel].window, Boolean(copy)) },
    ]);
    const { visible, color } = look.channels[channels[0]];
    return {
      name: index ? `${layer.name}: ${layer.channels[index].name}` : layer.name,
      type: "image",
      source: source(atlas, layer, copy?.blocks ?? layer.data, stored),
      visible: shown && visible,
      opacity: look.opacity,
      blend: isOpaque(layer) ? "default" : "additive",
      shader: imageShader(layer, copy ? channels.map((_, i) => i) : channels, stored),
      shaderControls: { ...Object.fromEntries(ranges), color, from, to },
      volumeRendering: look.projection && !scene.cut && !scene.compare ? "max" : "off",
      volumeRenderingDepthSamples: 256,
      crossSectionRenderScale: pixelSize,
    };
  });
}

/**
 * A window of data values, in the values that are stored.
 * @param {Layer} layer
 * @param {number} channel
 * @param {number[]} window
 * @param {boolean} inCopy
 */
function storedWindow(layer, channel, window, inCopy) {
  if (!inCopy && layer.dtype === "float32") return window;
  const [zero, full] = layer.channels[channel].limits;
  const toByte = (/** @type {number} */ value) =>
    Math.min(255, Math.max(0, (255 * (value - zero)) / (full - zero)));
  const [low, high] = (inCopy ? window.map(toByte) : window).map(Math.round);
  return low < high ? [low, high] : low > 0 ? [low - 1, low] : [low, low + 1];
}

/**
 * @param {Layer} layer
 * @param {number[]} channels their places in the stored volume
 * @param {number} stored how many channels that has
 */
function imageShader({ rgb, brightfield }, channels, stored) {
  const controls = channels.map(
    (channel, i) => `#uicontrol invlerp value${i}${stored > 1 ? `(channel=${channel})` : ""}`,
  );
  const unset = channels.map(
    (channel) => `float(toRaw(getDataValue(${stored > 1 ? channel : ""}))) == 0.0`,
  );
  return `${controls.join("\n")}
#uicontrol vec3 color color
#uicontrol float from slider(min=0, max=${UNBOUNDED})
#uicontrol float to slider(min=0, max=${UNBOUNDED}, default=${UNBOUNDED})
void main() {
  vec3 shown = ${rgb ? "vec3(value0(), value1(), value2())" : "color * value0()"};
  ${brightfield ? `if (${unset.join(" && ")}) shown = vec3(1.0); // where no slide was` : ""}
  float light = max(shown.r, max(shown.g, shown.b));
  if (VOLUME_RENDERING) {
    float signal = ${brightfield ? "1.0 - dot(shown, vec3(0.333))" : "light"};
    emitIntensity(signal);
    emitRGBA(vec4(${brightfield ? "vec3(1.0)" : "shown / max(light, 0.001)"}, signal));
  } else if (gl_FragCoord.x >= from && gl_FragCoord.x < to) {
    emitRGB(shown);
  } else {
    emitTransparent();
  }
}`;
}

/**
 * The structures of a layer that are coloured on sections.
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Hierarchy} hierarchy
 */
function coloured(atlas, scene, hierarchy) {
  const lit = scene.spotlight ? resolve(atlas, scene.selected) : undefined;
  const showing = scene.labels[hierarchy.layer.name];
  if (!lit || atlas.images.length === 0) return hierarchy.shown(showing);
  return lit.hierarchy === hierarchy
    ? hierarchy.shown(showing, hierarchy.family(lit.structure))
    : [];
}

/**
 * Whether a layer is drawn, and named under a pointer, from its coverage rather than its ids.
 * @param {Scene} scene
 * @param {Hierarchy} hierarchy
 */
export function usesCoverage({ exact }, { layer, mask }) {
  return Boolean(mask && layer.coverage && !exact);
}

/**
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Hierarchy} hierarchy
 * @param {Drawing} drawing
 * @returns {LayerSpec[]}
 */
function sectionSpecs(atlas, scene, hierarchy, { pixelSize, labelSize, imagesOnly }) {
  const { layer, mask } = hierarchy;
  const visible = hierarchy.shown(scene.labels[layer.name]).length > 0;
  const segments = coloured(atlas, scene, hierarchy).map(({ id }) => String(id));
  const covered = usesCoverage(scene, hierarchy);
  const ids = {
    name: layer.name,
    type: "segmentation",
    source: source(atlas, layer, layer.data),
    visible,
    segments,
    segmentColors: colorsOf(hierarchy.byId),
    ignoreNullVisibleSet: false,
    selectedAlpha: covered || imagesOnly ? 0 : scene.tint,
    crossSectionRenderScale: covered || imagesOnly ? COARSEST : labelSize,
  };
  if (!covered || !layer.coverage) return [ids];
  const coverage = {
    name: helperName(layer.name, "coverage"),
    type: "image",
    source: source(atlas, layer, layer.coverage),
    visible: visible && !imagesOnly,
    opacity: segments.length ? scene.tint : 0,
    blend: "default",
    shader: COVERAGE_SHADER,
    shaderControls: { color: mask?.color },
    crossSectionRenderScale: Math.max(1, pixelSize),
  };
  return [coverage, ids];
}

/**
 * Many faded surfaces add up to fog, so each is then fainter. Around a spotlit one, they are pale.
 * @param {number} count
 * @param {boolean} pale
 */
function glass(count, pale) {
  const objectAlpha = Math.max(0.06, 0.42 * Math.min(1, Math.sqrt(3 / count)));
  return { objectAlpha, saturation: pale ? 0.35 : 1, meshSilhouetteRendering: 2 };
}

/** @param {Hierarchy["byId"]} structures */
function colorsOf(structures) {
  return Object.fromEntries([...structures].map(([id, { color }]) => [id, color]));
}

/**
 * The meshes to draw. Of very many, the largest and those asked for by name.
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Hierarchy} hierarchy
 */
export function drawnMeshes(atlas, scene, hierarchy) {
  const showing = scene.labels[hierarchy.layer.name];
  const all = hierarchy.meshes(showing);
  const ranked = all.map((mesh) => {
    const { structure } = mesh;
    return {
      mesh,
      rank: showing.looks[structure.id] ? Number.MAX_VALUE : hierarchy.volume(structure),
    };
  });
  ranked.sort((a, b) => b.rank - a.rank);
  const drawn = ranked.slice(0, atlas.first.most_meshes).map(({ mesh }) => mesh);
  return { drawn, leftOut: all.length - drawn.length };
}

/**
 * @param {Atlas} atlas
 * @param {Scene} scene
 * @param {Hierarchy} hierarchy
 * @returns {LayerSpec[]}
 */
function solidSpecs(atlas, scene, hierarchy) {
  const { layer } = hierarchy;
  const { lines } = scene.labels[layer.name];
  const { drawn } = drawnMeshes(atlas, scene, hierarchy);
  const lit = scene.spotlight ? resolve(atlas, scene.selected) : undefined;
  const star = lit?.hierarchy === hierarchy ? lit.structure : undefined;
  const within = new Set(star && hierarchy.family(star));
  const solid = drawn.filter((m) => (lit ? within.has(m.structure) : m.look === "solid" && !lines));
  const faded = drawn.filter((mesh) => !solid.includes(mesh)).map(({ mesh }) => mesh);
  const solids = solid.length || !star ? solid.map(({ mesh }) => mesh) : [star.mesh_id ?? star.id];
  const traced = lines ? hierarchy.shown(scene.labels[layer.name]).map(({ id }) => id) : [];
  /** @type {(role: "solid" | "faded" | "lines", address: string | null, ids: number[]) => LayerSpec[]} */
  const spec = (role, address, ids) =>
    address
      ? [
          {
            name: helperName(layer.name, role),
            type: "segmentation",
            source: source(atlas, layer, address),
            visible: ids.length > 0,
            segments: ids.map(String),
            segmentColors: colorsOf(hierarchy.byMesh),
            ...(role === "faded" && glass(ids.length, Boolean(lit))),
            skeletonRendering: { mode2d: "lines", mode3d: "lines", lineWidth3d: 3 },
          },
        ]
      : [];
  return [
    ...spec("solid", layer.meshes, solids),
    ...spec("faded", layer.meshes, faded),
    ...spec("lines", layer.skeletons, traced),
  ];
}
