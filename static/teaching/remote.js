// Requests to the server, and what they give (see server/teaching/presenting.py and lessons.py).

import { parseWithIds } from "../engine/ids.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {View} from "../viewer/view.js" */
/** @typedef {{structure: Named, html: string}} Solution */
/**
 * @typedef {object} Question
 * @property {"tap" | "name"} kind
 * @property {string} [name] of the structure to tap
 * @property {string[]} [choices]
 * @property {number[] | null} [mark] the point to be named
 * @property {number} [number] in a live class
 * @property {Solution} [solution] on a static site
 * @property {[string, number][]} [accepted] on a static site: the layers and ids that are right
 */
/**
 * @typedef {object} Step
 * @property {string} id
 * @property {string} title
 * @property {string} html made by the server from Markdown, and the only markup that is trusted
 * @property {View} view
 * @property {boolean} turn
 * @property {Question | null} question
 * @property {string | null} link
 */
/** @typedef {{id: string, title: string, steps: Step[]}} Tour */
/** @typedef {{id: string, title: string, steps: number, questions: number, published: boolean}} Summary */
/** @typedef {{tours: Summary[], classes?: {id: string, code: string}[]}} Index */
/** @typedef {{choice?: string, point?: number[], normal?: number[], reach_nm?: number}} Answer */
/** @typedef {{given: string, correct: boolean, solution: Solution}} Verdict */
/** @typedef {{solution: Solution, bars: [string, number][], answered: number}} Tally */
/** @typedef {Pick<Step, "title" | "html" | "turn" | "question"> & {tally: Tally | null}} Card */
/** @typedef {{point: number[], solid: boolean}} Pointer */

const PATIENCE_MS = 15000;
export const RETRY_MS = 1000;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if no reply came
   */
  constructor(message, status) {
    super(message);
    this.status = status;
    /** Whether the same request may succeed later. */
    this.passing = status === 0 || status === 429 || status >= 500;
  }
}

/**
 * @param {Api} api
 * @param {string} method
 * @param {string} path from the site's root
 * @param {unknown} [body] a value to send as JSON, or a file that holds JSON
 * @param {number} [patienceMs]
 * @returns {Promise<any>} nothing for a reply without content
 */
export async function ask(api, method, path, body, patienceMs = PATIENCE_MS) {
  const sending = body !== undefined && {
    headers: { "Content-Type": "application/json" },
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  const signal = AbortSignal.timeout(patienceMs);
  const silence = new Refusal("The server is not answering. Check your connection.", 0);
  const response = await fetch(new URL(path, api.atlas.root), { method, signal, ...sending }).catch(
    () => Promise.reject(silence),
  );
  if (response.status === 204) return undefined;
  const content = await response
    .text()
    .then(parseWithIds)
    .catch(() => undefined);
  if (response.ok) return content ?? Promise.reject(silence);
  const usual = response.status === 404 ? "There is nothing at this address." : silence.message;
  throw new Refusal(content?.error ?? usual, response.status);
}

/**
 * As `ask`, but it waits out a dropped connection or a restart.
 * @param {Parameters<typeof ask>} request
 */
export async function insist(...request) {
  for (;;) {
    try {
      return await ask(...request);
    } catch (error) {
      if (!(error instanceof Refusal && error.passing)) throw error;
      await pause(RETRY_MS * (1 + Math.random()));
    }
  }
}

/** @type {(ms: number) => Promise<void>} */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** @type {(api: Api, ...parts: string[]) => string} */
export const tourPath = (api, ...parts) =>
  ["api/tours", api.atlas.id, ...parts.map(encodeURIComponent)].join("/");

/** @type {(...parts: string[]) => string} */
export const classPath = (...parts) => ["api/classes", ...parts.map(encodeURIComponent)].join("/");

/**
 * `crypto.randomUUID` is missing on a classroom's network, whose pages are not secure.
 * @param {number} bytes
 */
export function randomId(bytes) {
  const drawn = [...crypto.getRandomValues(new Uint8Array(bytes))];
  return drawn.map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * A value that outlasts a reload, where the browser allows that.
 * @template T
 * @param {"localStorage" | "sessionStorage"} storage
 * @param {string} key
 * @param {T} fresh
 */
export function remembered(storage, key, fresh) {
  const attempt = (/** @type {(store: Storage) => any} */ use) => {
    try {
      return use(window[storage]);
    } catch {
      return undefined;
    }
  };
  /** @type {T} */
  const value = attempt((store) => JSON.parse(store.getItem(key) ?? "")) ?? fresh;
  const keep = () => attempt((store) => store.setItem(key, JSON.stringify(value)));
  keep();
  return { value, keep };
}
