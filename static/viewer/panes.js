// A pane lies over each of Neuroglancer's panels. It takes all input, and bears the marks.

import { byId, html, iconButton } from "./dom.js";
import { listenTo } from "./gestures.js";
import { drawMarks } from "./marks.js";
import { structuresAt, underHit } from "./naming.js";
import { keptInside, pan, turn, zoom } from "./navigation.js";
import { Stack } from "./stack.js";
import { clamp } from "./vectors.js";

/** @import {App} from "./app.js" */
/** @import {PanelName} from "./camera.js" */
/** @import {Named, Tap} from "./naming.js" */

const KEYS = "Plus and minus zoom, and Enter names what is in the middle.";

/** @param {App} app */
export function showPanes(app) {
  const holder = byId("panes");
  /** @type {Pane[]} */
  let panes = [];
  const draw = () => {
    for (const pane of panes) pane.draw();
  };
  app.watch(() => {
    if (holder.dataset.layout !== app.layout) {
      holder.dataset.layout = app.layout;
      panes = app.panels.map((panel) => new Pane(app, panel));
      holder.replaceChildren(...panes.map((pane) => pane.element));
    }
    holder.classList.toggle("placing", app.tool !== null);
    draw();
  });
  app.on("camera", draw);
  app.engine.on("hit", () => panes.find((pane) => pane.panel === "3d")?.showHit());
}

/**
 * A slider, with a button at each end, that steps through a flat panel's planes.
 * @param {App} app
 * @param {() => PanelName} panel
 */
export function stepper(app, panel) {
  const goTo = (/** @type {(index: number) => number} */ choose) => {
    app.emit("input");
    const stack = new Stack(app, panel());
    stack.goTo(choose(stack.index));
  };
  const slider = html("input", { type: "range", oninput: () => goTo(() => slider.valueAsNumber) });
  const element = html(
    "div",
    { class: "stepper" },
    iconButton("previous", "Previous plane", () => goTo((index) => index - 1)),
    slider,
    iconButton("next", "Next plane", () => goTo((index) => index + 1)),
  );
  const show = () => {
    const { first, last, index, name, title } = new Stack(app, panel());
    Object.assign(slider, { min: first, max: last, value: index });
    slider.setAttribute("aria-label", `${name} plane`);
    slider.setAttribute("aria-valuetext", title);
  };
  return { element, show };
}

class Pane {
  #tip = html("div", { class: "tip", hidden: "" });
  #marks = html("div", { class: "marks" });
  /** @type {{x: number, y: number} | undefined} */
  #hovered;

  /**
   * @param {App} app
   * @param {PanelName} panel
   */
  constructor(app, panel) {
    this.app = app;
    this.panel = panel;
    const solid = panel === "3d";
    const label = solid
      ? `3D view. Arrow keys turn it. ${KEYS}`
      : `${new Stack(app, panel).name} view. Arrow keys move it, Page Up and Page Down step. ${KEYS}`;
    const surface = html("div", {
      class: "surface",
      tabindex: 0,
      role: "application",
      "aria-label": label,
    });
    this.stepper = solid || app.panels.length === 1 ? undefined : stepper(app, () => panel);
    this.divider = solid ? undefined : this.#divider();
    const parts = [surface, this.#marks, this.divider, this.stepper?.element, this.#tip];
    this.element = html("div", { class: "pane", "data-panel": panel }, ...parts);
    listenTo(surface, {
      drag: this.#asInput((dx, dy) => (solid ? turn(app, dx, dy) : pan(app, panel, dx, dy))),
      pan: this.#asInput((dx, dy) => pan(app, panel, dx, dy)),
      zoom: this.#asInput((factor, x, y) => zoom(app, panel, factor, { x, y })),
      step: this.#asInput((planes) => this.#step(planes)),
      centre: this.#asInput((x, y) => this.#centre(x, y)),
      tap: (x, y) => this.#tap(x, y),
      hover: (at) => this.#hover(at),
    });
  }

  draw() {
    const { compare } = this.app.scene;
    this.#marks.replaceChildren(drawMarks(this.app, this.panel));
    this.stepper?.show();
    if (!this.divider) return;
    this.divider.hidden = !compare;
    this.divider.valueAsNumber = compare?.at ?? 0;
  }

  /** The handle of a comparison's divider. */
  #divider() {
    const oninput = () =>
      this.app.adjust(
        ({ compare }) => compare && Object.assign(compare, { at: handle.valueAsNumber }),
      );
    const range = { type: "range", min: 0, max: 1, step: 0.005, "aria-label": "Divider" };
    const handle = html("input", { ...range, class: "divider", oninput });
    return handle;
  }

  /** @param {(...values: number[]) => void} act */
  #asInput(act) {
    return (/** @type {number[]} */ ...values) => {
      this.app.scene.focus = this.panel;
      this.app.emit("input");
      act(...values);
    };
  }

  /** @param {number} planes */
  #step(planes) {
    const { app, panel } = this;
    const stack = new Stack(app, panel === "3d" ? app.atlas.first.native_panel : panel);
    stack.goTo(stack.index + planes);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #under(x, y) {
    const { app, panel } = this;
    if (panel !== "3d") {
      const point = app.lens(panel).pointAt(x, y);
      return { point, structures: structuresAt(app, point) };
    }
    app.engine.point(app.panels.indexOf(panel), x, y);
    return underHit(app, app.engine.hit(true));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #centre(x, y) {
    const { point } = this.#under(x, y);
    if (point) this.app.fly({ position: keptInside(this.app, point) }, 300);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #tap(x, y) {
    const { app, panel } = this;
    /** @type {Tap} */
    const tap = { panel, ...this.#under(x, y), handled: false };
    app.scene.focus = panel;
    app.emit("tap", tap);
    if (tap.handled || app.namesHidden) return;
    const [first] = tap.structures;
    const selected = first ? { layer: first.layer, id: first.id } : null;
    if (JSON.stringify(selected) === JSON.stringify(app.scene.selected)) return;
    app.change((scene) => Object.assign(scene, { selected, spotlight: false }));
  }

  /** @param {{x: number, y: number}} [at] */
  #hover(at) {
    const { app, panel } = this;
    this.#hovered = at;
    if (!at) {
      app.engine.stopPointing();
      app.emit("hover", { panel });
      return this.#showTip([]);
    }
    app.engine.point(app.panels.indexOf(panel), at.x, at.y);
    if (panel !== "3d") this.#point(this.#under(at.x, at.y));
  }

  showHit() {
    if (this.#hovered) this.#point(underHit(this.app, this.app.engine.hit(false)));
  }

  /** @param {Pick<Tap, "point" | "structures">} under */
  #point({ point, structures }) {
    this.#showTip(structures);
    this.app.emit("hover", { panel: this.panel, point });
  }

  /** @param {Named[]} structures */
  #showTip(structures) {
    const tip = this.#tip;
    tip.textContent = this.app.namesHidden ? "" : structures.map(({ name }) => name).join(" · ");
    tip.hidden = !tip.textContent;
    if (!this.#hovered || tip.hidden) return;
    const { x, y } = this.#hovered;
    const left = clamp(x + 14, 0, this.element.clientWidth - tip.offsetWidth - 4);
    tip.style.translate = `${left}px ${y < 50 ? y + 24 : y - 8 - tip.offsetHeight}px`;
  }
}
