// Starts the viewer. What the first picture needs is imported here; the controls come after it.

import { Engine } from "../engine/engine.js";
import { parseWithIds } from "../engine/ids.js";
import { keepAddress, viewInAddress } from "./address.js";
import { fetchAhead } from "./ahead.js";
import { App } from "./app.js";
import { awaitPicture } from "./arrival.js";
import { Atlas } from "./atlas.js";
import { addStyles, byId } from "./dom.js";
import { notify, reportTrouble } from "./notices.js";
import { showPanes } from "./panes.js";

const query = new URLSearchParams(location.search);
const embedded = query.has("embed");
const small = matchMedia("(max-width: 760px), (max-height: 500px)");
const atlas = new Atlas(parseWithIds(byId("page-data").textContent ?? ""));
document.body.classList.toggle("embedded", embedded);

/** The view of the short link that led here. A static site's page cannot hold it, and fetches it. */
async function linkedView() {
  let { shared } = atlas.page;
  const link = query.get("link");
  if (link && !shared) {
    const response = await fetch(new URL(`api/links/${encodeURIComponent(link)}`, atlas.root));
    if (!response.ok) throw new Error(`The link ${link} is unknown.`);
    const found = parseWithIds(await response.text());
    byId("still-caption").textContent = found.caption || atlas.page.title;
    if (found.picture) showStill(new URL(found.picture, atlas.root).href);
    shared = found;
  }
  return shared && { title: shared.caption, .../** @type {object} */ (shared.state) };
}

/** @param {string} url */
function showStill(url) {
  const still = byId("still");
  still.querySelector("source")?.remove();
  still.querySelector("img")?.setAttribute("src", url);
}

function startEngine() {
  const { infos, dimensions, api } = atlas.page;
  const copies = atlas.images.flatMap((layer) => layer.display);
  return new Engine({
    voxel: atlas.voxel,
    dimensions,
    infos: new Map(Object.entries(infos).map(([address, info]) => [atlas.url(address), info])),
    planes: new Map(copies.map(({ blocks, planes }) => [atlas.url(blocks), atlas.url(planes)])),
    served: api,
    surfaces: atlas.hasMeshes,
    frugal: small.matches || matchMedia("(pointer: coarse)").matches,
  });
}

/** @param {unknown} error */
function stayStill(error) {
  console.warn("The live view cannot start:", error);
  byId("loading").hidden = true;
  byId("advice").hidden = false;
  document.body.classList.add("still-only");
}

async function start() {
  const opening = await linkedView().catch(() => {
    const text = "This link's view could not be found, so you see the whole atlas instead.";
    notify("link", text, ["OK", () => notify("link")]);
  });
  const view = viewInAddress() ?? opening;
  const ahead = fetchAhead(atlas, view, byId("stage"), small.matches);
  let engine;
  try {
    engine = startEngine();
  } catch (error) {
    return stayStill(error);
  }
  const app = new App(atlas, engine, byId("stage"), () => small.matches);
  app.setView(view);
  reportTrouble(app, keepAddress(app, opening));
  showPanes(app);
  awaitPicture(app);
  await ahead;
  const styled = addStyles(new URL("../controls.css", import.meta.url));
  const [{ showControls }] = await Promise.all([import("./controls/controls.js"), styled]);
  await showControls(app, embedded);
}

start();
