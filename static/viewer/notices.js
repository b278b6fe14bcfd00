// Short messages over the picture, and what is said when something fails.

import { button, byId, html } from "./dom.js";

/** @import {App} from "./app.js" */

const PATIENCE_MS = 3000;
const RELOADED = "atlaspress-reloaded";

/** @type {Map<string, HTMLElement>} */
const shown = new Map();

/**
 * Shows a message in place of the last one of its kind. With no text, it takes that one away.
 * @param {string} kind
 * @param {string} [text]
 * @param {[string, () => unknown]} [action] a button's label and deed
 */
export function notify(kind, text, action) {
  shown.get(kind)?.remove();
  if (!text) return;
  const notice = html("p", { "data-kind": kind }, text, action && button(...action));
  shown.set(kind, notice);
  byId("notices").append(notice);
}

/**
 * @param {App} app
 * @param {() => void} saveView puts the view in the address, where a reload finds it
 */
export function reportTrouble({ engine }, saveView) {
  const reload = () => {
    saveView();
    location.reload();
  };
  engine.onTrouble((trouble) => {
    if (trouble === "recovered") notify("failing");
    if (trouble === "failing") {
      const text = "Part of the picture did not load. Trying again…";
      notify(trouble, text, ["Try now", () => engine.retryDownloads()]);
    }
    if (trouble === "damaged") {
      notify(trouble, "Part of the picture could not be read.", ["Reload", reload]);
    }
    if (trouble === "outdated") {
      notify(trouble, "This atlas has been updated since you opened it.", ["Reload", reload]);
    }
    if (trouble === "lost") {
      saveView();
      notify(trouble, "The graphics were interrupted. Restoring your view…", ["Reload", reload]);
      setTimeout(() => mayReloadUnasked() && reload(), PATIENCE_MS);
    }
  });
  addEventListener("online", () => engine.retryDownloads());
}

/** Once a minute at most, so that a view too large for the device does not reload for ever. */
function mayReloadUnasked() {
  const last = Number(sessionStorage.getItem(RELOADED));
  sessionStorage.setItem(RELOADED, String(Date.now()));
  return Date.now() - last > 60000;
}
