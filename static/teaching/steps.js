// The bar that turns a tour's steps.

import { button, html } from "../viewer/dom.js";

/** @import {Tour} from "./remote.js" */

/**
 * @param {Tour} tour
 * @param {number} index
 * @param {(index: number) => unknown} show
 * @param {[string, () => unknown] | undefined} onward the label and deed of the main button
 */
export function stepBar({ steps }, index, show, onward) {
  const options = steps.map(({ title, question }, i) => {
    const text = `${i + 1}. ${title || (question ? "Question" : "View")}`;
    return html("option", { selected: i === index && "" }, text);
  });
  const onchange = () => show(list.selectedIndex);
  const list = html("select", { "aria-label": "Step", "data-key": "step", onchange }, ...options);
  const reached = Math.min(index + 1, steps.length);
  const place = html("span", { "aria-hidden": "true" }, `${reached} of ${steps.length}`);
  const [label, deed] = onward ?? ["Next", () => {}];
  const look = label === "Skip" ? "" : "primary";
  return [
    html("progress", { value: reached, max: steps.length, "aria-label": "Progress" }),
    button("Back", () => show(index - 1), { "data-key": "back", disabled: index <= 0 && "" }),
    html("div", { class: "place" }, place, list),
    button(label, deed, { class: look, "data-key": "next", disabled: !onward && "" }),
  ];
}
