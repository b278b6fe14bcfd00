// The Share dialog: a short link with its QR code, or the long link where there is no short one.

import { button, copyFrom, html, openDialog } from "../dom.js";
import { LONGEST_TEXT } from "../scene.js";
import { longLink } from "./links.js";
import { still } from "./screenshot.js";

/** @import {App} from "../app.js" */
/** @typedef {{id: string, url: string}} ShortLink */

const PATIENCE_MS = 1200; // after which the long link is offered, while the short one may still come
const LONG_LINK = "This longer link holds the whole view, and works just the same.";
const LOOPBACK =
  "A phone cannot open this link, because the server listens on this computer only. " +
  "Start it with “atlaspress serve --lan” to reach phones on the same network.";

/** @param {App} app */
export function openShare(app) {
  const { page, root } = app.atlas;
  const link = copyField("Link", "Copy link");
  const embed = copyField("HTML", "Copy HTML");
  const status = html("p", { class: "quiet", role: "status" });
  const code = html("div", { class: "code" });
  const caption = field("Caption (optional)", app.scene.caption, () => {
    app.change((scene) => Object.assign(scene, { caption: caption.input.value.trim() }));
    publish();
  });
  const name = field("Name, for a code that you can repoint later", "", () => publish());
  let attempt = 0;
  /** @type {Set<string>} the named links made here, which a new caption repoints */
  const named = new Set();

  /** @type {(short: ShortLink | undefined, remark: string) => void} */
  const show = (short, remark) => {
    link.input.value = short?.url ?? longLink(app);
    embed.input.value = frameFor(
      short ? `${short.url}?embed` : longLink(app, "?embed"),
      page.title,
    );
    code.replaceChildren(...(short ? qrCode(new URL(`s/${short.id}/`, root)) : []));
    status.textContent = remark;
  };
  const publish = async () => {
    if (!page.api) return show(undefined, "");
    const mine = ++attempt;
    link.input.value = "";
    status.textContent = "Making a short link…";
    const slow = () =>
      mine === attempt && show(undefined, `The link service is slow. ${LONG_LINK}`);
    const timer = setTimeout(slow, PATIENCE_MS);
    const outcome = await shorten(
      app,
      name.input.value.trim().toLowerCase().replace(/\s+/g, "-"),
      named,
    );
    clearTimeout(timer);
    if (mine !== attempt) return;
    if (typeof outcome === "string") show(undefined, `${outcome} ${LONG_LINK}`);
    else show(outcome, page.reaches_phones ? "" : LOOPBACK);
  };

  const embedding = html(
    "details",
    {},
    html("summary", {}, "Embed in another site"),
    embed.element,
  );
  const parts = [
    code,
    link.element,
    status,
    caption.element,
    page.author && name.element,
    embedding,
  ];
  openDialog("Share this view", ...parts);
  publish();
}

/**
 * @param {App} app
 * @param {string} name
 * @param {Set<string>} named
 * @returns {Promise<ShortLink | string>} or why there is none
 */
async function shorten(app, name, named) {
  const { page, root } = app.atlas;
  const [state, { caption }] = [app.getView(), app.scene];
  try {
    const picture = app.engine.loaded ? await still(app) : undefined;
    const again = named.has(name);
    const response = await fetch(new URL(again ? `api/links/${name}` : "api/links", root), {
      method: again ? "PUT" : "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ atlas: page.id, state, caption, picture, name: name || undefined }),
    });
    const answer = await response.json();
    if (response.ok && name) named.add(answer.id);
    return response.ok ? answer : String(answer.error);
  } catch {
    return "The link service is not answering.";
  }
}

/** @param {URL} folder */
function qrCode(folder) {
  const file = (/** @type {string} */ kind) => new URL(`qr.${kind}`, folder);
  const download = (/** @type {string} */ kind) =>
    html("a", { href: file(kind), download: "" }, kind.toUpperCase());
  return [
    html("img", { src: file("png"), alt: "QR code of the link", width: 220, height: 220 }),
    html("p", { class: "quiet" }, "Save the code as ", download("png"), " or ", download("svg")),
  ];
}

/**
 * @param {string} src
 * @param {string} title
 */
function frameFor(src, title) {
  const size = { width: "100%", height: 520, style: "border: 0" };
  return html("iframe", { loading: "lazy", src, title, ...size }).outerHTML;
}

/**
 * @param {string} label
 * @param {string} value
 * @param {() => void} onchange
 */
function field(label, value, onchange) {
  const input = html("input", { value, maxlength: LONGEST_TEXT, onchange });
  return {
    input,
    element: html("label", { class: "field" }, html("span", { class: "quiet" }, label), input),
  };
}

/**
 * @param {string} label
 * @param {string} action
 */
function copyField(label, action) {
  const input = html("input", { readonly: "", "aria-label": label, onfocus: () => input.select() });
  const copy = button(action, () => input.value && copyFrom(copy, input.value), {
    class: "primary",
  });
  return { input, element: html("div", { class: "copy" }, input, copy) };
}
