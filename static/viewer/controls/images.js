// The Images panel: each channel's colour and contrast, comparisons, and projections.

import { html } from "../dom.js";
import { shownImages } from "../scene.js";
import { computedBadge, needSolid, onlyWhen, percent, slider, toggle } from "./fields.js";

/** @import {App} from "../app.js" */
/** @import {Layer} from "../atlas.js" */
/** @import {Scene} from "../scene.js" */

/** @param {App} app */
export function imagesPanel(app) {
  const { images } = app.atlas;
  const planes = toggle(
    app,
    "Show the sections in 3D",
    (scene) => scene.planes,
    (scene, on) => {
      scene.planes = on;
      if (on) needSolid(app);
    },
  );
  const exact = toggle(
    app,
    "Exact data",
    (s) => s.exact,
    (s, on) => Object.assign(s, { exact: on }),
  );
  const note = "Slower to load, but not compressed, evened out or filled in.";
  const copies = images.some(({ display }) => display.length);
  return html(
    "div",
    {},
    ...images.map((layer) => imageControls(app, layer)),
    planes,
    copies && exact,
    copies && html("p", { class: "quiet under" }, note),
  );
}

/**
 * @param {App} app
 * @param {Layer} layer
 */
function imageControls(app, layer) {
  const { name, rgb, channels } = layer;
  const look = (/** @type {Scene} */ scene) => scene.images[name];
  const shown = (/** @type {Scene} */ scene) => shownImages(app.atlas, scene).includes(layer);
  const visible = toggle(app, name, shown, (scene, on) => {
    // An opaque image would cover the others, or be washed out by them.
    for (const other of on ? app.atlas.images : []) {
      if ([layer, other].some((l) => l.rgb || l.brightfield))
        scene.images[other.name].visible = false;
    }
    look(scene).visible = on;
    scene.compare = null;
  });
  const several = channels.length > 1 && !rgb;
  const opacity = slider(app, {
    label: "Opacity",
    of: name,
    read: (scene) => [look(scene).opacity, 0, 1],
    write: (scene, value) => Object.assign(look(scene), { opacity: value }),
    text: percent,
  });
  const projection = toggle(
    app,
    "Maximum projection in 3D",
    (scene) => look(scene).projection && !scene.cut && !scene.compare,
    (scene, on) => {
      look(scene).projection = on;
      if (!on) return;
      Object.assign(scene, { cut: null, compare: null, planes: false });
      needSolid(app);
    },
  );
  const perChannel = several
    ? channels.flatMap((_, index) => channelControls(app, layer, index))
    : contrast(app, layer, rgb ? [0, 1, 2] : [0], name);
  const tintable = !several && !rgb && !layer.brightfield;
  return html(
    "div",
    { class: "image", role: "group", "aria-label": name },
    html(
      "div",
      { class: "head" },
      visible,
      layer.computed && computedBadge(),
      tintable && color(app, layer, 0),
    ),
    layer.description && html("p", { class: "quiet under" }, layer.description),
    onlyWhen(app, shown, html("div", {}, ...perChannel, opacity, projection)),
    app.atlas.images.length > 1 && comparison(app, layer),
  );
}

/**
 * @param {App} app
 * @param {Layer} layer
 */
function comparison(app, { name, made_from, computed, rgb, brightfield }) {
  const inputs = made_from.filter((input) => input in app.scene.images);
  if (!computed && !rgb && !brightfield) return undefined;
  return toggle(
    app,
    `Compare with ${inputs.join(", ") || "the other images"}`,
    (scene) => scene.compare?.layer === name,
    (scene, on) => {
      scene.compare = on ? { layer: name, at: 0.5 } : null;
      if (on && app.layout === "3d") app.setLayout(app.atlas.first.native_panel);
    },
  );
}

/**
 * @param {App} app
 * @param {Layer} layer
 * @param {number} index
 */
function channelControls(app, layer, index) {
  const { name } = layer.channels[index];
  const look = (/** @type {Scene} */ scene) => scene.images[layer.name].channels[index];
  const visible = toggle(
    app,
    name,
    (s) => look(s).visible,
    (s, on) => Object.assign(look(s), { visible: on }),
  );
  return [
    html("div", { class: "head" }, visible, color(app, layer, index)),
    onlyWhen(app, (s) => look(s).visible, html("div", {}, ...contrast(app, layer, [index], name))),
  ];
}

/**
 * @param {App} app
 * @param {Layer} layer
 * @param {number} index
 */
function color(app, layer, index) {
  const look = (/** @type {Scene} */ scene) => scene.images[layer.name].channels[index];
  const oninput = () => app.adjust((scene) => Object.assign(look(scene), { color: input.value }));
  const of = layer.channels.length > 1 ? layer.channels[index].name : layer.name;
  const input = html("input", { type: "color", "aria-label": `Colour of ${of}`, oninput });
  app.watch((scene) => {
    input.value = look(scene).color;
  });
  return input;
}

/**
 * The values that are shown as black and as full brightness.
 * @param {App} app
 * @param {Layer} layer
 * @param {number[]} indices the channels that move together
 * @param {string} of
 */
function contrast(app, layer, indices, of) {
  const { limits, window } = layer.channels[indices[0]];
  const [least, most] = [Math.min(limits[0], window[0]), Math.max(limits[1], window[1])];
  const gap = (most - least) / 100;
  const looks = (/** @type {Scene} */ scene) =>
    indices.map((i) => scene.images[layer.name].channels[i]);
  return ["Darkest", "Brightest"].map((label, end) =>
    slider(app, {
      label,
      of,
      read: (scene) => [looks(scene)[0].window[end], least, most],
      write: (scene, value) => {
        const shift = value - looks(scene)[0].window[end];
        for (const look of looks(scene)) {
          const [low, high] = look.window;
          const moved = end ? Math.max(high + shift, low + gap) : Math.min(low + shift, high - gap);
          look.window = look.window.with(end, Number(moved.toPrecision(6)));
        }
      },
      text: (value) =>
        String(most - least > 100 ? Math.round(value) : Number(value.toPrecision(3))),
    }),
  );
}
