// Judging an answer in a tour. The server does it; on a static site, the browser has to.

import { add, cross, scale, unit } from "../viewer/vectors.js";
import { ask, tourPath } from "./remote.js";

/** @import {Api} from "../viewer/controls/api.js" */
/** @import {Named} from "../viewer/naming.js" */
/** @import {Answer, Step, Verdict} from "./remote.js" */

const NOTHING = "(no structure)";
const RINGS = 4;
const SPOKES = 16;

/**
 * @param {Api} api
 * @param {{tour: string, step: Step, student: string}} sitting
 * @param {Answer} answer
 * @param {Named[]} touched what the viewer found under a tap
 * @returns {Promise<Verdict>}
 */
export async function judge(api, { tour, step, student }, answer, touched) {
  const { solution, accepted = [] } = step.question ?? {};
  if (!solution) {
    return ask(api, "POST", tourPath(api, tour, "answers"), { student, step: step.id, answer });
  }
  const { name } = solution.structure;
  if (answer.choice) return { given: answer.choice, correct: answer.choice === name, solution };
  const near = [...touched];
  if (answer.normal) {
    // The browser knows only the labels that it shows, and the question may have hidden these.
    api.highlight(solution.structure);
    await api.whenSharp();
    near.push(...underFingertip(api, answer).flatMap(api.structuresAt));
  }
  const correct = near.some((one) =>
    accepted.some(([layer, id]) => layer === one.layer && id === one.id),
  );
  return { given: correct ? name : (near[0]?.name ?? NOTHING), correct, solution };
}

/**
 * Points that fill a fingertip on a section, from its middle outward.
 * @type {(api: Api, answer: Answer) => number[][]}
 */
function underFingertip(api, { point = [], normal = [], reach_nm = 0 }) {
  const across = unit(cross(normal, Math.abs(normal[0]) < 0.9 ? [1, 0, 0] : [0, 1, 0]));
  const along = cross(normal, across);
  const ring = Array.from({ length: RINGS * SPOKES }, (_, index) => {
    const radius = (reach_nm * (1 + Math.floor(index / SPOKES))) / RINGS;
    const angle = (2 * Math.PI * index) / SPOKES;
    const nm = scale(add(scale(across, Math.cos(angle)), along, Math.sin(angle)), radius);
    return point.map((value, axis) => value + nm[axis] / api.atlas.voxelNm[axis]);
  });
  return [point, ...ring];
}
