// Sends the teacher's view and pointer to the class, one request at a time and so in order.

import { ask, classPath, pause, RETRY_MS, Refusal } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Pointer} from "./remote.js" */

const GAP_MS = 80;

export class Broadcast {
  /** @type {Pointer | null} */
  pointer = null;
  #held = 0;
  #waiting = false;
  #stopped = false;
  #sent = { view: "", pointer: "null" };
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #api;
  #id;
  #report;

  /**
   * @param {Api} api
   * @param {string} id the class's
   * @param {(problem?: Refusal) => void} report
   */
  constructor(api, id, report) {
    this.#api = api;
    this.#id = id;
    this.#report = report;
  }

  /**
   * Any other request about the class, after those already made.
   * @param {string} method
   * @param {string} part
   * @param {unknown} [body]
   */
  request(method, part, body) {
    const path = part ? classPath(this.#id, part) : classPath(this.#id);
    const reply = this.#queue.then(() => ask(this.#api, method, path, body));
    this.#queue = reply.catch(() => {});
    return reply;
  }

  /**
   * Keeps what happens on the teacher's screen from the class.
   * @returns {(known: boolean) => void} goes on; `known` if the class has the view that is there now
   */
  hold() {
    this.#held++;
    return (known) => {
      this.#held--;
      if (known) this.#sent = { view: JSON.stringify(this.#api.getView()), pointer: "null" };
      this.soon();
    };
  }

  stop() {
    this.#stopped = true;
  }

  /** Sends what has changed. */
  async soon() {
    if (this.#waiting) return;
    this.#waiting = true;
    await pause(0); // the viewer announces one change in several parts
    while (await this.#send()) await pause(GAP_MS);
    this.#waiting = false;
  }

  /** Whether there may be more to send. */
  async #send() {
    if (this.#held || this.#stopped) return false;
    const view = this.#api.getView();
    const now = { view: JSON.stringify(view), pointer: JSON.stringify(this.pointer) };
    const news = {
      ...(now.view !== this.#sent.view && { view }),
      ...(now.pointer !== this.#sent.pointer && { pointer: this.pointer }),
    };
    if (!Object.keys(news).length) return false;
    try {
      await this.request("PUT", "view", news);
      this.#sent = now;
      this.#report();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.#report(error);
      if (!error.passing) return false;
      await pause(RETRY_MS);
    }
    return true;
  }
}
