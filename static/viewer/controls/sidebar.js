// Tabs and their panels: a column on a large screen, and a sheet that slides up on a phone.

import { button, byId, html, icon } from "../dom.js";

/** @import {App} from "../app.js" */

export class Sidebar {
  #tabs = html("nav", { class: "tabs", "aria-label": "Tools" });
  #sheet = html("div", { class: "sheet" });
  /** @type {{tab: HTMLElement, panel: HTMLElement, build?: () => HTMLElement}[]} */
  #entries = [];

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    byId("sidebar").append(this.#tabs, this.#sheet);
    byId("sidebar").addEventListener("keydown", ({ key }) => key === "Escape" && this.close());
    this.#show(-1);
  }

  /**
   * @param {string} label
   * @param {string} iconName
   * @param {() => HTMLElement} build called when the tab is first opened
   */
  add(label, iconName, build) {
    const index = this.#entries.length;
    const toggle = () => (panel.hidden ? this.#show(index) : this.close());
    const tab = button(icon(iconName), toggle, { "aria-expanded": "false" });
    const panel = html("section", { "aria-label": label, hidden: "" });
    tab.append(label);
    this.#entries.push({ tab, panel, build });
    this.#tabs.append(tab);
    this.#sheet.append(panel);
    if (index === 0 && !this.app.isCompact()) this.#show(0);
    return { open: () => this.#show(index), close: () => panel.hidden || this.close() };
  }

  /** Gives a phone's screen back to the picture. A large screen has room for both. */
  close() {
    if (this.app.isCompact()) this.#show(-1);
  }

  /** @param {number} index */
  #show(index) {
    this.#sheet.hidden = index < 0;
    this.#entries.forEach((entry, i) => {
      entry.tab.setAttribute("aria-expanded", String(i === index));
      entry.panel.hidden = i !== index;
      if (i !== index || !entry.build) return;
      entry.panel.append(entry.build());
      entry.build = undefined;
    });
  }
}
