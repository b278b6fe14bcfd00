// The view's caption, and the card of the selected structure.

import { button, byId, html, iconButton } from "../dom.js";
import { volumeText } from "../quantities.js";
import { resolve, showAll } from "../scene.js";
import { computedBadge } from "./fields.js";

/** @import {App} from "../app.js" */
/** @import {Structure} from "../atlas.js" */
/** @import {Hierarchy, Look} from "../hierarchy.js" */

/** @param {App} app */
export function showCards(app) {
  const words = html("p");
  const hide = iconButton("close", "Remove the caption", () => app.change((s) => (s.caption = "")));
  const caption = html("div", { class: "card caption" }, words, hide);
  const holder = html("div", { "aria-live": "polite" });
  byId("cards").append(caption);
  let shown = "";
  app.watch((scene) => {
    // Over the picture, the card would hide the very structure in one of four panels.
    const home = byId(!app.isCompact() && byId("sidebar").offsetWidth ? "sidebar" : "cards");
    if (holder.parentElement !== home) home.append(holder);
    caption.hidden = !scene.caption || app.namesHidden;
    words.textContent = scene.caption;
    const found = app.namesHidden ? undefined : resolve(app.atlas, scene.selected);
    const now = JSON.stringify(found && [scene.selected, scene.labels[found.hierarchy.layer.name]]);
    if (now === shown) return;
    shown = now;
    const focused = [...holder.querySelectorAll("button")].findIndex((b) => b.matches(":focus"));
    holder.replaceChildren(found ? structureCard(app, found.hierarchy, found.structure) : "");
    holder.querySelectorAll("button")[focused]?.focus();
  });
  for (const element of [app.stage, holder]) {
    element.addEventListener("keydown", ({ key }) => key === "Escape" && deselect(app));
  }
}

/** @param {App} app */
function deselect(app) {
  app.change((scene) => Object.assign(scene, { selected: null, spotlight: false }));
}

/**
 * @param {App} app
 * @param {Hierarchy} hierarchy
 * @param {Structure} structure
 */
function structureCard(app, hierarchy, structure) {
  const parent = hierarchy.lineage(structure)[1];
  const facts = [structure.acronym, volumeText(hierarchy.volume(structure))].filter(Boolean);
  const up =
    parent && button(parent.name, () => feature(app, hierarchy, parent), { class: "link" });
  return html(
    "div",
    { class: "card structure" },
    html(
      "div",
      { class: "head" },
      html("span", { class: "swatch", style: `--color: ${structure.color}` }),
      html("h2", {}, structure.name),
      hierarchy.layer.computed && computedBadge(),
      iconButton("close", "Close", () => deselect(app)),
    ),
    html("p", { class: "quiet" }, facts.join(" · "), up && " · part of ", up),
    structure.description &&
      html("p", { class: "description", tabindex: 0 }, structure.description),
    html("div", { class: "row" }, ...structureButtons(app, hierarchy, structure)),
  );
}

/**
 * @param {App} app
 * @param {Hierarchy} hierarchy
 * @param {Structure} structure
 */
export function feature(app, hierarchy, structure) {
  app.beginStep();
  app.feature({ layer: hierarchy.layer.name, id: structure.id });
}

/**
 * @param {App} app
 * @param {Hierarchy} hierarchy
 * @param {Structure} structure
 */
function structureButtons(app, hierarchy, structure) {
  const showing = () => app.scene.labels[hierarchy.layer.name];
  const look = hierarchy.look(showing(), structure);
  const edit = (/** @type {() => unknown} */ act) => () =>
    app.step((scene) => {
      scene.spotlight = false;
      act();
    });
  const give = (/** @type {Look} */ to) => hierarchy.setLook(showing(), structure, to);
  const isolate = () => {
    showAll(app.scene, "hidden");
    give("solid");
  };
  const opened = showing().opened.includes(structure.id);
  const split = () => {
    const family = new Set(hierarchy.family(structure).map(({ id }) => id));
    const others = showing().opened.filter((id) => !family.has(id));
    const lineage = opened ? [] : hierarchy.lineage(structure).map(({ id }) => id);
    showing().opened = [...new Set([...others, ...lineage])];
  };
  return [
    button("Go to", () => feature(app, hierarchy, structure)),
    button("Isolate", edit(isolate)),
    button(
      look === "faded" ? "Unfade" : "Fade",
      edit(() => give(look === "faded" ? "solid" : "faded")),
    ),
    button(
      look === "hidden" ? "Show" : "Hide",
      edit(() => give(look === "hidden" ? "solid" : "hidden")),
    ),
    hierarchy.children(structure).length > 0 && button(opened ? "Merge" : "Parts", edit(split)),
  ];
}
