// The Tours tab: what there is to take, and for the author what there is to make and to teach.

import { button, html, iconButton } from "../viewer/dom.js";
import { counted, fill, loadStyles } from "./lesson.js";
import { ask, classPath, tourPath } from "./remote.js";
import { complain, go } from "./routes.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Index, Summary} from "./remote.js" */

const ICON = "M4 6l5-2 6 2 5-2v14l-5 2-6-2-5 2zM9 4v14M15 6v14";

/**
 * @param {Api} api
 * @param {Index} index
 * @param {{open: boolean, invite: boolean}} options
 */
export async function showHome(api, index, { open, invite }) {
  await loadStyles();
  const holder = html("div", { class: "tours" });
  const tab = api.addPanel("Tours", ICON, () => holder);
  const invitation = invite && !api.atlas.author ? offer(api, index.tours[0]) : undefined;
  /** @param {() => Promise<Record<string, string>>} prepare gives the query to go to */
  const enter = async (prepare) => {
    try {
      await go(api, await prepare());
      invitation?.remove();
      tab.close();
      if (!api.atlas.author) return;
      refresh();
      // Beside an editor or a class, the viewer's first tools are of more use than this list.
      const first = document.querySelector("body:not(.focused):has(#lesson) .tabs button");
      if (first instanceof HTMLElement) first.click();
    } catch (error) {
      complain(api, error);
    }
  };
  const draw = (/** @type {Index} */ now) => fill(holder, ...contents(api, now, enter));
  const refresh = () => ask(api, "GET", tourPath(api, "index.json")).then(draw, () => {});
  draw(index);
  if (open) tab.open();
  if (api.atlas.author) addEventListener("lessonchanged", refresh);
}

/** @typedef {(prepare: () => Promise<Record<string, string>>) => unknown} Enter */

/** @param {Summary} tour */
function extent({ steps, questions }) {
  return [counted(steps, "step"), questions && counted(questions, "question")]
    .filter(Boolean)
    .join(" · ");
}

/**
 * A card over the picture, so that a first visit meets the tour.
 * @param {Api} api
 * @param {Summary} tour
 */
function offer(api, tour) {
  const card = api.addCard();
  const start = () => {
    card.remove();
    go(api, { tour: tour.id });
  };
  card.classList.add("invitation");
  card.append(
    html("p", {}, html("b", {}, tour.title), html("span", { class: "quiet" }, extent(tour))),
    button("Take the tour", start, { class: "primary" }),
    iconButton("close", "Not now", () => card.remove()),
  );
  api.onTap(() => card.remove());
  return card;
}

/** @type {(api: Api, index: Index, enter: Enter) => HTMLElement[]} */
function contents(api, { tours, classes = [] }, enter) {
  const { author, id: atlas, root } = api.atlas;
  const startClass = async () => (await ask(api, "POST", classPath(), { atlas })).id;
  const entries = tours.map((tour) => {
    const idle = { disabled: !tour.steps && "" };
    const teach = async () => ({ teach: classes[0]?.id ?? (await startClass()), tour: tour.id });
    const take = () => enter(async () => ({ tour: tour.id }));
    return html(
      "li",
      {},
      html("h3", {}, tour.title, " ", !tour.published && html("span", { class: "badge" }, "draft")),
      html("p", { class: "quiet" }, extent(tour)),
      html(
        "div",
        { class: "row" },
        button("Start", take, { class: author ? "" : "primary", ...idle }),
        author && button("Edit", () => enter(async () => ({ edit: tour.id }))),
        author && button("Teach live", () => enter(teach), idle),
      ),
    );
  });
  const list = html("ul", {}, ...entries);
  if (!author) return [list];
  const resume = classes.map(({ id, code }) =>
    button(`Go on with class ${code}`, () => enter(async () => ({ teach: id })), {
      class: "primary",
    }),
  );
  const begin = button("Start a live class", () =>
    enter(async () => ({ teach: await startClass() })),
  );
  return [
    html("h2", {}, "Tours"),
    tours.length
      ? list
      : html("p", { class: "quiet" }, "A tour is a row of views, with your words and questions."),
    making(api, enter),
    html("h2", {}, "Live class"),
    html("p", { class: "quiet" }, "Students scan a code, and their phones follow your screen."),
    html("div", { class: "menu" }, ...resume, begin),
    html(
      "p",
      {},
      html("a", { href: new URL(`author/?atlas=${atlas}`, root) }, "Results of classes and tours"),
    ),
  ];
}

/** @type {(api: Api, enter: Enter) => HTMLElement} */
function making(api, enter) {
  const create = (/** @type {unknown} */ body) =>
    enter(async () => ({ edit: (await ask(api, "POST", tourPath(api), body)).id }));
  const title = html("input", {
    placeholder: "Title of a new tour",
    "aria-label": "Title of a new tour",
    maxlength: 200,
    required: "",
  });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    create({ title: title.value });
  };
  const onchange = async () => {
    if (file.files?.[0]) await create(file.files[0]);
    file.value = "";
  };
  const file = html("input", { type: "file", accept: ".json", hidden: "", onchange });
  return html(
    "div",
    {},
    html(
      "form",
      { class: "copy", onsubmit },
      title,
      html("button", { class: "primary" }, "Create"),
    ),
    html(
      "p",
      {},
      button("Or open a tour file", () => file.click(), { class: "link" }),
      file,
    ),
  );
}
