// The change from the still picture to the live one, and the sign that data is on its way.

import { byId } from "./dom.js";

/** @import {App} from "./app.js" */

const LONGEST_STILL_MS = 8000;
const RECHECK_MS = 1000;

/** @param {App} app */
export function awaitPicture(app) {
  let timer = 0;
  const arrive = () => {
    if (app.arrived) return;
    app.arrived = true;
    byId("still").remove();
    app.engine.density.sharpen();
    app.change();
  };
  const check = () => {
    clearTimeout(timer);
    const { loaded } = app.engine;
    app.stage.setAttribute("aria-busy", String(!loaded));
    if (loaded && performance.getEntriesByName("live").length === 0) performance.mark("live");
    if (!loaded) timer = setTimeout(() => app.engine.redraw(), RECHECK_MS);
    else queueMicrotask(arrive);
  };
  app.engine.on("drawn", check);
  app.on("input", arrive);
  app.on("tap", arrive);
  setTimeout(arrive, LONGEST_STILL_MS);
}
