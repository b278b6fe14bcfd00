// Sets the page up, frame by frame, for `atlaspress render` (see server/teaching/render.py).

import { html } from "../viewer/dom.js";
import { verdictBox, words } from "./asking.js";
import { fill, loadStyles } from "./lesson.js";
import { Marks } from "./marks.js";
import { laidOut, partWay, swung } from "./travel.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {View} from "../viewer/view.js" */
/** @import {Step} from "./remote.js" */

/**
 * @param {Api} api
 * @param {boolean} captions
 */
export async function prepare(api, captions) {
  const caption = html("div", { class: "subtitle", hidden: !captions && "" });
  const marks = new Marks(api);
  /** @type {View} */
  let from;
  /** @type {View} */
  let to;
  await loadStyles();
  document.body.classList.add("filming");
  api.stage.append(caption);
  await laidOut();

  const aim = async (/** @type {() => unknown} */ go) => {
    const before = api.getView();
    await go();
    to = api.getView();
    // Zooms are fitted to a layout, and mean something else in the next.
    from =
      before.layout === to.layout
        ? before
        : { ...to, position: before.position, projectionOrientation: before.projectionOrientation };
  };
  return {
    /** @param {Step} step */
    async headFor(step) {
      api.hideNames(Boolean(step.question));
      marks.showOne("question", "asked", step.question?.mark);
      const choices = step.question?.choices?.join(" · ");
      fill(caption, ...words(step), choices && html("p", {}, choices));
      await aim(() => api.setView(step.view));
    },
    /** @param {Step} step */
    async reveal({ question }) {
      if (!question?.solution) return;
      const { solution } = question;
      api.hideNames(false);
      fill(caption, verdictBox(question, solution));
      await aim(() => api.highlight(solution.structure));
    },
    swing: () => aim(() => api.setView(swung(api.getView()))),
    /** @param {number} share of the way to where the last of the above leads */
    async frame(share) {
      await api.setView(partWay(from, to, share));
      await laidOut();
      await api.whenSharp();
    },
    /** How much there is to read. */
    letters: () => (captions ? caption.textContent.length : 0),
  };
}
