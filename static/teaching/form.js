// The fields of one step in the editor.

import { button, choices, html, iconButton } from "../viewer/dom.js";
import { EXTRAS } from "../viewer/view.js";
import { fill } from "./lesson.js";
import { marked, structureList } from "./picking.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {Draft, DraftStep} from "./draft.js" */
/** @typedef {"none" | "tap" | "name"} Kind */

const BIN = "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5";
const LONGEST_TEXT = 5000;
const HINTS = {
  tap: "Students get its name, and tap it in this view.",
  name: "Students see it marked, and pick its name from up to four.",
};

export class StepForm {
  #question = html("div");
  #retake = button("Use the view on screen", () => this.#takeView());
  /** @type {Kind} */
  #kind;
  /** Whether the next tap in the picture chooses the question's structure. */
  #aiming = false;
  #explanation;
  #renamed;

  /**
   * @param {Api} api
   * @param {Draft} draft
   * @param {DraftStep} step
   * @param {() => void} renamed
   * @param {() => void} remove
   */
  constructor(api, draft, step, renamed, remove) {
    this.api = api;
    this.draft = draft;
    this.step = step;
    this.#renamed = renamed;
    this.#kind = step.question?.kind ?? "none";
    this.#explanation = step.question?.explanation ?? "";
    const oninput = () => this.#change({ title: title.value });
    const title = html("input", { value: step.title, maxlength: 200, oninput });
    const onchange = () => this.#change({ turn: turn.checked });
    const turn = html("input", { type: "checkbox", checked: step.turn && "", onchange });
    this.element = html(
      "div",
      { class: "form" },
      html("div", { class: "row" }, this.#retake, iconButton(BIN, "Delete step", remove)),
      html("label", { class: "field" }, "Title", title),
      textField("Text", step.text, 4, (text) => this.#change({ text })),
      html("p", { class: "quiet" }, "**bold**, *italic*, - lists, [words](https://…)"),
      api.structures().length > 0 && this.#question,
      html("label", { class: "toggle" }, turn, "Swing the 3D view round"),
    );
    this.#drawQuestion();
  }

  noteMove() {
    this.#retake.textContent = "Use the view on screen";
  }

  /** @param {{point?: number[], structures: Named[]}} tap */
  hear({ point, structures: [structure] }) {
    if (!this.#aiming || !structure) return false;
    const view = marked(this.api.getView(), this.#kind === "name" ? point : undefined);
    view[EXTRAS].selected = { layer: structure.layer, id: structure.id };
    view[EXTRAS].spotlight = false;
    this.#ask(structure, view);
    this.api.setView(view);
    return true;
  }

  /** @param {Partial<DraftStep>} changes */
  #change(changes) {
    this.draft.change(() => Object.assign(this.step, changes));
    this.#renamed();
  }

  #takeView() {
    this.#change({ view: this.api.getView() });
    this.#retake.textContent = "✓ View taken";
  }

  /** @param {Kind} kind */
  #choose(kind) {
    const { api, step } = this;
    const { layer, id } = api.getView()[EXTRAS].selected ?? {};
    const structure =
      step.question ?? api.structures().find((s) => s.layer === layer && s.id === id);
    this.#kind = kind;
    this.#aiming = kind !== "none" && !structure;
    if (kind === "none") this.#change({ question: null, lost: false, view: marked(step.view) });
    else if (structure) this.#ask(structure, kind === "name" ? step.view : marked(step.view));
    this.#drawQuestion();
  }

  /**
   * @param {Named} structure
   * @param {DraftStep["view"]} view
   */
  #ask({ layer, id, name }, view) {
    if (this.#kind === "none") return;
    const question = { kind: this.#kind, layer, id, name, explanation: this.#explanation };
    this.#aiming = false;
    this.#change({ question, view, lost: false });
    this.#drawQuestion();
  }

  /** @param {Named} structure */
  #listed(structure) {
    const view = marked(this.step.view);
    this.#ask(structure, {
      ...view,
      [EXTRAS]: { ...view[EXTRAS], selected: null, spotlight: false },
    });
  }

  #drawQuestion() {
    const { api, step } = this;
    /** @type {[Kind, string][]} */
    const options = [
      ["none", "No question"],
      ["tap", "Tap it"],
      ["name", "Name it"],
    ];
    const kinds = choices("Question", options, (kind) => this.#choose(kind));
    kinds.show(this.#kind);
    kinds.buttons.forEach((one, index) => {
      one.dataset.key = options[index][0];
    });
    if (this.#kind === "none") return fill(this.#question, kinds.element);
    const aim = () => {
      this.#aiming = !this.#aiming;
      this.#drawQuestion();
    };
    const explain = (/** @type {string} */ explanation) => {
      this.#explanation = explanation;
      if (step.question) this.#change({ question: { ...step.question, explanation } });
    };
    const hint = this.#aiming
      ? "Now tap the structure in the picture, or choose it here."
      : HINTS[this.#kind];
    fill(
      this.#question,
      kinds.element,
      html("p", { class: this.#aiming ? "cue" : "quiet", role: "status" }, hint),
      html(
        "div",
        { class: "copy" },
        structureList(api, step.question, (structure) => this.#listed(structure)),
        button(this.#aiming ? "Pointing…" : "Point at it", aim, {
          "aria-pressed": String(this.#aiming),
          "data-key": "aim",
        }),
      ),
      textField("Shown with the answer", this.#explanation, 2, explain),
    );
  }
}

/**
 * @param {string} label
 * @param {string} text
 * @param {number} rows
 * @param {(text: string) => void} write
 */
function textField(label, text, rows, write) {
  const oninput = () => write(area.value);
  const area = html("textarea", { rows, maxlength: LONGEST_TEXT, oninput }, text);
  return html("label", { class: "field" }, label, area);
}
