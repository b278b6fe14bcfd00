// Points of the specimen that a lesson draws over the picture: a pointer, a question, taps.

import { html } from "../viewer/dom.js";

/** @import {Api} from "../viewer/controls/api.js" */
/**
 * @typedef {object} Mark
 * @property {number[]} point
 * @property {"pointer" | "asked" | "tapped" | "right" | "wrong"} kind
 * @property {boolean} [solid] whether it shows in the 3D panel alone
 */

export class Marks {
  #layer = html("div", { class: "lesson-marks", "aria-hidden": "true" });
  /** @type {Map<string, Mark[]>} */
  #groups = new Map();
  /** @type {Map<string, HTMLElement>} kept from one drawing to the next, so that a pointer glides */
  #elements = new Map();
  #api;
  #stop;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
    api.stage.append(this.#layer);
    this.#stop = api.onChange(() => this.#draw());
  }

  /**
   * @param {string} group
   * @param {Mark[]} marks in place of the group's last
   */
  show(group, marks) {
    this.#groups.set(group, marks);
    this.#draw();
  }

  /**
   * @param {string} group
   * @param {Mark["kind"]} kind
   * @param {number[] | null | undefined} point
   * @param {boolean} [solid]
   */
  showOne(group, kind, point, solid) {
    this.show(group, point ? [{ point, kind, solid }] : []);
  }

  remove() {
    this.#stop();
    this.#layer.remove();
  }

  #draw() {
    const before = this.#elements;
    this.#elements = new Map();
    for (const [group, marks] of this.#groups) {
      marks.forEach(({ point, kind, solid }, index) => {
        for (const { panel, x, y } of this.#api.project(point)) {
          if (solid && panel !== "3d") continue;
          const key = `${group} ${index} ${panel}`;
          const element = before.get(key) ?? this.#layer.appendChild(html("i"));
          before.delete(key);
          element.className = kind;
          element.style.translate = `${x}px ${y}px`;
          this.#elements.set(key, element);
        }
      });
    }
    for (const element of before.values()) element.remove();
  }
}
