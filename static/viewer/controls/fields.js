// Controls that are bound to the scene: each shows its value, and changes it.

import { html } from "../dom.js";

/** @import {App} from "../app.js" */
/** @import {Scene} from "../scene.js" */

/**
 * @param {App} app
 * @param {object} field
 * @param {string} field.label
 * @param {string} [field.of] what it belongs to, for screen readers
 * @param {(scene: Scene) => [number, number, number]} field.read the value, its least and its most
 * @param {(scene: Scene, value: number) => unknown} field.write
 * @param {(value: number) => string} field.text
 */
export function slider(app, { label, of, read, write, text }) {
  const oninput = () => app.adjust((scene) => write(scene, input.valueAsNumber));
  const name = of ? `${label} of ${of}` : label;
  const input = html("input", { type: "range", step: "any", "aria-label": name, oninput });
  const output = html("span", { class: "quiet", "aria-hidden": "true" });
  app.watch((scene) => {
    const [value, min, max] = read(scene);
    Object.assign(input, { min, max, value });
    input.setAttribute("aria-valuetext", text(value));
    output.textContent = text(value);
  });
  return html("label", { class: "slider" }, html("span", {}, label), input, output);
}

/**
 * @param {App} app
 * @param {string} label
 * @param {(scene: Scene) => boolean} read
 * @param {(scene: Scene, on: boolean) => unknown} write
 */
export function toggle(app, label, read, write) {
  const onchange = () => app.step((scene) => write(scene, input.checked));
  const input = html("input", { type: "checkbox", onchange });
  app.watch((scene) => {
    input.checked = read(scene);
  });
  return html("label", { class: "toggle" }, input, html("span", {}, label));
}

/**
 * @template {HTMLElement} E
 * @param {App} app
 * @param {(scene: Scene) => unknown} wanted
 * @param {E} element
 */
export function onlyWhen(app, wanted, element) {
  app.watch((scene) => {
    element.hidden = !wanted(scene);
  });
  return element;
}

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(100 * share)}%`;

export function computedBadge() {
  const title = "Made by a model or a calculation, not observed or drawn";
  return html("span", { class: "badge", title }, "computed");
}

/**
 * Brings the 3D panel on screen, for a change that shows only there.
 * @param {App} app
 */
export function needSolid(app) {
  app.scene.focus = "3d";
  if (!app.panels.includes("3d")) app.setLayout("3d");
}
