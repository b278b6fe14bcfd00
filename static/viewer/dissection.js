// The geometry of a cut: which pieces are left, where each is drawn, and the tissue on its faces.

import { outline, panelTurn } from "./camera.js";
import * as v from "./vectors.js";

/** @import {Atlas} from "./atlas.js" */
/** @import {Camera, Face} from "../engine/engine.js" */
/** @import {Cut, Scene} from "./scene.js" */

const SPINE_GAP = 1.02;
const FACE_PIXELS = 1024;

/**
 * The directions across and down a plane, so that the specimen stands upright on it.
 * @param {Atlas} atlas
 * @param {v.Vector} normal
 */
function axesAcross({ first }, normal) {
  const [, upright, inward] = first.section_axes;
  const guide = Math.abs(v.dot(upright, normal)) > 0.9 ? inward : upright;
  const down = v.unit(v.add(guide, normal, -v.dot(guide, normal)));
  return [v.cross(down, normal), down];
}

/** @type {(point: v.Vector, origin: v.Vector, normal: v.Vector) => v.Vector} */
const onPlane = (point, origin, normal) =>
  v.add(point, normal, v.dot(v.subtract(origin, point), normal));

/** What is left on the near side of up to two planes, turned about a pivot and then shifted. */
class Piece {
  /**
   * @param {{point: v.Vector, normal: v.Vector}[]} cuts
   * @param {v.Turn} [turn]
   * @param {v.Vector} [pivot]
   * @param {v.Vector} [shift]
   */
  constructor(cuts, turn = [0, 0, 0, 1], pivot = [0, 0, 0], shift = [0, 0, 0]) {
    this.cuts = cuts;
    this.planes = cuts.map(({ point, normal }) => [...v.scale(normal, -1), v.dot(point, normal)]);
    const offset = v.subtract(v.add(pivot, shift), v.rotate(turn, pivot));
    /** @type {(point: v.Vector) => v.Vector} */
    this.place = (point) => v.add(v.rotate(turn, point), offset);
    /** @type {(direction: v.Vector) => v.Vector} */
    this.turnBack = (direction) => v.rotate(v.reverse(turn), direction);
    /** @type {(point: v.Vector) => v.Vector} */
    this.putBack = (point) => this.turnBack(v.subtract(point, offset));
    this.placement = new DOMMatrix([
      ...v.axesOf(turn).flatMap((axis) => [...axis, 0]),
      ...offset,
      1,
    ]);
  }

  /**
   * @param {v.Vector} point
   * @param {number} slack
   */
  holds(point, slack) {
    return this.planes.every((plane) => v.dot(point, plane) + plane[3] >= -slack);
  }
}

export class Dissection {
  /** @type {Piece[]} */
  pieces = [];

  /**
   * @param {Atlas} atlas
   * @param {Cut | null} cut
   */
  constructor(atlas, cut) {
    this.atlas = atlas;
    this.cut = cut;
    if (!cut) return;
    const { point, normal, thickness, mode } = cut;
    const back = v.scale(normal, -1);
    if (mode === "plane") this.pieces = [new Piece([{ point, normal }])];
    if (mode === "slab") {
      const sides = [normal, back].map((n) => ({
        point: v.add(point, n, thickness / 2),
        normal: n,
      }));
      this.pieces = [new Piece(sides)];
    }
    if (mode === "book") {
      const { spine, across, reach } = bookOf(atlas, cut);
      const half = (cut.angle * Math.PI) / 360;
      const shift = v.scale(across, -reach * Math.sin(half));
      this.pieces = [normal, back].map(
        (n) =>
          new Piece([{ point, normal: n }], v.turnAbout(v.cross(across, n), half), spine, shift),
      );
    }
  }

  /**
   * Where a point of the specimen is drawn in 3D, unless it is cut away.
   * @param {v.Vector} point
   */
  place(point) {
    if (!this.cut) return point;
    const slack = this.atlas.stepAlong(this.cut.normal) / 2;
    const piece =
      this.pieces.find((p) => p.holds(point, 0)) ?? this.pieces.find((p) => p.holds(point, slack));
    return piece?.place(point);
  }

  /**
   * The point of the specimen that is drawn at a place.
   * @param {v.Vector} place
   */
  putBack(place) {
    if (this.cut?.mode !== "book") return place;
    return this.pieces[this.pieces[0].holds(place, 0) ? 0 : 1].putBack(place);
  }

  /**
   * The tissue to show in 3D: on the cut's faces, or else on the three planes of section.
   * @param {Scene} scene
   * @param {Camera} camera
   * @returns {Face[]}
   */
  faces({ planes }, camera) {
    const { atlas, cut } = this;
    const normals = /** @type {const} */ (["xy", "xz", "yz"]).map(
      (panel) => v.axesOf(panelTurn(panel, camera))[2],
    );
    const sections = normals.map((normal) => ({ point: camera.position, normal }));
    return (cut ? this.pieces[0].cuts : planes ? sections : []).map(({ point, normal }) => {
      const [across, down] = axesAcross(atlas, normal);
      const middle = v.mix(atlas.first.bounds[0], atlas.first.bounds[1], 0.5);
      const whole =
        2 * Math.max(...[across, down].map((d) => v.span(atlas.first.bounds, d, middle)[1]));
      // Zoomed in, the face's pixels are spent on what is in view.
      const side = cut?.mode === "book" ? whole : Math.min(whole, 3 * camera.solidHeight);
      const centre = onPlane(side < whole ? camera.position : middle, point, normal);
      return { centre, turn: v.turnOf([across, down, normal]), side, pixels: FACE_PIXELS };
    });
  }
}

/**
 * @param {Atlas} atlas
 * @param {Cut} cut
 */
function bookOf(atlas, { point, normal }) {
  const [low, high] = atlas.images.length ? atlas.first.bounds : atlas.first.solid_bounds;
  const centre = onPlane(v.mix(low, high, 0.5), point, normal);
  const [across, down] = axesAcross(atlas, normal);
  const reach = SPINE_GAP * v.span([low, high], across, centre)[1];
  const height = v.span([low, high], down, centre)[1];
  return { centre, across, down, reach, height, spine: v.add(centre, across, reach) };
}

/**
 * How to look at a cut: obliquely at a plane or a slab, and squarely into a book.
 * @param {Atlas} atlas
 * @param {Cut} cut
 * @returns {{position?: v.Vector, solidTurn: v.Turn, points: v.Vector[]}} with the points to fit
 */
export function viewpoint(atlas, cut) {
  const box = outline(atlas.first.solid_bounds);
  const { centre, across, down, reach, height } = bookOf(atlas, cut);
  if (cut.mode === "book") {
    const points = [v.add(v.add(centre, cut.normal, 2 * reach), down, height)];
    return { position: centre, solidTurn: v.turnOf([v.cross(down, across), down, across]), points };
  }
  const square = v.turnOf([v.scale(across, -1), down, v.scale(cut.normal, -1)]);
  const aside = v.compose(v.turnAbout([0, 1, 0], -0.5), v.turnAbout([1, 0, 0], -0.25));
  return { solidTurn: v.compose(square, aside), points: box };
}
