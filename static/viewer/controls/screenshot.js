// The view as a picture, with its marks.

import { panelSize } from "../camera.js";
import { html } from "../dom.js";
import { drawMarks } from "../marks.js";

/** @import {App} from "../app.js" */

const STILL_PIXELS = 560;
const STILL_QUALITY = 0.6;

/**
 * All panels, at the screen's resolution.
 * @param {App} app
 */
async function screenshot(app) {
  const overlays = await Promise.all(app.panels.map((panel) => asImage(drawMarks(app, panel))));
  const source = app.engine.canvas;
  app.engine.draw();
  const canvas = html("canvas", { width: source.width, height: source.height });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.drawImage(source, 0, 0);
  overlays.forEach((overlay, index) => {
    context.drawImage(overlay, ...panelBox(app, canvas, index));
  });
  return canvas;
}

/**
 * A small picture of the panel last used, as a data URL, to stand in while a link loads.
 * @param {App} app
 */
export async function still(app) {
  const whole = await screenshot(app);
  const box = panelBox(app, whole, Math.max(0, app.panels.indexOf(app.scene.focus)));
  const factor = Math.min(1, STILL_PIXELS / Math.sqrt(box[2] * box[3]));
  const [width, height] = [box[2], box[3]].map((side) => Math.round(side * factor));
  const canvas = html("canvas", { width, height });
  canvas.getContext("2d")?.drawImage(whole, ...box, 0, 0, width, height);
  return canvas.toDataURL("image/jpeg", STILL_QUALITY);
}

/** @param {App} app */
export async function saveScreenshot(app) {
  const href = (await screenshot(app)).toDataURL("image/png");
  html("a", { href, download: `${app.atlas.page.id}.png` }).click();
}

/**
 * @param {App} app
 * @param {HTMLCanvasElement} canvas
 * @param {number} index
 * @returns {[number, number, number, number]}
 */
function panelBox(app, canvas, index) {
  const { width, height } = panelSize(app.layout, canvas);
  return [(index % 2) * width, Math.floor(index / 2) * height, width, height];
}

/** @param {Element} drawing */
async function asImage(drawing) {
  const text = new XMLSerializer().serializeToString(drawing);
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  return image;
}
