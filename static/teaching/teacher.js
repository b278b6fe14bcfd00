// Teaching a live class. This screen is likely on a projector, so it gives no answer away either.

import { button, html } from "../viewer/dom.js";
import { choiceButtons, onAnswerTap, tallyBars, words } from "./asking.js";
import { Broadcast } from "./broadcast.js";
import { Door } from "./door.js";
import { confirmFirst, counted, fill, Lesson, prose } from "./lesson.js";
import { marked, structureList } from "./picking.js";
import { ask, classPath, pause, tourPath } from "./remote.js";
import { complain } from "./routes.js";
import { stepBar } from "./steps.js";
import { FLIGHT_MS, laidOut, swing } from "./travel.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {Card, Index, Refusal, Tour} from "./remote.js" */
/**
 * @typedef {object} Desk see `_desk` in server/teaching/class_routes.py
 * @property {string} id
 * @property {string} code
 * @property {string} url
 * @property {boolean} reaches_phones
 * @property {boolean} running
 * @property {string | null} tour
 * @property {string | null} step
 * @property {unknown} view
 * @property {Card | null} card
 * @property {number} joined
 * @property {number} present
 * @property {number} following
 * @property {number} answered
 * @property {{point: number[], correct: boolean}[]} taps
 */

const ROLL_CALL_MS = 1000;

/**
 * @param {Api} api
 * @param {string} id
 * @param {string} [tour] one to begin with
 */
export async function teach(api, id, tour) {
  /** @type {[Desk, Index]} */
  const [desk, index] = await Promise.all([
    ask(api, "GET", classPath(id)),
    ask(api, "GET", tourPath(api, "index.json")),
  ]);
  await new Teacher(api, desk, index).begin(tour);
}

class Teacher {
  /** @type {Tour | undefined} */
  #tour;
  /** @type {{kind: "tap" | "name", resume: (known: boolean) => void} | undefined} */
  #preparing;
  #moves = 0;
  #board = html("div");
  #answered = html("p", { class: "answered", role: "status" });

  /**
   * @param {Api} api
   * @param {Desk} desk
   * @param {Index} index
   */
  constructor(api, desk, index) {
    this.api = api;
    this.desk = desk;
    this.tours = index.tours.filter(({ steps }) => steps);
    this.door = new Door(api, desk);
    this.broadcast = new Broadcast(api, desk.id, (problem) => this.#report(problem));
    const leave = () => (this.desk.running ? this.#confirmEnd() : this.lesson.close());
    this.lesson = new Lesson(api, {
      kind: "teacher",
      title: "Live class",
      leave: ["End the class", leave],
      tools: true,
    });
    this.lesson.locate({ teach: desk.id });
    this.lesson.body.append(this.door.element, this.#board);
    this.lesson.onArrows((by) => (by > 0 ? this.#onward?.[1]() : this.#showStep(this.#index - 1)));
    const point = (/** @type {{panel: string, point?: number[]}} */ { panel, point }) => {
      this.broadcast.pointer = point ? { point, solid: panel === "3d" } : null;
      this.broadcast.soon();
    };
    this.lesson.until(
      () => this.broadcast.stop(),
      () => api.notify("class"),
      api.onChange(() => this.broadcast.soon()),
      api.onInput(() => this.#moves++),
      api.onHover(point),
      onAnswerTap(
        api,
        () => this.#preparing?.kind === "name",
        (answer, [structure]) => structure && this.#ask(structure, answer.point),
      ),
      api.onTap(point), // a tablet has no mouse to point with
    );
  }

  /** @param {string} [tour] */
  async begin(tour) {
    const { desk } = this;
    if (desk.running && !desk.joined) this.door.open();
    if (desk.tour) await this.#load(desk.tour).catch(() => {});
    if (desk.running && tour && tour !== desk.tour) await this.#startTour(tour);
    else if (desk.view) await this.#act("GET", "");
    else this.broadcast.soon();
    this.#draw();
    this.#callRoll();
  }

  get #index() {
    return this.#tour?.steps.findIndex(({ id }) => id === this.desk.step) ?? -1;
  }

  get #asking() {
    const { card, running } = this.desk;
    return running && !card?.tally ? card?.question : undefined;
  }

  /** @returns {[string, () => unknown] | undefined} */
  get #onward() {
    if (this.#asking) return ["Show answer", () => this.#reveal()];
    const next = this.#index + 1;
    return this.#tour?.steps[next] && ["Next", () => this.#showStep(next)];
  }

  async #callRoll() {
    while (this.lesson.open && this.desk.running) {
      try {
        const desk = await this.broadcast.request("GET", "");
        const changed =
          JSON.stringify([desk.card, desk.running]) !==
          JSON.stringify([this.desk.card, this.desk.running]);
        this.desk = desk;
        if (changed) this.#draw();
        this.#count();
        this.#report();
      } catch (error) {
        this.#report(/** @type {Refusal} */ (error));
      }
      await pause(ROLL_CALL_MS);
    }
  }

  /** @param {Refusal} [problem] */
  #report(problem) {
    const text = problem?.passing ? "The class cannot see you. Reconnecting…" : problem?.message;
    if (this.lesson.open) this.api.notify("class", text);
  }

  /**
   * Changes the class, and goes to the view that students then go to.
   * @param {Parameters<Broadcast["request"]>} request
   */
  async #act(...request) {
    const { api, broadcast } = this;
    const resume = broadcast.hold();
    const move = ++this.#moves;
    broadcast.pointer = null;
    try {
      this.desk = await broadcast.request(...request);
      this.#draw();
      await laidOut();
      if (move === this.#moves) await api.setView(this.desk.view, FLIGHT_MS);
    } catch (error) {
      this.#moves++;
      complain(api, error);
    }
    resume(move === this.#moves);
    if (move === this.#moves && this.desk.card?.turn && !this.desk.card.tally) await swing(api);
  }

  /**
   * Changes the class, and leaves the view as it is.
   * @param {Parameters<Broadcast["request"]>} request
   */
  async #tell(...request) {
    try {
      this.desk = await this.broadcast.request(...request);
    } catch (error) {
      complain(this.api, error);
    }
    this.#draw();
  }

  /** @param {string} id */
  async #load(id) {
    this.#tour = await ask(this.api, "GET", tourPath(this.api, id, "tour.json"));
  }

  /** @param {string} id none to go on without a tour */
  async #startTour(id) {
    this.#tour = undefined;
    if (!id) return this.#tell("PUT", "card", { leave_tour: true });
    await this.#load(id).catch((error) => complain(this.api, error));
    this.#showStep(0);
  }

  /** @param {number} index */
  #showStep(index) {
    const step = this.desk.running && this.#tour?.steps[index];
    if (!step) return;
    this.#prepare();
    this.#act("PUT", "card", { tour: this.#tour?.id, step: step.id });
  }

  /** @param {"tap" | "name"} [kind] while the teacher chooses a structure, the class's view stands */
  #prepare(kind) {
    this.#preparing?.resume(false);
    this.#preparing = kind && { kind, resume: this.broadcast.hold() };
    this.#draw();
  }

  /**
   * @param {Named} structure
   * @param {number[]} [point]
   */
  #ask(structure, point) {
    const question = { kind: this.#preparing?.kind, ...structure };
    this.#act("PUT", "card", { question, view: marked(this.api.getView(), point) });
    this.#prepare();
  }

  async #reveal() {
    await this.#tell("POST", "reveal");
    const { tally } = this.desk.card ?? {};
    if (tally) this.api.highlight(tally.solution.structure);
  }

  #confirmEnd() {
    const end = () => {
      this.#prepare();
      this.#tell("POST", "end");
    };
    const warning =
      "Students stop following you, and the code stops working. The results are kept.";
    confirmFirst("End the class?", warning, "Go on teaching", ["End it", end]);
  }

  #count() {
    const { answered, present } = this.desk;
    this.door.count(this.desk);
    this.#answered.textContent = `${answered} of ${Math.max(answered, present)} answered`;
  }

  #draw() {
    const { api, lesson, desk } = this;
    if (!lesson.open) return;
    api.hideNames(Boolean(this.#asking || this.#preparing));
    lesson.marks.showOne("question", "asked", desk.running ? desk.card?.question?.mark : null);
    lesson.marks.show(
      "taps",
      desk.taps.map(({ point, correct }) => ({ point, kind: correct ? "right" : "wrong" })),
    );
    this.door.element.hidden = !desk.running;
    this.#count();
    const results = new URL(classPath(desk.id, "results.csv"), api.atlas.root);
    const download = (/** @type {string} */ look) =>
      html("a", { class: look, href: results, download: "" }, "Download results (CSV)");
    if (!desk.running) {
      this.broadcast.stop();
      const summary = html("p", {}, `${counted(desk.joined, "student")} took part.`);
      fill(this.#board, html("h3", {}, "The class has ended"), summary, download("button primary"));
      return fill(
        lesson.foot,
        button("Close", () => lesson.close(), { class: "wide" }),
      );
    }
    const settings =
      !this.#asking &&
      html(
        "div",
        { class: "settings" },
        ...this.#askNow(),
        this.#tourList(),
        html("p", {}, download("")),
      );
    fill(this.#board, ...(this.#preparing ? this.#chooser() : [...this.#card(), settings]));
    const onward = this.#onward;
    if (this.#tour)
      fill(lesson.foot, ...stepBar(this.#tour, this.#index, (to) => this.#showStep(to), onward));
    else if (!desk.card) fill(lesson.foot);
    else {
      const clear = button(onward ? "Withdraw" : "Go on", () => this.#tell("PUT", "card", {}), {
        class: onward ? "" : "primary wide",
      });
      fill(lesson.foot, clear, onward && button(...onward, { class: "primary wide" }));
    }
  }

  #card() {
    const { card } = this.desk;
    if (!card)
      return [
        html("p", { class: "quiet" }, "Students see your view, and a red dot where you point."),
      ];
    if (card.tally) return [...words(card), tallyBars(card.tally), prose(card.tally.solution.html)];
    const { question } = card;
    return [...words(card), question && choiceButtons(question, {}), question && this.#answered];
  }

  #askNow() {
    if (!this.api.structures().length) return [];
    return [
      html("h4", {}, "Ask the class"),
      html(
        "div",
        { class: "row" },
        button("Tap it", () => this.#prepare("tap")),
        button("Name it", () => this.#prepare("name")),
      ),
    ];
  }

  #chooser() {
    const tapping = this.#preparing?.kind === "tap";
    const cue = tapping
      ? "Which structure should they find in this view?"
      : "Tap a structure in the picture. They will see a mark there, and choose its name.";
    return [
      html("p", { class: "cue", role: "status" }, cue),
      tapping && structureList(this.api, null, (structure) => this.#ask(structure)),
      html(
        "div",
        { class: "row" },
        button("Cancel", () => this.#prepare()),
      ),
    ];
  }

  #tourList() {
    if (!this.tours.length) return undefined;
    const options = [{ id: "", title: "No tour" }, ...this.tours].map(({ id, title }) =>
      html("option", { value: id, selected: id === this.#tour?.id && "" }, title),
    );
    const list = html("select", { onchange: () => this.#startTour(list.value) }, ...options);
    return html("label", { class: "field" }, html("h4", {}, "Lead a tour"), list);
  }
}
