// Sitting in a live class: following the teacher, wandering off, and answering.

import { button, html } from "../viewer/dom.js";
import { choiceButtons, onAnswerTap, verdictBox, words } from "./asking.js";
import { follow } from "./feed.js";
import { fill, Lesson } from "./lesson.js";
import { ask, classPath, insist, Refusal, randomId, remembered } from "./remote.js";
import { nameForm } from "./score.js";
import { FLIGHT_MS, laidOut } from "./travel.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {News} from "./feed.js" */
/** @import {Answer, Card} from "./remote.js" */
/**
 * @typedef {object} Report see `report_card` in server/teaching/lessons.py
 * @property {string} name
 * @property {number} poll_ms
 * @property {Record<number, Answer & {given?: string, correct?: boolean}>} answers
 * @property {number} score
 * @property {number} out_of
 */

const RETURN_MS = 600;
const SENT = "Answer sent. You can change it until the teacher shows the right one.";

/**
 * @param {Api} api
 * @param {string} id the class's
 */
export async function attend(api, id) {
  const seat = remembered("localStorage", `class ${id}`, { student: randomId(16), asked: false });
  const path = classPath(id, "students", seat.value.student);
  /** @type {Report} */
  const report = await insist(api, "PUT", path, {}).catch((error) => {
    const over = error instanceof Refusal && [404, 410].includes(error.status);
    throw over ? new Error("This class has ended. You can still explore the atlas.") : error;
  });
  const student = new Student(api, id, seat, report);
  follow(api, { id, student: seat.value.student, pollMs: report.poll_ms }, student);
}

class Student {
  attending = true;
  following = true;
  #connected = true;
  /** @type {unknown} the teacher's */
  #view;
  /** @type {Card | null} */
  #card = null;
  /** @type {{number: number, answer: Answer, status: string} | undefined} the latest given here */
  #own;
  /** @type {Promise<unknown>} */
  #sending = Promise.resolve();
  /** @type {number | undefined} the question whose verdict has been fetched */
  #reported;
  #board = html("div", { "aria-live": "polite" });
  #naming = html("div");
  #return = button("Back to the teacher's view", () => this.#rejoin(RETURN_MS), {
    class: "primary return",
    hidden: "",
  });

  /**
   * @param {Api} api
   * @param {string} id
   * @param {{value: {student: string, asked: boolean}, keep: () => void}} seat
   * @param {Report} report
   */
  constructor(api, id, seat, report) {
    this.api = api;
    this.id = id;
    this.seat = seat;
    this.report = report;
    this.path = classPath(id, "students", seat.value.student);
    this.rename = button("", () => this.#askName(), { class: "link", title: "Change your name" });
    this.lesson = new Lesson(api, { kind: "student", title: "Live class", actions: [this.rename] });
    this.lesson.locate({ class: id });
    this.lesson.heading.setAttribute("role", "status");
    this.lesson.body.append(this.#naming, this.#board);
    api.stage.append(this.#return);
    this.lesson.until(
      () => (this.attending = false),
      () => this.#return.remove(),
      api.onInput(() => this.#wander()),
      onAnswerTap(
        api,
        () => this.#asking?.kind === "tap",
        (answer) => this.#answer(answer),
      ),
    );
    if (!seat.value.asked) this.#askName();
    this.#draw();
  }

  get #asking() {
    return this.attending && !this.#card?.tally ? this.#card?.question : undefined;
  }

  /** @param {boolean} connected */
  noteConnection(connected) {
    if (connected === this.#connected) return;
    this.#connected = connected;
    this.#showState();
  }

  /** @param {News} news */
  hear({ view, pointer, card, ended }) {
    if (ended) return this.#end();
    if (pointer !== undefined)
      this.lesson.marks.showOne("pointer", "pointer", pointer?.point, pointer?.solid);
    const moved = view && JSON.stringify(view) !== JSON.stringify(this.#view);
    const turned = card !== undefined && JSON.stringify(card) !== JSON.stringify(this.#card);
    const first = !this.#view;
    if (view) this.#view = view;
    if (turned) {
      this.#card = card;
      this.#draw();
      this.lesson.body.scrollTop = 0;
      if (card?.tally) this.#fetchReport();
    }
    // A question and its answer call everyone back.
    if (turned && (this.following || card?.question)) this.#rejoin(first ? 0 : FLIGHT_MS);
    else if (moved && this.following) this.api.setView(view, first ? 0 : this.report.poll_ms);
  }

  #wander() {
    this.following = false;
    this.#showState();
  }

  /** @param {number} ms */
  async #rejoin(ms) {
    const view = this.#view;
    this.following = true;
    this.#showState();
    await laidOut();
    if (this.following && view && view === this.#view) await this.api.setView(view, ms);
  }

  /** @param {Answer} answer */
  #answer(answer) {
    const number = this.#asking?.number ?? 0;
    const own = { number, answer, status: "Sending…" };
    const body = { student: this.seat.value.student, number, answer };
    this.#own = own;
    this.#draw();
    // One at a time, so that the last answer given is the last to arrive.
    this.#sending = this.#sending.then(async () => {
      if (this.#own?.number === number && this.#own !== own) return;
      own.status = await insist(this.api, "POST", classPath(this.id, "answers"), body).then(
        () => SENT,
        (error) => error.message,
      );
      this.#draw();
    });
  }

  async #fetchReport() {
    await this.#sending;
    this.report = await insist(this.api, "GET", this.path).catch(() => this.report);
    this.#reported = this.#card?.tally ? this.#card.question?.number : this.#reported;
    this.#draw();
  }

  #askName() {
    const done = () => {
      this.seat.value.asked = true;
      this.seat.keep();
      fill(this.#naming);
      this.#showState();
    };
    const send = async (/** @type {string} */ name) => {
      this.report = await ask(this.api, "PUT", this.path, { name });
      done();
    };
    const label = "Your name, for the teacher's list of results";
    fill(this.#naming, nameForm(this.api, label, "OK", send, button("Skip", done)));
    this.#showState();
  }

  #end() {
    this.attending = false;
    this.lesson.marks.show("pointer", []);
    fill(this.#naming);
    fill(
      this.lesson.foot,
      button("Explore on your own", () => this.lesson.close(), { class: "primary wide" }),
    );
    this.#draw();
  }

  #showState() {
    const { attending, following, lesson } = this;
    const [state, text] = !attending
      ? ["ended", "The class has ended"]
      : !this.#connected
        ? ["lost", "Reconnecting…"]
        : following
          ? ["following", "Following the teacher"]
          : ["away", "Exploring on your own"];
    if (lesson.heading.textContent !== text) lesson.heading.textContent = text;
    lesson.element.dataset.state = state;
    this.#return.hidden = following || !attending;
    this.rename.textContent = this.report.name || "Add name";
    this.rename.hidden = !attending || this.#naming.hasChildNodes();
  }

  #draw() {
    if (!this.lesson.open) return;
    const { lesson, report } = this;
    const card = this.attending ? this.#card : null;
    const number = card?.question?.number ?? 0;
    const kept = report.answers[number];
    const own = this.#own?.number === number ? this.#own : kept && { answer: kept, status: SENT };
    const judged = card?.tally && kept?.correct !== undefined;
    const tap = judged ? kept.point : own?.answer.point;
    this.#showState();
    this.api.hideNames(Boolean(this.#asking));
    lesson.marks.showOne("question", "asked", card?.question?.mark);
    lesson.marks.showOne(
      "tap",
      !judged ? "tapped" : kept.correct ? "right" : "wrong",
      tap?.length ? tap : null,
    );
    const score = report.out_of > 0 && `Your score: ${report.score} of ${report.out_of}`;
    if (!card)
      return fill(this.#board, !this.attending && score && html("h3", { class: "score" }, score));
    const { question, tally } = card;
    if (!question) return fill(this.#board, ...words(card));
    if (tally) {
      const ready = judged || this.#reported === number;
      const verdict = ready && verdictBox(question, tally.solution, judged ? kept : undefined);
      return fill(this.#board, verdict, ready && score && html("p", { class: "quiet" }, score));
    }
    const choose = (/** @type {string} */ choice) => this.#answer({ choice });
    const status = own?.status ?? (question.kind === "tap" && "Tap it in the picture.");
    fill(
      this.#board,
      ...words(card),
      choiceButtons(question, { chosen: own?.answer.choice, choose }),
      status && html("p", { class: "quiet" }, status),
    );
  }
}
