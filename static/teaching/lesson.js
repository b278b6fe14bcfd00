// The panel beside the picture, or below it on a phone. It holds one tour, editor or class.

import { addStyles, button, byId, html, iconButton, openDialog } from "../viewer/dom.js";
import { Marks } from "./marks.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Child} from "../viewer/dom.js" */

const TOOLS_ICON = "M4 7h9M17 7h3M4 17h3M11 17h9M15 4v6M9 14v6";
const ROOMY = "(min-width: 1200px)";
const QUERY_KEYS = ["class", "teach", "edit", "tour", "step", "tours", "link"];

/** @type {Promise<unknown> | undefined} */
let styles;
/** @type {Lesson | undefined} */
let present;

export function loadStyles() {
  styles ??= addStyles(new URL("teaching.css", import.meta.url));
  return styles;
}

export class Lesson {
  open = true;
  heading = html("h2");
  body = html("div", { class: "body" });
  foot = html("div", { class: "steps" });
  /** @type {(() => unknown)[]} */
  #stops = [];

  /**
   * @param {Api} api
   * @param {object} options
   * @param {string} options.kind
   * @param {string} options.title
   * @param {[string, () => unknown]} [options.leave] the label and deed of the closing button
   * @param {boolean} [options.tools] whether the viewer's tools stay out, given room for them
   * @param {Child[]} [options.actions]
   */
  constructor(api, { kind, title, leave, tools, actions = [] }) {
    present?.close();
    present = this;
    this.api = api;
    this.marks = new Marks(api);
    this.heading.textContent = title;
    const toggle = iconButton(TOOLS_ICON, "Viewer tools", () =>
      showTools(toggle.ariaPressed !== "true"),
    );
    const showTools = (/** @type {boolean} */ shown) => {
      toggle.setAttribute("aria-pressed", String(shown));
      document.body.classList.toggle("focused", !shown);
    };
    showTools(Boolean(tools) && matchMedia(ROOMY).matches);
    const exit = leave && iconButton("close", ...leave);
    const head = html("div", { class: "head" }, this.heading, ...actions, toggle, exit);
    const attributes = { id: "lesson", class: kind, "aria-label": title };
    this.element = html("section", attributes, head, this.body, this.foot);
    byId("sidebar").before(this.element);
  }

  /** @param {(() => unknown)[]} stops each is called when the lesson closes */
  until(...stops) {
    this.#stops.push(...stops);
  }

  /**
   * Lets the arrow keys, and so a presenter's remote, turn the steps.
   * @param {(by: number) => unknown} turn
   */
  onArrows(turn) {
    /** @type {Record<string, number>} */
    const keys = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 };
    const hear = (/** @type {KeyboardEvent} */ event) => {
      const target = /** @type {Element} */ (event.target);
      const taken =
        event.altKey || event.metaKey || target.closest(".surface, dialog, input, select");
      if (keys[event.key] && !taken) turn(keys[event.key]);
    };
    addEventListener("keydown", hear);
    this.until(() => removeEventListener("keydown", hear));
  }

  /**
   * Puts where the lesson stands into the page's address, so that a reload comes back to it.
   * @param {Record<string, string>} place
   */
  locate(place) {
    const url = new URL(location.href);
    for (const key of QUERY_KEYS) url.searchParams.delete(key);
    for (const [key, value] of Object.entries(place)) url.searchParams.set(key, value);
    history.replaceState(null, "", url);
  }

  close() {
    if (!this.open) return;
    this.open = false;
    for (const stop of this.#stops) stop();
    this.marks.remove();
    this.element.remove();
    this.locate({});
    document.body.classList.remove("focused");
    this.api.hideNames(false);
    dispatchEvent(new Event("lessonchanged"));
  }
}

/**
 * Replaces what an element holds. The keyboard's focus stays on a control with the same `data-key`.
 * @param {HTMLElement} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const key = element.querySelector(":focus")?.getAttribute("data-key");
  element.replaceChildren(...html("div", {}, ...children).childNodes);
  const again = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/**
 * Asks before doing what cannot be undone.
 * @param {string} question
 * @param {string} warning
 * @param {string} no the label of the way back
 * @param {[string, () => unknown]} yes a label and the deed
 */
export function confirmFirst(question, warning, no, [label, deed]) {
  const proceed = () => {
    dialog.close();
    deed();
  };
  const ways = [button(no, () => dialog.close()), button(label, proceed, { class: "primary" })];
  const row = html("div", { class: "row" }, ...ways);
  const dialog = openDialog(question, html("p", {}, warning), row);
}

/** @param {string} markup from the server, which has made it harmless */
export function prose(markup) {
  return markup ? Object.assign(html("div", { class: "prose" }), { innerHTML: markup }) : undefined;
}

/** @type {(count: number, thing: string) => string} */
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
