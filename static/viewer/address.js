// The view in the page's address, in Neuroglancer's form: `#!` and then JSON.

import { notify } from "./notices.js";

/** @import {App} from "./app.js" */

const SETTLE_MS = 300;

/** @param {unknown} view */
export function fragmentFor(view) {
  return `#!${encodeURI(JSON.stringify(view)).replaceAll("#", "%23")}`;
}

/** @returns {unknown} */
export function viewInAddress() {
  if (!location.hash.startsWith("#!")) return undefined;
  try {
    return JSON.parse(decodeURIComponent(location.hash.slice(2)));
  } catch {
    const text = "This link is incomplete, so you see the whole atlas instead.";
    notify("link", text, ["OK", () => notify("link")]);
    return undefined;
  }
}

/**
 * Keeps the address up to date. Steps add to the history; pans and zooms would flood it.
 * @param {App} app
 * @param {unknown} opening the view that an address without one stands for
 * @returns {() => void} writes the address at once
 */
export function keepAddress(app, opening) {
  let timer = 0;
  let written = JSON.stringify(app.getView());
  const write = () => {
    const view = app.getView();
    clearTimeout(timer);
    if (JSON.stringify(view) === written) return;
    written = JSON.stringify(view);
    history.replaceState(null, "", fragmentFor(view));
  };
  const writeSoon = () => {
    clearTimeout(timer);
    timer = setTimeout(write, SETTLE_MS);
  };
  app.on("scene", writeSoon);
  app.on("camera", writeSoon);
  app.on("step", () => {
    write();
    // A frame shares its history with the site around it.
    if (window.top === window) history.pushState(null, "", location.href);
  });
  addEventListener("popstate", () => {
    app.setView(viewInAddress() ?? opening);
    written = JSON.stringify(app.getView());
  });
  for (const leaving of ["beforeunload", "pagehide"]) addEventListener(leaving, write);
  return write;
}
