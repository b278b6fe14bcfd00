// The viewer's state: a scene and a layout of ours, and the camera, which Neuroglancer holds.

import { adoptLayers } from "./adoption.js";
import { between, firstCamera, LAYOUTS, Lens, panelSize, refit, zoomToFit } from "./camera.js";
import { Dissection } from "./dissection.js";
import { firstScene, resolve, shownImages } from "./scene.js";
import { layerSpecs } from "./specs.js";
import { EXTRAS, readScene, readView, writeCamera, writeScene } from "./view.js";

/** @import {Atlas} from "./atlas.js" */
/** @import {Camera, Engine} from "../engine/engine.js" */
/** @import {PanelName} from "./camera.js" */
/** @import {Scene, StructureRef} from "./scene.js" */
/** @import {View} from "./view.js" */
/**
 * "scene" and "camera" follow changes, and "step" precedes one that the back button should undo.
 * "input" precedes any change by the visitor's hand, and "tap" carries a `Tap`.
 * @typedef {"scene" | "camera" | "step" | "input" | "tap" | "hover"} Happening
 */

const FLIGHT_MS = 700;
const OVERVIEW_LABEL_PIXELS = 1.6; // three planes of labels at full detail take hundreds of requests
// The voxel size to ask for, in the canvas's pixels. Neuroglancer allows almost half as much again.
const SHARP_PIXEL = 0.75;
const FINEST_PIXEL = 0.55; // finer levels cost four times the bytes for little that an eye can see

export class App {
  layout = "xy";
  /** @type {"pin" | "ruler" | null} what the next tap places */
  tool = null;
  /** @type {number[] | null} the first end of a ruler that is being drawn */
  rulerStart = null;
  namesHidden = false;
  /** Whether the first picture has arrived. Until then, nothing competes with it. */
  arrived = false;
  #events = new EventTarget();
  #flight = 0;
  /** @type {import("../engine/layers.js").LayerSpec[]} */
  specs = [];
  #announceState;

  /**
   * @param {Atlas} atlas
   * @param {Engine} engine
   * @param {HTMLElement} stage
   * @param {() => boolean} isCompact whether there is room for one panel only
   */
  constructor(atlas, engine, stage, isCompact) {
    this.atlas = atlas;
    this.engine = engine;
    this.stage = stage;
    this.isCompact = isCompact;
    this.size = this.#measure();
    this.scene = firstScene(atlas);
    this.dissection = new Dissection(atlas, null);
    this.#announceState = engine.extendState(
      EXTRAS,
      () => writeScene(atlas, this.scene, this.size),
      (extras) => this.change(() => (this.scene = readScene(atlas, extras, atlas.voxel))),
    );
    engine.readiness = () => this.arrived && !this.#flight;
    engine.on(
      "camera",
      soon(() => this.#cameraMoved()),
    );
    engine.on(
      "layout",
      soon(() => this.#followLayout()),
    );
    engine.on(
      "layers",
      soon(() => this.#followLayers()),
    );
    new ResizeObserver(() => this.#resized()).observe(stage);
  }

  /**
   * @param {Happening} happening
   * @param {(detail: any) => void} listener
   * @returns {() => void} stops listening
   */
  on(happening, listener) {
    const hear = (/** @type {Event} */ event) =>
      listener(/** @type {CustomEvent} */ (event).detail);
    this.#events.addEventListener(happening, hear);
    return () => this.#events.removeEventListener(happening, hear);
  }

  /**
   * @param {Happening} happening
   * @param {unknown} [detail]
   */
  emit(happening, detail) {
    this.#events.dispatchEvent(new CustomEvent(happening, { detail }));
  }

  /**
   * Calls `show` now, and whenever the scene changes.
   * @param {(scene: Scene) => void} show
   */
  watch(show) {
    show(this.scene);
    this.on("scene", () => show(this.scene));
  }

  /** @param {(scene: Scene) => unknown} [edit] */
  change(edit) {
    edit?.(this.scene);
    this.#render(false);
  }

  /**
   * As `change`, by the visitor's hand.
   * @param {(scene: Scene) => unknown} edit
   */
  adjust(edit) {
    this.emit("input");
    this.change(edit);
  }

  /**
   * As `adjust`, for a change that the back button undoes.
   * @param {(scene: Scene) => unknown} edit
   */
  step(edit) {
    this.beginStep();
    this.change(edit);
  }

  beginStep() {
    this.emit("step");
    this.emit("input");
  }

  get panels() {
    return LAYOUTS[this.layout];
  }

  /** @param {PanelName} panel */
  lens(panel) {
    return new Lens(panel, this.engine.camera, panelSize(this.layout, this.size));
  }

  /** The camera that would show the whole specimen now. */
  get whole() {
    return firstCamera(this.atlas, this.layout, this.size);
  }

  /** @param {string} layout */
  setLayout(layout) {
    const before = this.whole;
    this.layout = layout;
    if (!this.panels.includes(this.scene.focus)) this.scene.focus = this.panels[0];
    this.move(refit(this.engine.camera, before, this.whole));
    this.change();
  }

  /** @param {Partial<Camera>} camera */
  move(camera) {
    this.#flight = 0;
    this.engine.move(camera);
  }

  /**
   * Moves smoothly, unless the visitor prefers not to see motion. Any other move ends a flight.
   * @param {Partial<Camera>} camera
   * @param {number} [ms]
   */
  async fly(camera, ms = FLIGHT_MS) {
    const from = this.engine.camera;
    const to = { ...from, ...camera };
    const still = document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches;
    const start = performance.now();
    this.#flight = start;
    while (!still && performance.now() < start + ms) {
      const share = (performance.now() - start) / ms;
      this.engine.move(between(from, to, share * share * (3 - 2 * share)));
      await new Promise(requestAnimationFrame);
      if (this.#flight !== start) return;
    }
    this.move(to);
  }

  /**
   * Names a structure and fades the others, even if it was hidden.
   * @param {StructureRef} ref
   * @param {number} [leastTint]
   */
  highlight(ref, leastTint = 0) {
    const found = resolve(this.atlas, ref);
    if (!found) return undefined;
    const { hierarchy, structure } = found;
    this.change((scene) => {
      const showing = scene.labels[ref.layer];
      if (hierarchy.look(showing, structure) === "hidden")
        hierarchy.setLook(showing, structure, "solid");
      const tint = Math.max(scene.tint, leastTint);
      Object.assign(scene, { selected: ref, spotlight: true, tint });
    });
    return found;
  }

  /**
   * Highlights a structure and flies to it.
   * @param {StructureRef} ref
   * @param {number} [ms]
   */
  async feature(ref, ms) {
    const found = this.highlight(ref);
    const place = found?.hierarchy.place(found.structure);
    if (!place) return;
    const pose = { ...this.engine.camera, position: place.inside };
    const close = zoomToFit(place.corners, pose, this.layout, this.size);
    // Some surroundings stay in view, so that a visitor sees where the structure lies.
    const sectionScale = Math.min(2 * close.sectionScale, this.whole.sectionScale);
    const solidHeight = Math.min(2 * close.solidHeight, this.whole.solidHeight);
    await this.fly({ position: place.inside, sectionScale, solidHeight }, ms);
  }

  /** @returns {View} */
  getView() {
    this.#followLayout();
    this.#followLayers();
    const { atlas, scene } = this;
    const names = new Set(atlas.page.layers.map(({ name }) => name));
    const own = this.specs.filter(({ name }) => names.has(name));
    return {
      ...writeCamera(atlas, this.engine.camera),
      layout: this.layout,
      layers: [...own.map(({ name, type, visible }) => ({ name, type, visible })), ...scene.guests],
      [EXTRAS]: writeScene(atlas, scene, this.size),
    };
  }

  /**
   * @param {unknown} view
   * @param {number} [ms] how long the camera takes to get there
   */
  async setView(view, ms = 0) {
    const { atlas, engine } = this;
    this.size = this.#measure();
    const { scene, layout, camera, feature, layers } = readView(
      atlas,
      view,
      this.size,
      this.isCompact(),
    );
    adoptLayers(atlas, scene, layerSpecs(atlas, scene, this.#drawing), layers);
    const afresh = JSON.stringify(scene.guests) !== JSON.stringify(this.scene.guests);
    const before = this.whole;
    Object.assign(this, { scene, layout, tool: null, rulerStart: null });
    this.move(ms ? refit(engine.camera, before, this.whole) : camera);
    this.#render(afresh);
    if (feature) await this.feature(feature, ms);
    else if (ms) await this.fly(camera, ms);
  }

  get #drawing() {
    const { factor } = this.engine.density;
    const pixelSize = this.arrived ? Math.max(FINEST_PIXEL, SHARP_PIXEL / factor) : 1;
    return {
      pixelSize,
      labelSize: this.panels.length > 2 && !this.scene.exact ? OVERVIEW_LABEL_PIXELS : pixelSize,
      panelPixels: panelSize(this.layout, this.size).width * factor,
      imagesOnly: !this.arrived && shownImages(this.atlas, this.scene).length > 0,
    };
  }

  /** @param {boolean} afresh */
  #render(afresh) {
    const { atlas, engine, scene } = this;
    this.dissection = new Dissection(atlas, scene.cut);
    this.specs = layerSpecs(atlas, scene, this.#drawing);
    engine.layers.show(this.specs, afresh);
    const images = shownImages(atlas, scene);
    engine.background = images.length && images.every((l) => l.brightfield) ? "#ffffff" : "#000000";
    engine.cut(this.dissection.pieces);
    this.#arrange();
    this.#announceState();
    this.emit("scene");
  }

  #arrange() {
    const solid = this.panels.includes("3d");
    const faces = solid ? this.dissection.faces(this.scene, this.engine.camera) : [];
    this.engine.arrange(this.layout, faces);
  }

  #cameraMoved() {
    this.#followLayout();
    this.#arrange();
    this.emit("camera");
  }

  /** A script may set the layout through `window.viewer`. */
  #followLayout() {
    const { layout } = this.engine;
    if (layout === this.layout) return;
    if (layout) this.layout = layout;
    this.change();
  }

  #followLayers() {
    if (adoptLayers(this.atlas, this.scene, this.specs, this.engine.layers.live())) this.change();
  }

  #measure() {
    const { clientWidth, clientHeight } = this.stage;
    return { width: clientWidth || 1, height: clientHeight || 1 };
  }

  #resized() {
    const size = this.#measure();
    if (size.width === this.size.width && size.height === this.size.height) return;
    const before = this.whole;
    this.size = size;
    if (this.isCompact()) this.layout = this.scene.focus;
    this.engine.move(refit(this.engine.camera, before, this.whole));
    this.engine.resize();
    this.change();
  }
}

/**
 * A function that calls `action` once, after all the changes of the present task.
 * @param {() => void} action
 */
function soon(action) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    queueMicrotask(() => {
      waiting = false;
      action();
    });
  };
}
