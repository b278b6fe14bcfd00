// A tour that is being edited. It saves itself shortly after each change.

import { ask, RETRY_MS, Refusal, tourPath } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {View} from "../viewer/view.js" */
/** @typedef {{kind: "tap" | "name", layer: string, id: number, name: string, explanation: string}} Asked */
/**
 * @typedef {object} DraftStep
 * @property {string} id
 * @property {string} title
 * @property {string} text Markdown
 * @property {View} view
 * @property {boolean} turn
 * @property {Asked | null} question
 * @property {boolean} [lost] whether a rebuild has taken the question's structure away
 */
/**
 * @typedef {object} Content
 * @property {string} id
 * @property {string} title
 * @property {boolean} published
 * @property {boolean} in_recipe
 * @property {number} revision
 * @property {DraftStep[]} steps
 */

const SETTLE_MS = 600;

export class Draft {
  /** @type {(problem?: Refusal) => void} hears whenever `unsaved` may have changed */
  onStatus = () => {};
  #changes = 0;
  #saved = 0;
  #timer = 0;
  /** @type {Promise<unknown>} */
  #saving = Promise.resolve();
  /** @type {Map<string, View>} by step, the views that the server holds */
  #held;
  #api;

  /**
   * @param {Api} api
   * @param {Content} content
   */
  constructor(api, content) {
    this.#api = api;
    this.content = content;
    this.path = tourPath(api, content.id, "draft");
    this.#held = new Map(content.steps.map(({ id, view }) => [id, view]));
  }

  get unsaved() {
    return this.#saved < this.#changes;
  }

  /** @param {(content: Content) => unknown} [edit] */
  change(edit) {
    edit?.(this.content);
    this.#changes++;
    this.#saveIn(SETTLE_MS);
    this.onStatus();
  }

  /** Saves now, and tells whether the server has everything. */
  async flush() {
    clearTimeout(this.#timer);
    this.#saving = this.#saving.then(() => this.#save());
    await this.#saving;
    return !this.unsaved;
  }

  /** Saves over what another window has saved. */
  async overwrite() {
    this.content.revision = (await ask(this.#api, "GET", this.path)).revision;
    this.#held.clear();
    await this.flush();
  }

  /** Gives up the changes that are not saved. */
  abandon() {
    clearTimeout(this.#timer);
    this.#saved = this.#changes;
    return this.#saving;
  }

  /** @param {number} ms */
  #saveIn(ms) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), ms);
  }

  async #save() {
    if (!this.unsaved) return;
    const changes = this.#changes;
    const views = new Map(this.content.steps.map(({ id, view }) => [id, view]));
    // A view that is not sent keeps its anchors, even to sections that this build leaves out.
    const steps = this.content.steps.map(({ lost: _, view, ...step }) =>
      this.#held.get(step.id) === view ? step : { ...step, view },
    );
    try {
      const { revision } = await ask(this.#api, "PUT", this.path, { ...this.content, steps });
      this.content.revision = revision;
      this.#held = views;
      this.#saved = Math.max(this.#saved, changes);
      this.onStatus();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // The request may have arrived, so what the server holds is no longer known.
      if (error.passing)
        this.#held = new Map([...this.#held].filter(([id, view]) => views.get(id) === view));
      if (error.passing) this.#saveIn(2 * RETRY_MS);
      this.onStatus(error);
    }
  }
}
