// Everything around the picture: the top bar, the toolbar, the sidebar and the cards.

import { button, byId, html, icon } from "../dom.js";
import { createApi } from "./api.js";
import { showCards } from "./cards.js";
import { cutPanel } from "./cut.js";
import { imagesPanel } from "./images.js";
import { longLink } from "./links.js";
import { openMenu } from "./menu.js";
import { notesPanel } from "./notes.js";
import { openShare } from "./share.js";
import { Sidebar } from "./sidebar.js";
import { structuresPanel } from "./structures.js";
import { showToolbar } from "./toolbar.js";

/** @import {App} from "../app.js" */

/**
 * @param {App} app
 * @param {boolean} embedded
 */
export async function showControls(app, embedded) {
  const { atlas } = app;
  const sidebar = new Sidebar(app);
  if (atlas.labels.some(({ byId }) => byId.size)) {
    sidebar.add("Structures", "structures", () => structuresPanel(app));
  }
  if (atlas.images.length) sidebar.add("Images", "images", () => imagesPanel(app));
  sidebar.add("Cut", "cut", () => cutPanel(app));
  sidebar.add("Notes", "pin", () => notesPanel(app));
  showToolbar(app);
  showCards(app);
  byId("actions").append(...(embedded ? [wayOut(app)] : actions(app)));

  const api = createApi(app, sidebar);
  Object.assign(window, { atlaspress: api });
  for (const address of atlas.page.extensions) {
    (await import(new URL(address, location.href).href)).default(api);
  }
}

/** @param {App} app */
function actions(app) {
  const share = button(icon("share"), () => openShare(app), { class: "primary" });
  share.append("Share");
  const about = new URL(`a/${app.atlas.page.id}/`, app.atlas.root);
  const more = { class: "plain", "aria-label": "More", title: "More", "aria-haspopup": "dialog" };
  return [
    html("a", { class: "button wide-only", href: about }, "About"),
    share,
    button(icon("more"), () => openMenu(app, about), more),
  ];
}

/**
 * From a frame within another site to the whole viewer, at the same view.
 * @param {App} app
 */
function wayOut(app) {
  const aim = () => link.setAttribute("href", longLink(app));
  const link = html(
    "a",
    { class: "button", target: "_blank", onpointerdown: aim, onclick: aim },
    "Open",
  );
  aim();
  return link;
}
