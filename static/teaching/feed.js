// Polls a live class for what has changed (see server/teaching/following.py).

import { ask, pause, RETRY_MS, Refusal } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Card, Pointer} from "./remote.js" */
/** @typedef {{version?: number, view?: unknown, pointer?: Pointer | null, card?: Card | null, ended?: true}} News */
/**
 * @typedef {object} Listener
 * @property {boolean} attending
 * @property {boolean} following
 * @property {(news: News) => void} hear
 * @property {(connected: boolean) => void} noteConnection
 */

const PATIENCE_MS = 4000;

/**
 * @param {Api} api
 * @param {{id: string, student: string, pollMs: number}} seat
 * @param {Listener} listener
 */
export async function follow(api, { id, student, pollMs }, listener) {
  let seen = -1;
  while (listener.attending) {
    // A phone in a pocket spends nothing, and is not counted.
    if (document.hidden) {
      await new Promise((done) =>
        document.addEventListener("visibilitychange", done, { once: true }),
      );
    }
    let next = pause(pollMs);
    const path = `live/${id}?seen=${seen}&student=${student}${listener.following ? "" : "&away=1"}`;
    try {
      /** @type {News | undefined} */
      const news = await ask(api, "GET", path, undefined, PATIENCE_MS);
      seen = news?.version ?? seen;
      listener.noteConnection(true);
      if (news && listener.attending) listener.hear(news);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // A class that was deleted, or whose private atlas has closed with it.
      if (error.status === 404) return listener.hear({ ended: true });
      listener.noteConnection(false);
      next = pause(RETRY_MS * (0.5 + Math.random()));
      seen = -1; // the server may come back from a backup, with an older version
    }
    await next;
  }
}
