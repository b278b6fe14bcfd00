// Questions on screen: the prompt, the names to choose from, a tap, the verdict and the tally.

import { panelTurn } from "../viewer/camera.js";
import { button, html } from "../viewer/dom.js";
import { axesOf } from "../viewer/vectors.js";
import { prose } from "./lesson.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {PanelName} from "../viewer/camera.js" */
/** @import {Answer, Card, Question, Solution, Tally} from "./remote.js" */

// CSS pixels by which a tap may miss.
const FINGER = 8;
const MOUSE = 4;

/** @param {Question} question */
export function promptText({ kind, name, mark }) {
  if (kind === "tap") return `Find: ${name}`;
  return `Name the ${mark ? "marked" : "highlighted"} structure`;
}

/**
 * A step's title and text, and what it asks.
 * @param {Pick<Card, "title" | "html" | "question">} step
 */
export function words({ title, html: markup, question }) {
  const prompt = question && html("h3", { class: "prompt" }, promptText(question));
  return [title && html("h3", { class: prompt ? "topic" : "" }, title), prose(markup), prompt];
}

/**
 * @param {Question} question
 * @param {object} state
 * @param {string} [state.chosen]
 * @param {(choice: string) => unknown} [state.choose] none where they are only to be read
 */
export function choiceButtons({ choices = [] }, { chosen, choose }) {
  const buttons = choices.map((name) =>
    button(name, () => choose?.(name), {
      "aria-pressed": String(name === chosen),
      "data-key": `choice ${name}`,
      disabled: !choose && "",
    }),
  );
  return html("div", { class: "answers", role: "group", "aria-label": "Answers" }, ...buttons);
}

/**
 * Takes taps as answers for as long as `wanted` says so.
 * @param {Api} api
 * @param {() => unknown} wanted
 * @param {(answer: Answer, structures: import("../viewer/naming.js").Named[]) => unknown} take
 */
export function onAnswerTap(api, wanted, take) {
  return api.onTap(({ panel, point, structures }) => {
    if (!wanted()) return false;
    if (point) take({ point, ...fingertip(api, /** @type {PanelName} */ (panel)) }, structures);
    return true;
  });
}

/**
 * The directions to the right, down and inward in a panel.
 * @param {Api} api
 * @param {PanelName} panel
 */
function panelAxes(api, panel) {
  const { crossSectionOrientation, projectionOrientation } = api.getView();
  return axesOf(
    panelTurn(panel, { sectionTurn: crossSectionOrientation, solidTurn: projectionOrientation }),
  );
}

/** @type {(api: Api, panel: PanelName) => Answer} */
function fingertip(api, panel) {
  const { crossSectionScale, projectionScale } = api.getView();
  const height = api.stage.querySelector(".pane")?.clientHeight ?? api.stage.clientHeight;
  const unitsPerPixel = panel === "3d" ? projectionScale / height : crossSectionScale;
  const pixels = matchMedia("(pointer: coarse)").matches ? FINGER : MOUSE;
  const reach_nm = pixels * unitsPerPixel * Math.min(...api.atlas.voxelNm);
  return { reach_nm, normal: panel === "3d" ? undefined : panelAxes(api, panel)[2] };
}

/**
 * @param {Question} question
 * @param {Solution} solution
 * @param {{given?: string, correct?: boolean}} [own] none from someone who did not answer
 */
export function verdictBox({ kind }, { structure: { name }, html: markup }, own) {
  const [look, headline] = !own
    ? ["", "Answer:"]
    : own.correct
      ? ["right", "✓ Right:"]
      : ["wrong", "✗ Not quite."];
  const slip =
    kind === "tap"
      ? `You tapped: ${own?.given}. Now highlighted: ${name}.`
      : `You chose: ${own?.given}. The answer is: ${name}.`;
  const rest = look === "wrong" ? slip : name;
  return html(
    "div",
    { class: `verdict ${look}`, role: "status" },
    html("p", {}, html("b", {}, headline), " ", rest),
    prose(markup),
  );
}

/** @param {Tally} tally its first bar is the right answer */
export function tallyBars({ bars, answered }) {
  const rows = bars.map(([name, count], index) =>
    html(
      "li",
      { class: index ? "" : "right", style: `--share: ${(100 * count) / (answered || 1)}%` },
      html("span", {}, index ? name : `✓ ${name}`),
      html("b", {}, String(count)),
    ),
  );
  return html("ul", { class: "tally", "aria-label": "The class's answers" }, ...rows);
}
