// Under the picture: which panels are shown, the plane of a lone panel, zoom and reset.

import { panelTurn } from "../camera.js";
import { byId, choices, html, iconButton } from "../dom.js";
import { zoom } from "../navigation.js";
import { stepper } from "../panes.js";
import { planeName } from "../stack.js";
import { axesOf } from "../vectors.js";

/** @import {App} from "../app.js" */

const ALL = "4panel-alt";
const ZOOM = 1.5;

/**
 * The three planes, as the buttons call them.
 * @param {App["atlas"]} atlas
 */
export function standardPlanes(atlas) {
  const camera = { sectionTurn: atlas.sectionTurn, solidTurn: atlas.sectionTurn };
  return /** @type {const} */ (["xy", "yz", "xz"]).map((panel) => {
    const normal = axesOf(panelTurn(panel, camera))[2];
    return { panel, normal, name: planeName(atlas, panel, normal) };
  });
}

/** @param {App} app */
export function showToolbar(app) {
  const { atlas } = app;
  /** @type {[string, string][]} */
  const planes = standardPlanes(atlas).map(({ panel, name }) => [panel, name]);
  const layouts = choices("View", [...planes, ["3d", "3D"], [ALL, "All"]], (layout) => {
    app.beginStep();
    app.move({ sectionTurn: atlas.sectionTurn });
    app.setLayout(layout);
  });
  layouts.buttons.at(-1)?.classList.add("wide-only");
  const lone = stepper(app, () => app.panels[0]);
  const zoomBy = (/** @type {number} */ factor) => {
    app.emit("input");
    const flat = app.panels.find((panel) => panel !== "3d");
    if (flat) zoom(app, flat, factor);
    if (app.panels.includes("3d")) zoom(app, "3d", factor);
  };
  const reset = () => {
    app.beginStep();
    app.setView({}, 500);
  };
  const zooms = [
    iconButton("minus", "Zoom out", () => zoomBy(1 / ZOOM)),
    iconButton("plus", "Zoom in", () => zoomBy(ZOOM)),
  ];
  const hint = html("p", { class: "hint quiet" });
  byId("toolbar").append(
    layouts.element,
    html("div", { class: "middle" }, lone.element, hint),
    html("div", { class: "zooms wide-only" }, ...zooms),
    iconButton("reset", "Reset the view", reset),
  );
  const show = () => {
    layouts.show(app.layout === "4panel" ? ALL : app.layout);
    lone.element.hidden = app.panels.length > 1 || app.layout === "3d";
    hint.hidden = !lone.element.hidden;
    hint.textContent = hintFor(app);
    if (!lone.element.hidden) lone.show();
  };
  app.watch(show);
  app.on("camera", show);
}

/** @param {App} app */
function hintFor({ atlas, layout, namesHidden }) {
  const touch = matchMedia("(pointer: coarse)").matches;
  const hints = [
    layout === "3d" ? "Drag to turn" : "Drag to move",
    `${touch ? "pinch" : "scroll"} to zoom`,
  ];
  if (atlas.labels.length && !namesHidden) hints.push(`${touch ? "tap" : "click"} to name`);
  // What does not fit wraps out of sight, a whole hint at a time.
  return hints.map((hint) => hint.replaceAll(" ", "\u00a0")).join(" ·\u00a0");
}
