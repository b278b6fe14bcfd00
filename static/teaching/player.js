// A tour at the visitor's own pace.

import { button, copyFrom, html, iconButton, openDialog } from "../viewer/dom.js";
import { choiceButtons, onAnswerTap, verdictBox, words } from "./asking.js";
import { judge } from "./judging.js";
import { fill, Lesson } from "./lesson.js";
import { ask, Refusal, randomId, remembered, tourPath } from "./remote.js";
import { complain, go } from "./routes.js";
import { scoreSheet } from "./score.js";
import { stepBar } from "./steps.js";
import { FLIGHT_MS, laidOut, swing } from "./travel.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {Answer, Tour, Verdict} from "./remote.js" */
/** @typedef {{student: string, name?: string, verdicts: Record<string, Verdict>}} Attempt */

const LINK_ICON =
  "M10 14a4 4 0 0 0 5.7 0l3.3-3.3A4 4 0 0 0 13.3 5L12 6.3M14 10a4 4 0 0 0-5.7 0L5 13.3A4 4 0 0 0 10.7 19l1.3-1.3";

/** @type {() => Attempt} */
const freshAttempt = () => ({ student: randomId(16), verdicts: {} });

/**
 * @param {Api} api
 * @param {string} id
 * @param {{step?: string, preview?: string}} options a preview leads back to the editor
 */
export async function play(api, id, { step, preview }) {
  /** @type {Tour} */
  const tour = await ask(api, "GET", tourPath(api, id, "tour.json")).catch((error) => {
    const gone = error instanceof Refusal && error.status === 404;
    throw gone ? new Error("This tour is not on show, so you see the whole atlas instead.") : error;
  });
  if (!tour.steps.length) throw new Error("This tour has no steps yet.");
  const first = tour.steps.findIndex(({ id }) => id === step);
  new Player(api, tour, Boolean(preview)).show(Math.max(0, first));
}

class Player {
  index = 0;
  /** @type {{answer: Answer, touched: Named[]} | undefined} an answer that is not yet judged */
  #pending;
  #judging = false;
  /** Counts the steps shown and the visitor's own moves: either ends what a step had begun. */
  #moves = 0;
  #return;

  /**
   * @param {Api} api
   * @param {Tour} tour
   * @param {boolean} preview
   */
  constructor(api, tour, preview) {
    this.api = api;
    this.tour = tour;
    this.leave = () =>
      preview ? go(api, { edit: tour.id, step: this.step.id }) : this.lesson.close();
    this.#return = iconButton("reset", "Back to this step's view", () => this.show(this.index));
    this.lesson = new Lesson(api, {
      kind: "tour",
      title: tour.title,
      leave: [preview ? "Back to editing" : "Leave the tour", this.leave],
      actions: [this.#return, iconButton(LINK_ICON, "Link to this step", () => this.#share())],
    });
    this.lesson.body.setAttribute("aria-live", "polite");
    this.attempt = remembered("sessionStorage", `tour ${api.atlas.id} ${tour.id}`, freshAttempt());
    if (preview) Object.assign(this.attempt.value, freshAttempt());
    this.scored = tour.steps.some(({ question }) => question);
    this.lesson.onArrows((by) => this.show(this.index + by));
    this.lesson.until(
      () => this.#moves++,
      api.onInput(() => {
        this.#moves++;
        this.#return.hidden = false;
      }),
      onAnswerTap(
        api,
        () => this.#asking?.kind === "tap",
        (answer, touched) => this.#propose(answer, touched),
      ),
    );
  }

  get step() {
    return this.tour.steps[Math.min(this.index, this.tour.steps.length - 1)];
  }

  get #finished() {
    return this.index === this.tour.steps.length;
  }

  /** A step that the author has since given another question is asked afresh. */
  get #verdict() {
    const verdict = this.attempt.value.verdicts[this.step.id];
    const { kind, name, choices } = this.step.question ?? {};
    const right = verdict?.solution.structure.name;
    return (kind === "tap" ? name === right : choices?.includes(right)) ? verdict : undefined;
  }

  get #asking() {
    return this.#finished || this.#verdict ? null : this.step.question;
  }

  /** @param {number} index one past the last step is the score */
  async show(index) {
    if (index < 0 || index >= this.tour.steps.length + Number(this.scored) || this.#judging) return;
    const { api, lesson } = this;
    const move = ++this.#moves;
    this.index = index;
    this.#pending = undefined;
    this.#return.hidden = true;
    lesson.locate({ tour: this.tour.id, step: this.step.id });
    lesson.marks.show("tap", []);
    this.#draw();
    lesson.body.scrollTop = 0;
    if (this.#finished) return;
    await laidOut();
    if (move === this.#moves) await api.setView(this.step.view, FLIGHT_MS);
    if (move === this.#moves && this.#verdict) api.highlight(this.#verdict.solution.structure);
    if (move === this.#moves && this.step.turn) await swing(api);
  }

  #draw() {
    const { api, lesson, step, tour, index } = this;
    api.hideNames(Boolean(this.#asking));
    lesson.marks.showOne("question", "asked", this.#finished ? null : step.question?.mark);
    if (this.#finished)
      fill(
        lesson.body,
        scoreSheet(api, tour, this.attempt, () => this.#again()),
      );
    else fill(lesson.body, ...words(step), this.#question());
    const last = index === tour.steps.length - 1;
    /** @type {[string, () => unknown]} */
    const onward = this.#pending?.answer.point
      ? ["Check", () => this.#check()]
      : this.#finished || (last && !this.scored)
        ? ["Finish", this.leave]
        : [this.#asking ? "Skip" : last ? "Score" : "Next", () => this.show(index + 1)];
    fill(lesson.foot, ...stepBar(tour, index, (to) => this.show(to), onward));
  }

  #question() {
    const { question } = this.step;
    if (!question) return undefined;
    if (this.#verdict) return verdictBox(question, this.#verdict.solution, this.#verdict);
    if (question.kind === "tap") {
      const next = this.#pending ? "Press Check, or tap somewhere else." : "Tap it in the picture.";
      return html("p", { class: "quiet" }, next);
    }
    const choose = (/** @type {string} */ choice) => this.#propose({ choice }, []);
    return choiceButtons(question, { chosen: this.#pending?.answer.choice, choose });
  }

  /**
   * @param {Answer} answer
   * @param {Named[]} touched
   */
  #propose(answer, touched) {
    if (this.#judging) return;
    this.#pending = { answer, touched };
    this.lesson.marks.showOne("tap", "tapped", answer.point);
    this.#draw();
    if (answer.choice) this.#check();
  }

  async #check() {
    if (!this.#pending || this.#judging) return;
    const { api, step, lesson, attempt } = this;
    const { answer, touched } = this.#pending;
    const sitting = { tour: this.tour.id, step, student: attempt.value.student };
    this.#judging = true;
    const verdict = await judge(api, sitting, answer, touched).catch((error) =>
      complain(api, error),
    );
    this.#judging = false;
    if (!verdict || !lesson.open) return;
    api.notify("lesson");
    attempt.value.verdicts[step.id] = verdict;
    attempt.keep();
    this.#pending = undefined;
    lesson.marks.showOne("tap", verdict.correct ? "right" : "wrong", answer.point);
    this.#draw();
    lesson.body.querySelector(".verdict")?.scrollIntoView({ block: "nearest" });
    const move = ++this.#moves;
    await laidOut();
    // Someone who has lost their way goes back to the view in which the author saw the structure.
    if (move === this.#moves && !verdict.correct) await api.setView(step.view, FLIGHT_MS / 2);
    if (move === this.#moves) api.highlight(verdict.solution.structure);
  }

  #again() {
    Object.assign(this.attempt.value, freshAttempt(), { name: undefined });
    this.attempt.keep();
    this.show(this.tour.steps.findIndex(({ question }) => question));
  }

  #share() {
    const { api, tour, step } = this;
    const here = new URL(`?tour=${tour.id}&step=${step.id}`, location.href).href;
    const link = step.link ?? here;
    const src = new URL(tourPath(api, tour.id, `qr-${step.id}.svg`), api.atlas.root);
    const code = step.link && html("img", { src, alt: "QR code", width: 220, height: 220 });
    const copy = button("Copy", () => copyFrom(copy, link), { class: "primary" });
    const field = html("input", { value: link, readonly: "", "aria-label": "Link" });
    openDialog(
      "Link to this step",
      html("div", { class: "code" }, code),
      html("div", { class: "copy" }, field, copy),
    );
  }
}
