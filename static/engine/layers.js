// Keeps Neuroglancer's layers as a list of specifications says, remaking them only when it must.

import { exactId } from "./ids.js";

/** @typedef {{name: string, type: string, visible?: boolean} & Record<string, any>} LayerSpec */

/** @type {Record<string, (layer: any, value: any) => void>} */
const SETTERS = {
  opacity: (layer, value) => layer.opacity.restoreState(value),
  blend: (layer, value) => layer.blendMode.restoreState(value),
  shaderControls: (layer, value) => layer.shaderControlState.restoreState(value),
  volumeRendering: (layer, value) => layer.volumeRenderingMode.restoreState(value),
  crossSectionRenderScale: (layer, value) => layer.sliceViewRenderScaleTarget.restoreState(value),
  selectedAlpha: (layer, value) => layer.displayState.selectedAlpha.restoreState(value),
  objectAlpha: (layer, value) => layer.displayState.objectAlpha.restoreState(value),
  saturation: (layer, value) => layer.displayState.saturation.restoreState(value),
  segments: (layer, /** @type {string[]} */ value) => {
    const { selectedSegments, visibleSegments } = layer.displayState.segmentationGroupState.value;
    selectedSegments.clear();
    visibleSegments.add(value.map(BigInt));
  },
};

export class Layers {
  /** @type {WeakMap<object, LayerSpec>} */
  #shown = new WeakMap();
  #viewer;

  /** @param {any} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
  }

  /** @returns {any[]} */
  get #managed() {
    return this.#viewer.layerManager.managedLayers;
  }

  /**
   * @param {LayerSpec[]} specs
   * @param {boolean} afresh
   */
  show(specs, afresh) {
    const before = this.#managed.map((managed) => this.#shown.get(managed));
    const identity = (/** @type {(LayerSpec | undefined)[]} */ list) =>
      JSON.stringify(list.map((spec) => [spec?.name, spec?.source]));
    if (afresh || identity(before) !== identity(specs)) {
      this.#viewer.layerSpecification.restoreState(specs);
    } else {
      specs.forEach((spec, index) => {
        update(this.#managed[index], before[index], spec);
      });
    }
    this.#managed.forEach((managed, index) => {
      this.#shown.set(managed, specs[index]);
    });
  }

  /**
   * The layers as they are now, which a script may have changed through `window.viewer`.
   * @returns {LayerSpec[]}
   */
  live() {
    return this.#viewer.layerSpecification.toJSON() ?? [];
  }

  /**
   * The finest value that has been loaded at a position, or 0.
   * @param {string} name
   * @param {number[]} position
   */
  valueAt(name, position) {
    const managed = this.#viewer.layerManager.getLayerByName(name);
    const drawn = managed?.visible ? managed.layer?.renderLayers[0] : undefined;
    return exactId(drawn?.getValueAt(Float32Array.from(position)) ?? 0);
  }

  /**
   * @param {unknown} renderLayer
   * @returns {string | undefined}
   */
  nameOf(renderLayer) {
    return this.#managed.find(({ layer }) => layer?.renderLayers.includes(renderLayer))?.name;
  }
}

/**
 * @param {any} managed
 * @param {LayerSpec | undefined} before
 * @param {LayerSpec} spec
 */
function update(managed, before, spec) {
  const visible = spec.visible ?? true;
  if (managed.visible !== visible) managed.setVisible(visible);
  for (const [key, set] of Object.entries(SETTERS)) {
    if (JSON.stringify(before?.[key]) !== JSON.stringify(spec[key])) set(managed.layer, spec[key]);
  }
}
