// The Notes panel: pins with text, and rulers.

import { button, html, icon, iconButton } from "../dom.js";
import { notify } from "../notices.js";
import { lengthText } from "../quantities.js";
import { LONGEST_TEXT } from "../scene.js";
import { clamp, length, subtract, transform } from "../vectors.js";
import { onlyWhen } from "./fields.js";

/** @import {App} from "../app.js" */
/** @import {Tap} from "../naming.js" */

/** @param {App} app */
export function notesPanel(app) {
  const list = html("ul", { class: "notes" });
  const tools = [toolButton(app, "pin", "Add a pin"), toolButton(app, "ruler", "Measure")];
  const count = html("p", { class: "quiet" });
  /** @type {object[]} */
  let listed = [];
  app.watch(({ pins, rulers }) => {
    notify("tool", prompt(app), ["Cancel", () => choose(app, null)]);
    const marks = [...pins, ...rulers];
    list.hidden = app.namesHidden;
    count.textContent = pins.length
      ? `${pins.length} ${pins.length === 1 ? "pin" : "pins"}`
      : "Pins and rulers are part of the view that you share.";
    if (marks.length === listed.length && marks.every((mark, i) => mark === listed[i])) return;
    listed = marks;
    list.replaceChildren(...pinRows(app), ...rulerRows(app));
  });
  app.on("tap", (/** @type {Tap} */ tap) => {
    const pinning = app.tool === "pin";
    if (!place(app, tap) || !pinning) return;
    // The tap's own click would take the focus back.
    setTimeout(() => [...list.querySelectorAll("input")].at(-1)?.select(), 50);
  });
  addEventListener("keydown", ({ key }) => key === "Escape" && app.tool && choose(app, null));
  const save = onlyWhen(
    app,
    ({ pins }) => pins.length,
    button("Save the pins", () => savePins(app)),
  );
  return html("div", {}, html("div", { class: "row" }, ...tools), count, list, save, centre(app));
}

/**
 * The view as a file, whose pins a recipe can count.
 * @param {App} app
 */
function savePins(app) {
  const href = `data:application/json,${encodeURIComponent(JSON.stringify(app.getView()))}`;
  html("a", { href, download: `${app.atlas.page.id}-pins.json` }).click();
}

/**
 * Where the panels meet, in world space.
 * @param {App} app
 */
function centre(app) {
  const { page, voxel } = app.atlas;
  const digits = clamp(Math.ceil(-Math.log10(Math.min(...voxel) / 1e6)), 1, 9);
  const element = html("p", { class: "quiet" });
  const show = () => {
    const world = transform(page.to_world, app.engine.camera.position);
    element.textContent = `Centre: ${world.map((nm) => (nm / 1e6).toFixed(digits)).join(", ")} mm`;
  };
  show();
  app.on("camera", show);
  return element;
}

/** @param {App} app */
function prompt({ tool, rulerStart }) {
  const verb = matchMedia("(pointer: coarse)").matches ? "Tap" : "Click";
  if (tool === "ruler") return `${verb} where the ruler ${rulerStart ? "ends" : "starts"}.`;
  return tool ? `${verb} where the pin goes.` : undefined;
}

/**
 * @param {App} app
 * @param {App["tool"]} tool
 */
function choose(app, tool) {
  app.change(() => Object.assign(app, { tool, rulerStart: null }));
}

/**
 * @param {App} app
 * @param {"pin" | "ruler"} tool
 * @param {string} label
 */
function toolButton(app, tool, label) {
  const element = button(icon(tool), () => choose(app, app.tool === tool ? null : tool));
  element.append(label);
  app.watch(() => element.setAttribute("aria-pressed", String(app.tool === tool)));
  return element;
}

/**
 * Uses a tap for the chosen tool.
 * @param {App} app
 * @param {Tap} tap
 */
function place(app, tap) {
  const { tool, rulerStart } = app;
  const { point, structures } = tap;
  if (!tool) return false;
  tap.handled = true;
  if (!point) return false;
  if (tool === "ruler" && !rulerStart) {
    app.change(() => Object.assign(app, { rulerStart: point }));
    return true;
  }
  app.step(({ pins, rulers }) => {
    if (rulerStart) rulers.push({ start: rulerStart, end: point });
    else pins.push({ point, text: app.namesHidden ? "" : (structures[0]?.name ?? "") });
    Object.assign(app, { tool: null, rulerStart: null });
  });
  return true;
}

/**
 * @param {App} app
 * @param {string} name
 * @param {HTMLElement} content
 * @param {number[]} position
 * @param {(scene: App["scene"]) => unknown} remove
 */
function markRow(app, name, content, position, remove) {
  const goTo = () => {
    app.emit("input");
    app.fly({ position });
  };
  const buttons = [
    iconButton("target", `Go to ${name}`, goTo),
    iconButton("close", `Remove ${name}`, () => app.step(remove)),
  ];
  return html("li", {}, content, ...buttons);
}

/** @param {App} app */
function pinRows(app) {
  return app.scene.pins.map((pin, index) => {
    const name = `pin ${index + 1}`;
    const oninput = () => app.adjust(() => Object.assign(pin, { text: field.value }));
    const onkeydown = (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && field.blur();
    const attributes = { value: pin.text, maxlength: LONGEST_TEXT, placeholder: "What is here?" };
    const field = html("input", {
      ...attributes,
      "aria-label": `Text of ${name}`,
      oninput,
      onkeydown,
    });
    return markRow(app, name, field, pin.point, ({ pins }) => pins.splice(index, 1));
  });
}

/** @param {App} app */
function rulerRows(app) {
  return app.scene.rulers.map(({ start, end }, index) => {
    const words = html("span", {}, icon("ruler"), lengthText(length(subtract(end, start))));
    return markRow(app, `ruler ${index + 1}`, words, start, ({ rulers }) =>
      rulers.splice(index, 1),
    );
  });
}
