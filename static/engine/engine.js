// The Neuroglancer client as a drawing engine. This folder alone knows its internals; the rest of
// the viewer speaks in nanometres of the view frame, and draws and handles everything but the data.

import { blendInHalfFloatsIfNeeded, drawSilhouettesAsGlass } from "./blending.js";
import { Cutter } from "./cutting.js";
import { Density } from "./density.js";
import { exactId } from "./ids.js";
import { Layers } from "./layers.js";
import { answerInfos, offerPlanes } from "./sources.js";

/**
 * @typedef {object} Camera
 * @property {number[]} position the point at the centre of every panel
 * @property {number[]} sectionTurn a quaternion: from right, down and inward in the "xy" panel
 * @property {number} sectionScale nanometres across one CSS pixel
 * @property {number[]} solidTurn the same for the 3D panel
 * @property {number} solidHeight nanometres from its top to its bottom, at `position`
 */
/**
 * A square of tissue shown in the 3D panel.
 * @typedef {{centre: number[], turn: number[], side: number, pixels: number}} Face
 */
/**
 * What lies under a pointer: a point and, on a surface, its layer's name and its mesh.
 * @typedef {{point: number[], layer?: string, mesh: number}} Hit
 */
/** @typedef {"failing" | "recovered" | "damaged" | "outdated" | "lost"} Trouble */
/**
 * @typedef {object} Setup
 * @property {number[]} voxel the nanometres in one unit of position, along each axis
 * @property {Record<string, unknown>} dimensions
 * @property {Map<string, unknown>} infos
 * @property {Map<string, string>} planes
 * @property {boolean} served whether the host is an Atlaspress server
 * @property {boolean} surfaces whether the atlas has meshes
 * @property {boolean} frugal whether to keep within a phone's memory and bandwidth
 */

const FRUGAL = { gpuMemoryLimit: 192e6, systemMemoryLimit: 320e6, prefetch: false };

/** @param {number} value */
const tidy = (value) => Number(value.toPrecision(12));

export class Engine {
  #viewer;
  #voxel;
  #unit;
  #cutter;
  #worker = new MessageChannel();
  /** @type {any} */
  #pointed;

  /**
   * Throws where the browser has no WebGL 2.
   * @param {Setup} setup
   */
  constructor({ voxel, dimensions, infos, planes, served, frugal, surfaces }) {
    const page = /** @type {any} */ (window);
    page.startNeuroglancer();
    const viewer = page.viewer;
    const { display } = viewer;
    this.#viewer = viewer;
    this.#voxel = voxel;
    this.#unit = Math.min(...voxel);
    this.#cutter = new Cutter(display.gl, surfaces);
    this.density = new Density(display);
    this.layers = new Layers(viewer);
    /** @type {HTMLCanvasElement} */
    this.canvas = display.canvas;

    const port = this.#worker.port2;
    viewer.dataContext.worker.postMessage({ atlaspress: { port, served } }, [port]);
    blendInHalfFloatsIfNeeded(display.gl);
    drawSilhouettesAsGlass(display.gl);
    answerInfos(viewer, infos);
    offerPlanes(viewer, planes);
    this.#equipPanels();
    viewer.uiConfiguration.showUIControls.value = false;
    viewer.uiConfiguration.showPanelBorders.value = false;
    viewer.layerSpecification.coordinateSpaceCombiner.retain();
    viewer.state.restoreState({
      dimensions,
      showAxisLines: false,
      showScaleBar: false,
      showSlices: false,
      showDefaultAnnotations: false,
      hideCrossSectionBackground3D: true,
      projectionBackgroundColor: "#0b0e14",
      concurrentDownloads: 32,
      ...(frugal && FRUGAL),
    });
  }

  #equipPanels() {
    const { display } = this.#viewer;
    const addPanel = display.addPanel.bind(display);
    display.addPanel = (/** @type {any} */ panel) => {
      this.density.attach(panel);
      if (panel.drawSliceViews) this.#cutter.attach(panel);
      addPanel(panel);
    };
  }

  /** @returns {Camera} */
  get camera() {
    const viewer = this.#viewer;
    return {
      position: this.#toNm(viewer.position.value),
      sectionTurn: [...viewer.crossSectionOrientation.orientation],
      sectionScale: viewer.crossSectionScale.value * this.#unit,
      solidTurn: [...viewer.projectionOrientation.orientation],
      solidHeight: viewer.projectionScale.value * this.#unit,
    };
  }

  /** @param {Partial<Camera>} camera */
  move({ position, sectionTurn, sectionScale, solidTurn, solidHeight }) {
    const viewer = this.#viewer;
    if (position) viewer.position.restoreState(this.toUnits(position));
    if (sectionScale) viewer.crossSectionScale.value = tidy(sectionScale / this.#unit);
    if (solidHeight) viewer.projectionScale.value = tidy(solidHeight / this.#unit);
    for (const [state, turn] of [
      [viewer.crossSectionOrientation, sectionTurn],
      [viewer.projectionOrientation, solidTurn],
    ]) {
      if (!turn) continue;
      state.orientation.set(turn);
      state.changed.dispatch();
    }
  }

  /** @param {number[]} point */
  toUnits(point) {
    return point.map((nm, axis) => nm / this.#voxel[axis]);
  }

  /** @param {ArrayLike<number>} position */
  #toNm(position) {
    return this.#voxel.map((nm, axis) => position[axis] * nm);
  }

  /** @returns {string | undefined} none where a script has made a layout of layer groups */
  get layout() {
    return this.#panels?.name;
  }

  get #panels() {
    return this.#viewer.layout.container.component.layerGroupViewer?.layout;
  }

  /**
   * @param {string} type Neuroglancer's name for a layout
   * @param {Face[]} faces
   */
  arrange(type, faces) {
    const crossSections = faces.map(({ centre, turn, side, pixels }) => ({
      width: pixels,
      height: pixels,
      position: { link: "unlinked", value: this.toUnits(centre) },
      orientation: { link: "unlinked", value: turn },
      scale: { link: "unlinked", value: side / pixels / this.#unit },
    }));
    const present = this.#panels?.specification.crossSections;
    if (this.layout !== type || present.size !== faces.length) {
      this.#pointed = undefined;
      this.#viewer.layout.restoreState({ type, crossSections: { ...crossSections } });
      return;
    }
    crossSections.forEach((spec, index) => {
      present.get(String(index)).restoreState(spec);
    });
  }

  /** @param {import("./cutting.js").Piece[]} pieces in nanometres */
  cut(pieces) {
    const toNm = new DOMMatrix().scale(...this.#voxel);
    this.#cutter.pieces = pieces.map(({ planes, placement, turnBack }) => ({
      planes: planes.map((plane) => [...this.#toNm(plane), plane[3]].map((a) => a / this.#unit)),
      placement: toNm.inverse().multiply(placement).multiply(toNm),
      turnBack,
    }));
    this.redraw();
  }

  /** @param {string} color */
  set background(color) {
    this.#viewer.crossSectionBackgroundColor.restoreState(color);
  }

  /**
   * Starts to look at what lies under a pointer; "hit" listeners hear of it.
   * @param {number} index the panel's place in the layout
   * @param {number} x CSS pixels within the panel
   * @param {number} y
   */
  point(index, x, y) {
    const panel = [...this.#viewer.display.panels][index];
    if (panel !== this.#pointed) this.stopPointing();
    this.#pointed = panel;
    const { left, top } = panel?.element.getBoundingClientRect() ?? {};
    const { factor } = this.density;
    panel?.handleMouseMove(left + Math.round(x * factor), top + Math.round(y * factor));
  }

  stopPointing() {
    this.#pointed?.onMouseout();
    this.#pointed = undefined;
  }

  /**
   * @param {boolean} now whether to wait for the graphics card rather than take its last answer
   * @returns {Hit | undefined}
   */
  hit(now) {
    const mouse = this.#viewer.mouseState;
    if (now) {
      this.draw();
      mouse.updateUnconditionally();
    }
    if (!mouse.active) return undefined;
    const layer = this.layers.nameOf(mouse.pickedRenderLayer);
    return { point: this.#toNm(mouse.position), layer, mesh: exactId(mouse.pickedValue) };
  }

  /** The canvas holds its picture only until the browser next paints. */
  draw() {
    this.#viewer.display.draw();
  }

  redraw() {
    this.#viewer.display.scheduleRedraw();
  }

  resize() {
    this.#viewer.display.resizeCallback();
  }

  /** Whether everything in view has arrived. */
  get loaded() {
    const { isReady } = Object.getPrototypeOf(this.#viewer);
    return this.#viewer.display.panels.size > 0 && isReady.call(this.#viewer);
  }

  /** @returns {boolean} */
  get ready() {
    return this.#viewer.isReady();
  }

  /**
   * Makes `ready` and `viewer.isReady()` wait for more than the data.
   * @param {() => boolean} settled
   */
  set readiness(settled) {
    this.#viewer.isReady = () => settled() && this.loaded;
  }

  /**
   * @param {"camera" | "layout" | "layers" | "hit" | "drawn"} change
   * @param {() => void} listener
   */
  on(change, listener) {
    const viewer = this.#viewer;
    const signals = {
      camera: [viewer.navigationState.changed, viewer.perspectiveNavigationState.changed],
      layout: [viewer.layout.changed],
      layers: [viewer.layerSpecification.changed],
      hit: [viewer.mouseState.changed],
      drawn: [viewer.display.updateFinished],
    };
    for (const signal of signals[change]) signal.add(listener);
  }

  /** @param {(trouble: Trouble) => void} listener */
  onTrouble(listener) {
    this.#worker.port1.onmessage = ({ data }) => listener(data.kind);
    this.#viewer.dataContext.worker.addEventListener("error", () => listener("damaged"));
    this.canvas.addEventListener("webglcontextlost", () => listener("lost"));
  }

  retryDownloads() {
    this.#worker.port1.postMessage("retry");
  }

  /**
   * Makes a key of our own part of `viewer.state`.
   * @param {string} key
   * @param {() => unknown} toJSON
   * @param {(value: unknown) => void} restoreState
   * @returns {() => void} to be called when its value changes
   */
  extendState(key, toJSON, restoreState) {
    const changed = new this.#viewer.resetInitiated.constructor();
    this.#viewer.state.add(key, { changed, toJSON, restoreState, reset() {} });
    return () => changed.dispatch();
  }
}
