// How students get into a class: its QR code and join code, small in the panel or large on the wall.

import { button, html, openDialog } from "../viewer/dom.js";
import { counted } from "./lesson.js";
import { classPath } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Desk} from "./teacher.js" */

const ONLY_HERE =
  "Phones cannot reach this address. Stop the server, start it again with --lan, and reload this page.";

export class Door {
  #counts = [html("span", { class: "count" }), html("p", { class: "count", role: "status" })];
  #api;
  #desk;

  /**
   * @param {Api} api
   * @param {Desk} desk
   */
  constructor(api, desk) {
    this.#api = api;
    this.#desk = desk;
    const words = html("span", {}, this.#code(), this.#counts[0]);
    this.element = button(this.#picture(), () => this.open(), {
      class: "door",
      title: "Show the code large",
    });
    this.element.append(words);
  }

  /** @param {Desk} desk */
  count({ present, following }) {
    const away = present - following;
    const here = present ? `${counted(present, "student")} here` : "Nobody here yet";
    this.#counts[0].textContent = away ? `${here} · ${away} exploring` : here;
    this.#counts[1].textContent = here;
  }

  open() {
    const { url, code, reaches_phones } = this.#desk;
    const address = url.slice(0, -code.length - 1).replace(/^https:\/\//, "");
    const dialog = openDialog(
      "Join the class",
      html(
        "div",
        { class: "wall" },
        this.#picture(),
        html(
          "div",
          {},
          html("p", {}, "Scan with your phone's camera, or open"),
          html("p", { class: "address" }, address),
          html("p", {}, "and type"),
          this.#code(),
          this.#counts[1],
          !reaches_phones && html("p", { class: "verdict wrong" }, ONLY_HERE),
          button("Begin", () => dialog.close(), { class: "primary", autofocus: "" }),
        ),
      ),
    );
    dialog.classList.add("projected");
  }

  #picture() {
    const src = new URL(classPath(this.#desk.id, "qr.svg"), this.#api.atlas.root);
    return html("img", { src, alt: "QR code to join the class" });
  }

  #code() {
    const { code } = this.#desk;
    return html("b", { class: "join-code" }, `${code.slice(0, 3)} ${code.slice(3)}`);
  }
}
