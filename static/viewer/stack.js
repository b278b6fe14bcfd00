// The planes that a flat panel steps through, and what each is called.

import { shownImages } from "./scene.js";
import { add, clamp, dot, scale, span, subtract } from "./vectors.js";

/** @import {App} from "./app.js" */
/** @import {PanelName} from "./camera.js" */

const UNORIENTED = { xy: "Section", yz: "Side", xz: "Top" };

/**
 * @param {App["atlas"]} atlas
 * @param {PanelName} panel
 * @param {number[]} normal
 */
export function planeName(atlas, panel, normal) {
  if (panel === "3d") return "3D";
  return atlas.page.oriented ? (atlas.anatomy(normal)?.plane ?? "Oblique") : UNORIENTED[panel];
}

export class Stack {
  /**
   * @param {App} app
   * @param {PanelName} panel
   */
  constructor(app, panel) {
    const { atlas } = app;
    const { axes, camera } = app.lens(panel);
    const native = Math.abs(dot(axes[2], atlas.stacking)) > 0.9999;
    this.app = app;
    this.name = planeName(atlas, panel, axes[2]);
    this.sections = native && atlas.reference.on_sections ? atlas.page.sections : null;
    this.direction = native ? atlas.stacking : scale(axes[2], Math.sign(dot(axes[2], [4, 2, 1])));
    this.step = atlas.stepAlong(this.direction);
    const [low, high] = span(atlas.first.bounds, this.direction, atlas.origin);
    this.first = Math.round(low / this.step);
    this.last = Math.max(this.first, Math.round(high / this.step) - 1);
    this.offset = dot(subtract(camera.position, atlas.origin), this.direction);
    this.index = Math.floor(this.offset / this.step + 1e-4);
  }

  /** @param {number} index */
  goTo(index) {
    const offset = (clamp(index, this.first, this.last) + 0.5) * this.step;
    const { position } = this.app.engine.camera;
    this.app.move({ position: add(position, this.direction, offset - this.offset) });
  }

  /** Such as "Coronal · section 212 (filled in)". */
  get title() {
    const { app, sections, index, name } = this;
    const number = sections ? sections.first + sections.step * index : 0;
    if (!sections || number < sections.first || number > sections.last) {
      const place = clamp(index, this.first, this.last) - this.first + 1;
      return `${name} · plane ${place} of ${this.last - this.first + 1}`;
    }
    const lacking = shownImages(app.atlas, app.scene).map((layer) => layer.missing_sections);
    const absent = [sections.absent, ...lacking].some((numbers) => numbers.includes(number));
    const bare = app.scene.exact || app.atlas.images.some(({ display }) => display.length === 0);
    const remark = absent ? (bare ? " (missing)" : " (filled in)") : "";
    return `${name === UNORIENTED.xy ? "Section" : `${name} · section`} ${number}${remark}`;
  }
}
