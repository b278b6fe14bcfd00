// Making a tour: capture views, write beside them, and put them in order.

import { button, html, icon, iconButton } from "../viewer/dom.js";
import { Draft } from "./draft.js";
import { StepForm } from "./form.js";
import { confirmFirst, fill, Lesson } from "./lesson.js";
import { marked } from "./picking.js";
import { ask, randomId, tourPath } from "./remote.js";
import { complain, go } from "./routes.js";
import { laidOut } from "./travel.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {DraftStep} from "./draft.js" */
/** @import {Refusal} from "./remote.js" */

const UP = "M6 15l6-6 6 6";
const DOWN = "M6 9l6 6 6-6";
const MOST_STEPS = 200;
const HOP_MS = 600;

/**
 * @param {Api} api
 * @param {string} id
 * @param {string} [step] the one to open
 */
export async function edit(api, id, step) {
  const draft = new Draft(api, await ask(api, "GET", tourPath(api, id, "draft")));
  const { steps } = draft.content;
  new Editor(api, draft).open(steps.find(({ id }) => id === step) ?? steps[0]);
}

class Editor {
  /** @type {StepForm | undefined} of the step that is open */
  #form;
  /** @type {DraftStep | undefined} */
  #dragged;
  #list = html("ol", { class: "outline" });
  #status = html("span", { class: "quiet", role: "status" }, "Saved");
  #problem = html("div", { class: "verdict wrong", role: "alert", hidden: "" });

  /**
   * @param {Api} api
   * @param {Draft} draft
   */
  constructor(api, draft) {
    this.api = api;
    this.draft = draft;
    this.lesson = new Lesson(api, {
      kind: "editor",
      title: "Edit tour",
      leave: ["Done", () => this.#afterSaving(() => this.lesson.close())],
      tools: true,
      actions: [this.#status],
    });
    draft.onStatus = (problem) => this.#showStatus(problem);
    const warn = (/** @type {Event} */ event) => draft.unsaved && event.preventDefault();
    addEventListener("beforeunload", warn);
    this.lesson.until(
      () => draft.flush().then((saved) => saved && removeEventListener("beforeunload", warn)),
      () => api.notify("undo"),
      api.onTap((tap) => this.#form?.hear(tap)),
      api.onInput(() => this.#form?.noteMove()),
    );
    this.lesson.body.append(
      this.#problem,
      this.#title(),
      this.#publishing(),
      this.#list,
      this.#settings(),
    );
    const add = button(icon("plus"), () => this.#add(), { class: "primary wide" });
    add.append("Add this view");
    const preview = () =>
      go(api, { tour: draft.content.id, step: this.#form?.step.id, preview: "yes" });
    this.lesson.foot.append(
      add,
      button("Preview", () => this.#afterSaving(preview)),
    );
  }

  get #steps() {
    return this.draft.content.steps;
  }

  /**
   * @param {DraftStep} [step]
   * @param {boolean} [travel] whether to show its view
   */
  async open(step, travel = true) {
    const { api, draft } = this;
    this.#form =
      step &&
      new StepForm(
        api,
        draft,
        step,
        () => this.#rename(),
        () => this.#remove(step),
      );
    this.lesson.locate({ edit: draft.content.id, ...(step && { step: step.id }) });
    this.#draw();
    this.#form?.element.parentElement?.scrollIntoView({ block: "nearest" });
    if (!step || !travel) return;
    await laidOut();
    await api.setView(step.view, HOP_MS);
  }

  #title() {
    const { draft } = this;
    const oninput = () => draft.change((content) => (content.title = input.value));
    const attributes = { class: "title", "aria-label": "Title of the tour", maxlength: 200 };
    const input = html("input", { ...attributes, value: draft.content.title, oninput });
    return input;
  }

  #publishing() {
    const { draft } = this;
    const onchange = () => draft.change((content) => (content.published = tick.checked));
    const tick = html("input", {
      type: "checkbox",
      checked: draft.content.published && "",
      onchange,
    });
    return html("label", { class: "toggle" }, tick, "Show this tour to visitors");
  }

  #settings() {
    const { api, draft } = this;
    const href = new URL(tourPath(api, draft.content.id, "file"), api.atlas.root);
    const download = () => this.#afterSaving(() => html("a", { href, download: "" }).click());
    const sheet = new URL(`author/tours/${api.atlas.id}/${draft.content.id}/sheet`, api.atlas.root);
    const removal = draft.content.in_recipe ? "Undo all changes" : "Delete tour";
    const advice = draft.content.in_recipe
      ? "This tour was built into the atlas, whose files hold its answers. For an exam, make another."
      : "For an exam, hide the tour from visitors and teach it live: then nobody can look ahead.";
    return html(
      "div",
      { class: "settings" },
      html("p", { class: "quiet" }, advice),
      html(
        "div",
        { class: "row" },
        html("a", { class: "button", href: sheet, target: "_blank" }, "QR sheet"),
        button("Download", download),
        button(removal, () => this.#delete(removal)),
      ),
    );
  }

  #draw() {
    const hint =
      "Turn, zoom and cut the picture until it shows what you want to talk about. Then press “Add this view”.";
    const rows = this.#steps.map((step, index) => this.#row(step, index));
    fill(this.#list, ...rows, !rows.length && html("li", { class: "empty quiet" }, hint));
    this.#rename();
  }

  /** Brings the rows' names up to date, without disturbing what is being typed. */
  #rename() {
    this.#list.querySelectorAll(".name").forEach((name, index) => {
      const { title, question, lost } = this.#steps[index];
      const asks = question && `${question.kind === "tap" ? "Find" : "Name"}: ${question.name}`;
      fill(
        /** @type {HTMLElement} */ (name),
        html("b", {}, String(index + 1)),
        html("span", {}, title || asks || "Untitled step"),
        question && html("span", { class: "badge" }, lost ? "needs a structure" : "question"),
      );
    });
  }

  /**
   * @param {DraftStep} step
   * @param {number} index
   */
  #row(step, index) {
    const opened = this.#form?.step === step;
    const name = button("", () => this.open(opened ? undefined : step), {
      class: "name",
      "aria-expanded": String(opened),
      "data-key": step.id,
    });
    const shift = (
      /** @type {string} */ path,
      /** @type {string} */ way,
      /** @type {number} */ to,
    ) => {
      const arrow = iconButton(path, `Move step ${index + 1} ${way}`, () => this.#move(step, to));
      arrow.dataset.key = `${step.id} ${way}`;
      return Object.assign(arrow, { disabled: !this.#steps[to] });
    };
    const dragging = {
      draggable: "true",
      ondragstart: () => (this.#dragged = step),
      ondragend: () => (this.#dragged = undefined),
    };
    const dropping = {
      ondragover: (/** @type {Event} */ event) => this.#dragged && event.preventDefault(),
      ondrop: () => this.#dragged && this.#move(this.#dragged, index),
    };
    const arrows = [shift(UP, "up", index - 1), shift(DOWN, "down", index + 1)];
    const line = html("div", { class: "line", ...dragging }, name, ...arrows);
    return html("li", dropping, line, opened && this.#form?.element);
  }

  #add() {
    if (this.#steps.length >= MOST_STEPS) {
      return complain(this.api, new Error(`A tour holds ${MOST_STEPS} steps. Start another.`));
    }
    const view = marked(this.api.getView());
    const step = { id: randomId(3), title: "", text: "", view, turn: false, question: null };
    const place = this.#form ? this.#steps.indexOf(this.#form.step) + 1 : this.#steps.length;
    this.draft.change(({ steps }) => steps.splice(place, 0, step));
    this.open(step, false);
    this.#form?.element.querySelector("input")?.focus();
  }

  /**
   * @param {DraftStep} step
   * @param {number} to
   */
  #move(step, to) {
    this.#dragged = undefined;
    this.draft.change(({ steps }) => steps.splice(to, 0, ...steps.splice(steps.indexOf(step), 1)));
    this.#draw();
  }

  /** @param {DraftStep} step */
  #remove(step) {
    const index = this.#steps.indexOf(step);
    this.draft.change(({ steps }) => steps.splice(index, 1));
    this.open();
    const undo = () => {
      this.api.notify("undo");
      this.draft.change(({ steps }) => steps.splice(index, 0, step));
      this.open(step);
    };
    this.api.notify("undo", `Step ${index + 1} was deleted.`, ["Undo", undo]);
  }

  /** @param {string} label */
  #delete(label) {
    const { api, draft } = this;
    const proceed = async () => {
      await draft.abandon();
      await ask(api, "DELETE", draft.path).then(
        () => this.lesson.close(),
        (error) => complain(api, error),
      );
    };
    const warning = draft.content.in_recipe
      ? "The tour goes back to how it was built with the atlas."
      : "The tour and its results will be gone for good, and its links will stop working.";
    confirmFirst(`${label}?`, warning, "Keep it", [label, proceed]);
  }

  /** @param {() => unknown} action */
  async #afterSaving(action) {
    if (await this.draft.flush()) action();
    else this.#problem.scrollIntoView();
  }

  /** @param {Refusal} [problem] */
  #showStatus(problem) {
    const { api, draft } = this;
    this.#status.textContent = problem ? "Not saved" : draft.unsaved ? "Saving…" : "Saved";
    if (!draft.unsaved) {
      this.#problem.hidden = true;
      dispatchEvent(new Event("lessonchanged"));
    }
    if (!problem) return;
    const theirs = () => draft.abandon().then(() => go(api, { edit: draft.content.id }));
    const mine = () => draft.overwrite().catch((error) => complain(api, error));
    const ways = [button("Load that version", theirs), button("Keep mine", mine)];
    this.#problem.hidden = false;
    fill(
      this.#problem,
      html(
        "p",
        {},
        problem.message,
        problem.passing && " Your changes will be saved once it is back.",
      ),
      problem.status === 409 && html("div", { class: "row" }, ...ways),
    );
  }
}
