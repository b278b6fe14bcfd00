// The way into tours and classes. This runs on every visit, so all the rest loads on use.

/** @import {Api} from "../viewer/controls/api.js" */

const ROUTES = ["class", "teach", "edit", "tour", "tours"];

/** @param {Api} api */
export default async function start(api) {
  const query = new URLSearchParams(location.search);
  const route = ROUTES.find((key) => query.has(key));
  const { id, root, author } = api.atlas;
  // The viewer writes the view into the address as soon as anything moves.
  const fresh = !route && !query.has("link") && !location.hash;
  if (route && route !== "tours") {
    const { go } = await import("./routes.js");
    await go(api, Object.fromEntries(query));
  }
  const index = await fetch(new URL(`api/tours/${id}/index.json`, root))
    .then((response) => response.json())
    .catch(() => undefined);
  if (index?.tours && (index.tours.length || author)) {
    const { showHome } = await import("./home.js");
    await showHome(api, index, { open: route === "tours", invite: fresh });
  }
}
