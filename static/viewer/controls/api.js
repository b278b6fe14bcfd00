// The interface for extensions and scripts, also at `window.atlaspress`. Views and points are those
// of a shared link (see atlas/views.py); screen positions are CSS pixels within `stage`.

import { panelSize } from "../camera.js";
import { byId, html } from "../dom.js";
import { locate } from "../marks.js";
import { structuresAt } from "../naming.js";
import { notify } from "../notices.js";
import { readPoint, writePoint } from "../view.js";

/** @import {App} from "../app.js" */
/** @import {Named, Tap} from "../naming.js" */
/** @import {StructureRef} from "../scene.js" */
/** @import {Sidebar} from "./sidebar.js" */
/** @typedef {ReturnType<typeof createApi>} Api */

const LIT_TINT = 0.65;

/**
 * @param {App} app
 * @param {Sidebar} sidebar
 */
export function createApi(app, sidebar) {
  const { atlas, engine } = app;
  const { id, api: served, author } = atlas.page;
  const toNm = (/** @type {number[]} */ point) => readPoint(point, atlas.voxel) ?? [0, 0, 0];
  return {
    atlas: { id, root: atlas.root, served, author, voxelNm: atlas.voxel },
    stage: app.stage,

    /** Every structure in the atlas. `inside` is a point well within it. */
    structures: () =>
      atlas.labels.flatMap((hierarchy) =>
        [...hierarchy.byId.values()].map((structure) => {
          const { id, name, color, parent, description } = structure;
          const place = hierarchy.place(structure);
          const inside = place && writePoint(atlas, place.inside);
          return { layer: hierarchy.layer.name, id, name, color, parent, description, inside };
        }),
      ),

    getView: () => app.getView(),

    /**
     * Shows a view. The promise is kept when the camera is there, or the visitor has taken over.
     * @param {unknown} view
     * @param {number} [ms] how long the camera takes
     */
    setView: (view, ms = 0) => app.setView(view, ms),

    /**
     * Names a structure, colours it strongly and fades the others. The camera stays.
     * @param {StructureRef} structure
     */
    highlight({ layer, id }) {
      app.highlight({ layer, id }, LIT_TINT);
    },

    /**
     * Hears of every change of the view, whoever makes it, up to once a frame.
     * @param {() => void} listener
     * @returns {() => void} stops listening, as with each `on…`
     */
    onChange(listener) {
      const stops = [app.on("scene", listener), app.on("camera", listener)];
      return () => {
        for (const stop of stops) stop();
      };
    },

    /**
     * Hears when the visitor, and not a script, changes the view.
     * @param {() => void} listener
     */
    onInput: (listener) => app.on("input", listener),

    /**
     * Hears where the mouse is. There is no point when it leaves the specimen or the panel.
     * @param {(hover: {panel: string, point?: number[]}) => void} listener
     */
    onHover: (listener) =>
      app.on("hover", ({ panel, point }) =>
        listener({ panel, point: point && writePoint(atlas, point) }),
      ),

    /**
     * Hears of taps and clicks. A listener that returns true keeps the viewer from selecting.
     * @param {(tap: {panel: string, point?: number[], structures: Named[]}) => unknown} listener
     */
    onTap: (listener) =>
      app.on("tap", (/** @type {Tap} */ tap) => {
        const { panel, point, structures } = tap;
        if (tap.handled || app.tool) return;
        tap.handled =
          listener({ panel, point: point && writePoint(atlas, point), structures }) === true;
      }),

    /**
     * The structures at a point on a section that is on screen.
     * @param {number[]} point
     */
    structuresAt: (point) => structuresAt(app, toNm(point)),

    /**
     * Where a point shows: once for each panel that has it in view.
     * @param {number[]} point
     */
    project(point) {
      const { width, height } = panelSize(app.layout, app.size);
      return app.panels.flatMap((panel, index) => {
        const at = locate(app, app.lens(panel), toNm(point));
        if (!at?.present || at.x < 0 || at.y < 0 || at.x > width || at.y > height) return [];
        return [{ panel, x: at.x + (index % 2) * width, y: at.y + Math.floor(index / 2) * height }];
      });
    },

    /** Kept once everything in view has loaded and is drawn. */
    async whenSharp() {
      while (!engine.ready) await new Promise((resume) => setTimeout(resume, 30));
      engine.draw();
    },

    /**
     * Hides every structure's name, each pin's text and the caption, as a quiz needs.
     * @param {boolean} hidden
     */
    hideNames: (hidden) => app.change(() => Object.assign(app, { namesHidden: hidden })),

    /**
     * Adds a tab to the sidebar, and gives `open` and `close` for it.
     * @param {string} label
     * @param {string} icon an outline, as SVG path data on a 24×24 grid
     * @param {() => HTMLElement} build called when the tab is first opened
     */
    addPanel: (label, icon, build) => sidebar.add(label, icon, build),

    /** Adds an empty card over the foot of the picture. Fill, hide or remove it as you like. */
    addCard: () => byId("cards").appendChild(html("div", { class: "card" })),

    notify,
  };
}
