// Choosing the structure that a question is about: from a list, or by a tap.

import { html } from "../viewer/dom.js";
import { EXTRAS } from "../viewer/view.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {StructureRef} from "../viewer/scene.js" */
/** @import {View} from "../viewer/view.js" */

const MARK = "?"; // see server/teaching/questions.py

/**
 * Every structure by name.
 * @param {Api} api
 * @param {StructureRef | null | undefined} chosen
 * @param {(structure: Named) => unknown} choose
 */
export function structureList(api, chosen, choose) {
  const all = api.structures().filter(({ inside }) => inside);
  all.sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
  const options = all.map(({ layer, id, name }, index) => {
    const selected = layer === chosen?.layer && id === chosen.id && "";
    const twinned = [all[index - 1], all[index + 1]].some((other) => other?.name === name);
    return html("option", { selected }, twinned ? `${name} (${layer})` : name);
  });
  const onchange = () => {
    const { layer, id, name } = all[list.selectedIndex - 1];
    choose({ layer, id, name });
  };
  const none = html("option", { disabled: "", selected: "" }, "Choose a structure…");
  const list = html(
    "select",
    { "aria-label": "Structure", "data-key": "structure", onchange },
    none,
    ...options,
  );
  return list;
}

/**
 * A view with a question's mark at a point, or with none.
 * @param {View} view
 * @param {number[]} [point]
 * @returns {View}
 */
export function marked(view, point) {
  const scene = view[EXTRAS] ?? {};
  const others = (scene.pins ?? []).filter((/** @type {View} */ { text }) => text !== MARK);
  const pins = point ? [...others, { point, text: MARK }] : others;
  return { ...view, [EXTRAS]: { ...scene, pins } };
}
