// The list of structures. Only the rows that are unfolded exist, so thousands cost nothing.

import { button, html, icon } from "../dom.js";
import { feature } from "./cards.js";

/** @import {App} from "../app.js" */
/** @import {Structure} from "../atlas.js" */
/** @import {Hierarchy} from "../hierarchy.js" */
/** @typedef {{hierarchy: Hierarchy, structure: Structure}} Entry */

const ROWS_AT_ONCE = 150;
const MOST_UNFOLDED = 12; // rows at the top level, up to which their children show at first

/** @type {WeakMap<Element, () => void>} */
const refreshers = new WeakMap();

/**
 * Brings the rows within an element up to date with the scene.
 * @param {Element} holder
 */
export function refreshRows(holder) {
  for (const row of holder.querySelectorAll(".entry")) refreshers.get(row)?.();
}

/**
 * @param {App} app
 * @param {Entry[]} entries
 * @param {"top" | "branch" | "found"} kind found entries are not unfolded
 */
export function entryList(app, entries, kind) {
  const list = html("ul", { class: "tree" });
  const unfolded = (kind === "top" && entries.length <= MOST_UNFOLDED) || entries.length === 1;
  const extend = (/** @type {number} */ start) => {
    const end = start + ROWS_AT_ONCE;
    const rows = entries
      .slice(start, end)
      .map((entry) => item(app, entry, kind === "found", unfolded));
    list.append(...rows);
    if (end >= entries.length) return rows;
    const showMore = () => {
      more.remove();
      extend(end)[0].querySelector("input")?.focus();
    };
    const more = html("li", {}, button(`Show more (${entries.length - end} left)`, showMore));
    list.append(more);
    return rows;
  };
  extend(0);
  return list;
}

/**
 * @param {App} app
 * @param {Entry} entry
 * @param {boolean} found
 * @param {boolean} unfolded
 * @returns {HTMLElement}
 */
function item(app, entry, found, unfolded) {
  const { hierarchy, structure } = entry;
  const children = found ? [] : hierarchy.children(structure);
  const element = html("li", {}, row(app, entry, found));
  if (children.length === 0) return element;
  const fold = () => {
    const branch = element.querySelector("ul");
    const parts = children.map((child) => ({ hierarchy, structure: child }));
    if (branch) branch.remove();
    else element.append(entryList(app, parts, "branch"));
    folder.setAttribute("aria-expanded", String(!branch));
  };
  const label = { "aria-label": `Parts of ${structure.name}`, "aria-expanded": "false" };
  const folder = button(icon("next"), fold, { class: "plain folder", ...label });
  element.firstElementChild?.append(folder);
  if (unfolded) fold();
  return element;
}

/**
 * @param {App} app
 * @param {Entry} entry
 * @param {boolean} found
 */
function row(app, { hierarchy, structure }, found) {
  const { name: layer } = hierarchy.layer;
  const onchange = () =>
    app.step((scene) => {
      hierarchy.setLook(scene.labels[layer], structure, box.checked ? "solid" : "hidden");
      scene.spotlight = false;
    });
  const style = `--color: ${structure.color}`;
  const box = html("input", {
    type: "checkbox",
    "aria-label": `Show ${structure.name}`,
    style,
    onchange,
  });
  const parent = found ? hierarchy.lineage(structure)[1] : undefined;
  const name = button(structure.name, () => feature(app, hierarchy, structure), {
    class: "name",
    title: structure.description,
  });
  if (parent) name.append(html("small", { class: "quiet" }, parent.name));
  const element = html("div", { class: "entry" }, html("label", {}, box), name);
  const family = hierarchy.family(structure).filter(({ voxels }) => voxels);
  const refresh = () => {
    const { labels, selected } = app.scene;
    const shown = hierarchy.shown(labels[layer], family).length;
    box.checked = shown > 0;
    box.indeterminate = shown > 0 && shown < family.length;
    element.dataset.look = hierarchy.look(labels[layer], structure);
    name.setAttribute(
      "aria-current",
      String(selected?.layer === layer && selected.id === structure.id),
    );
  };
  refreshers.set(element, refresh);
  refresh();
  return element;
}
