// The end of a tour with questions: the score, and the ways to hand it to a teacher.

import { button, html } from "../viewer/dom.js";
import { fill } from "./lesson.js";
import { ask, tourPath } from "./remote.js";
import { complain } from "./routes.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Attempt} from "./player.js" */
/** @import {Tour} from "./remote.js" */

const LONGEST_NAME = 60;

/**
 * @param {Api} api
 * @param {Tour} tour
 * @param {{value: Attempt, keep: () => void}} attempt
 * @param {() => void} again
 */
export function scoreSheet(api, tour, attempt, again) {
  const verdicts = tour.steps.filter((s) => s.question).map(({ id }) => attempt.value.verdicts[id]);
  const score = verdicts.filter((verdict) => verdict?.correct).length;
  const lines = verdicts.map((verdict, index) =>
    verdict
      ? html(
          "li",
          { class: verdict.correct ? "right" : "wrong" },
          `${verdict.correct ? "✓" : "✗"} ${verdict.solution.structure.name}`,
        )
      : html("li", {}, `Question ${index + 1} was skipped`),
  );
  const rows = verdicts.map((verdict, index) => [
    index + 1,
    verdict?.solution.structure.name ?? "",
    verdict?.given ?? "",
    Number(verdict?.correct ?? 0),
  ]);
  const header = ["Question", "Structure", "Your answer", "Points"];
  const save = () => saveCsv(`${tour.id}-results.csv`, [header, ...rows]);
  const kept = api.atlas.served && !api.atlas.author && verdicts.some(Boolean);
  return html(
    "div",
    {},
    html("h3", { class: "score" }, `You got ${score} of ${verdicts.length}`),
    html("ul", { class: "marked" }, ...lines),
    kept && handIn(api, tour, attempt),
    html("div", { class: "row" }, button("Try again", again), button("Download results", save)),
  );
}

/**
 * @param {Api} api
 * @param {Tour} tour
 * @param {{value: Attempt, keep: () => void}} attempt
 */
function handIn(api, tour, attempt) {
  const holder = html("div");
  const thank = () =>
    fill(holder, html("p", { role: "status" }, `Handed in as ${attempt.value.name}.`));
  const send = async (/** @type {string} */ name) => {
    await ask(api, "PUT", tourPath(api, tour.id, "students", attempt.value.student), { name });
    attempt.value.name = name;
    attempt.keep();
    thank();
  };
  if (attempt.value.name) thank();
  else holder.append(nameForm(api, "If this is for a class, give your name", "Hand in", send));
  return holder;
}

/**
 * @param {Api} api
 * @param {string} label
 * @param {string} action
 * @param {(name: string) => Promise<unknown>} send
 * @param {HTMLElement} [other] a second button
 */
export function nameForm(api, label, action, send, other) {
  const limits = { maxlength: LONGEST_NAME, required: "", pattern: ".*\\S.*" };
  const input = html("input", { id: "student-name", autocomplete: "name", ...limits });
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    send(input.value.trim()).catch((error) => complain(api, error));
  };
  return html(
    "form",
    { class: "field", onsubmit },
    html("label", { for: input.id, class: "quiet" }, label),
    html("div", { class: "copy" }, input, html("button", { class: "primary" }, action), other),
  );
}

/**
 * @param {string} name
 * @param {(string | number)[][]} rows
 */
function saveCsv(name, rows) {
  // As in atlas/spreadsheets.py, an apostrophe keeps a spreadsheet from running text as a formula.
  const cell = (/** @type {string | number} */ value) =>
    typeof value === "number"
      ? value
      : `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const text = `\ufeff${rows.map((row) => `${row.map(cell).join(",")}\n`).join("")}`;
  const href = `data:text/csv;charset=utf-8,${encodeURIComponent(text)}`;
  html("a", { href, download: name }).click();
}
