// From a query, such as `?tour=…&step=…`, to what it opens.

import { loadStyles } from "./lesson.js";

/** @import {Api} from "../viewer/controls/api.js" */

/**
 * @param {Api} api
 * @param {Record<string, string | undefined>} query
 */
export async function go(api, query) {
  api.notify("lesson");
  try {
    await loadStyles();
    if (query.class) await (await import("./student.js")).attend(api, query.class);
    else if (query.teach) await (await import("./teacher.js")).teach(api, query.teach, query.tour);
    else if (query.edit) await (await import("./editor.js")).edit(api, query.edit, query.step);
    else if (query.tour) await (await import("./player.js")).play(api, query.tour, query);
  } catch (error) {
    complain(api, error);
  }
}

/**
 * @param {Api} api
 * @param {unknown} error
 */
export function complain(api, error) {
  const { message } = /** @type {Error} */ (error);
  api.notify("lesson", message, ["OK", () => api.notify("lesson")]);
}
