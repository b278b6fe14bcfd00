// The "More" dialog: what is needed now and then, and how to get around.

import { button, html, openDialog } from "../dom.js";
import { expertLink } from "./links.js";
import { saveScreenshot } from "./screenshot.js";

/** @import {App} from "../app.js" */

const TOUCH = [
  ["One finger", "Moves a section, and turns the 3D view"],
  ["Two fingers", "Zoom and move"],
  ["Tap", "Names a structure"],
  ["Slider", "Steps through the sections"],
];
const MOUSE = [
  ["Drag, or arrow keys", "Moves a section, and turns the 3D view"],
  ["Shift and drag", "Moves the 3D view"],
  ["Scroll, or + and −", "Zooms"],
  ["Shift and scroll, or Page Up and Down", "Steps through the sections"],
  ["Click, or Enter", "Names a structure"],
  ["Double-click", "Brings all panels to that spot"],
];

/**
 * @param {App} app
 * @param {URL} about
 */
export function openMenu(app, about) {
  const save = () => {
    dialog.close();
    saveScreenshot(app);
  };
  const help = matchMedia("(pointer: coarse)").matches ? TOUCH : MOUSE;
  const dialog = openDialog(
    "More",
    html(
      "div",
      { class: "menu" },
      html("a", { class: "button", href: about }, "About, citation and downloads"),
      button("Save a screenshot", save),
      html(
        "a",
        { class: "button", href: expertLink(app), target: "_blank" },
        "Open in Neuroglancer",
      ),
    ),
    html("h3", {}, "Getting around"),
    html("dl", {}, ...help.flatMap(([how, what]) => [html("dt", {}, how), html("dd", {}, what)])),
  );
}
