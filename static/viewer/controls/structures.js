// The Structures panel: search, the tree, and what applies to all structures.

import { button, html } from "../dom.js";
import { showAll } from "../scene.js";
import { drawnMeshes } from "../specs.js";
import { computedBadge, needSolid, onlyWhen, percent, slider, toggle } from "./fields.js";
import { entryList, refreshRows } from "./tree.js";

/** @import {App} from "../app.js" */
/** @import {Hierarchy} from "../hierarchy.js" */

/** @type {(text: string) => string} */
const plain = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase();

/** @param {App} app */
export function structuresPanel(app) {
  const whole = html("div", {}, ...groups(app));
  const buttons = wholeButtons(app);
  const results = html("div");
  const count = html("p", { class: "quiet", role: "status" });
  const find = searcher(app.atlas.labels);
  const oninput = () => {
    const found = find(search.value);
    whole.hidden = buttons.hidden = Boolean(found);
    results.replaceChildren(found ? entryList(app, found, "found") : "");
    count.textContent = found ? `${found.length || "Nothing"} found` : "";
  };
  const onkeydown = (/** @type {KeyboardEvent} */ { key }) =>
    key === "Enter" && results.querySelector("button")?.click();
  const label = "Search structures";
  const search = html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput,
    onkeydown,
  });
  const named = html("div", {}, search, buttons, count, results, whole, leftOutNote(app));
  app.on("scene", () => refreshRows(named));
  const hidden = html("p", { class: "quiet" }, "Names are hidden for now.");
  return html(
    "div",
    {},
    onlyWhen(app, () => !app.namesHidden, named),
    onlyWhen(app, () => app.namesHidden, hidden),
    options(app),
  );
}

/**
 * A search of names, acronyms and descriptions, in which every word must occur. Best come first.
 * @param {Hierarchy[]} hierarchies
 */
function searcher(hierarchies) {
  const entries = hierarchies.flatMap((hierarchy) =>
    [...hierarchy.byId.values()].map((structure) => {
      const [name, acronym] = [plain(structure.name), plain(structure.acronym ?? "")];
      const text = `${name} ${acronym} ${plain(structure.description ?? "")}`;
      return { hierarchy, structure, name, acronym, text };
    }),
  );
  return (/** @type {string} */ typed) => {
    const query = plain(typed).trim();
    const words = query.split(/\s+/);
    const rank = (/** @type {(typeof entries)[0]} */ { name, acronym }) =>
      [
        name === query || acronym === query,
        name.startsWith(query),
        name.includes(query),
        true,
      ].indexOf(true);
    const found = entries.filter(({ text }) => words.every((word) => text.includes(word)));
    return query ? found.sort((a, b) => rank(a) - rank(b)) : undefined;
  };
}

/**
 * One list for each layer, or for each model whose structures are layers of their own.
 * @param {App} app
 */
function groups(app) {
  const layers = app.atlas.labels.filter(({ byId }) => byId.size);
  const groupOf = (/** @type {Hierarchy} */ { layer, mask }) =>
    layer.name.includes("/") ? layer.name.split("/")[0] : mask && !layer.computed ? "" : layer.name;
  const names = [...new Set(layers.map(groupOf))].sort((a, b) => Number(!b) - Number(!a));
  return names.flatMap((name) => {
    const members = layers.filter((hierarchy) => groupOf(hierarchy) === name);
    const entries = members.flatMap((hierarchy) =>
      hierarchy.children().map((structure) => ({ hierarchy, structure })),
    );
    const { computed } = members[0].layer;
    const titled = name && (names.length > 1 || computed);
    const heading = titled ? html("h2", {}, name, " ", computed && computedBadge()) : undefined;
    return [heading, ...lists(app, entries)];
  });
}

/**
 * Ids that a table leaves out are mostly stray voxels, and are folded away.
 * @param {App} app
 * @param {import("./tree.js").Entry[]} entries
 */
function lists(app, entries) {
  const named = entries.filter(({ structure }) => !structure.unnamed);
  const strays = entries.filter(({ structure }) => structure.unnamed);
  if (!named.length || !strays.length) return [entryList(app, entries, "top")];
  const summary = html("summary", { class: "quiet" }, `${strays.length} without a name`);
  const folded = html("details", { class: "strays" }, summary, entryList(app, strays, "top"));
  return [entryList(app, named, "top"), folded];
}

/** @param {App} app */
function wholeButtons(app) {
  const looks = /** @type {const} */ ([
    ["Show all", "solid"],
    ["Fade all", "faded"],
    ["Hide all", "hidden"],
  ]);
  const buttons = looks.map(([label, look]) =>
    button(label, () => app.step((s) => showAll(s, look))),
  );
  return html("div", { class: "row" }, ...buttons);
}

/** @param {App} app */
function leftOutNote(app) {
  const { atlas } = app;
  const text =
    "There are too many structures for 3D, so the smallest appear only when you choose them.";
  const crowded = () => atlas.labels.some((h) => drawnMeshes(atlas, app.scene, h).leftOut > 0);
  return onlyWhen(app, crowded, html("p", { class: "quiet" }, text));
}

/** @param {App} app */
function options(app) {
  const traced = app.atlas.labels
    .filter(({ layer }) => layer.skeletons)
    .map(({ layer }) => layer.name);
  const lines = traced.map((name) =>
    toggle(
      app,
      `Centre lines of ${name.split("/").at(-1)}`,
      (scene) => scene.labels[name].lines,
      (scene, on) => {
        scene.labels[name].lines = on;
        if (on) needSolid(app);
      },
    ),
  );
  const tint = slider(app, {
    label: "Colour on sections",
    read: (scene) => [scene.tint, 0, 1],
    write: (scene, value) => Object.assign(scene, { tint: value }),
    text: percent,
  });
  return html("div", { class: "foot" }, ...lines, tint);
}
