// The structures of one label layer, and how a scene shows them.

import { exactId } from "../engine/ids.js";
import { corners, transform } from "./vectors.js";

/** @import {Layer, Structure} from "./atlas.js" */
/** @typedef {"solid" | "faded" | "hidden"} Look */
/**
 * A structure looks as `looks` says of it, or of its nearest ancestor there, or else as `all`.
 * @typedef {object} Showing
 * @property {Look} all
 * @property {Record<number, Look>} looks
 * @property {number[]} opened parents that are drawn as their parts rather than as one piece
 * @property {boolean} lines whether centre lines are drawn
 */

export class Hierarchy {
  /** @type {Map<number, Structure>} */
  byId = new Map();
  /** @type {Map<number, Structure>} */
  byMesh = new Map();
  /** @type {Map<number | undefined, Structure[]>} */
  #children = new Map();

  /** @param {Layer} layer */
  constructor(layer) {
    this.layer = layer;
    for (const structure of layer.structures) {
      this.byId.set(structure.id, structure);
      if (structure.voxels) this.byMesh.set(structure.id, structure);
      this.byMesh.set(structure.mesh_id ?? structure.id, structure);
      if (!this.#children.has(structure.parent)) this.#children.set(structure.parent, []);
      this.#children.get(structure.parent)?.push(structure);
    }
    const ids = [...this.byId.values()].filter((structure) => structure.voxels);
    /** The one structure of a layer that is a plain mask. */
    this.mask = ids.length === 1 ? ids[0] : undefined;
  }

  /** @param {Structure} [parent] none for the top level */
  children(parent) {
    return this.#children.get(parent?.id) ?? [];
  }

  /**
   * A structure and all below it.
   * @param {Structure} structure
   * @returns {Structure[]}
   */
  family(structure) {
    return [structure, ...this.children(structure).flatMap((child) => this.family(child))];
  }

  /**
   * A structure and all above it, nearest first.
   * @param {Structure | undefined} structure
   * @returns {Structure[]}
   */
  lineage(structure) {
    return structure ? [structure, ...this.lineage(this.byId.get(structure.parent ?? -1))] : [];
  }

  /**
   * @param {Showing} showing
   * @param {Structure} structure
   * @returns {Look}
   */
  look(showing, structure) {
    const parent = this.byId.get(structure.parent ?? -1);
    return showing.looks[structure.id] ?? (parent ? this.look(showing, parent) : showing.all);
  }

  /**
   * Gives a structure and all below it one look.
   * @param {Showing} showing
   * @param {Structure} structure
   * @param {Look} look
   */
  setLook(showing, structure, look) {
    for (const { id } of this.family(structure)) delete showing.looks[id];
    if (this.look(showing, structure) !== look) showing.looks[structure.id] = look;
  }

  /**
   * The structures with voxels of their own that are not hidden.
   * @param {Showing} showing
   * @param {Iterable<Structure>} [among]
   */
  shown(showing, among = this.byId.values()) {
    return [...among].filter((s) => s.voxels && this.look(showing, s) !== "hidden");
  }

  /**
   * The fewest meshes that draw a showing: a parent is one piece unless it is opened or mixed.
   * @param {Showing} showing
   */
  meshes(showing) {
    const named = Object.keys(showing.looks).map((id) => this.byId.get(exactId(id)));
    const mixed = named.flatMap((structure) => this.lineage(structure).slice(1));
    const apart = new Set([...showing.opened, ...mixed.map(({ id }) => id)]);
    /** @type {(structure: Structure) => {structure: Structure, mesh: number, look: Look}[]} */
    const piecesOf = (structure) => {
      const look = this.look(showing, structure);
      if (!apart.has(structure.id)) {
        return [{ structure, mesh: structure.mesh_id ?? structure.id, look }];
      }
      const own = structure.voxels ? [{ structure, mesh: structure.id, look }] : [];
      return [...own, ...this.children(structure).flatMap(piecesOf)];
    };
    return this.children()
      .flatMap(piecesOf)
      .filter(({ look }) => look !== "hidden");
  }

  /**
   * A point within a structure and the corners of its box, in the view frame.
   * @param {Structure} structure
   */
  place({ inside_nm, bounds_nm }) {
    if (!inside_nm || !bounds_nm) return undefined;
    const rows = this.layer.to_frame;
    const box = corners(bounds_nm).map((corner) => transform(rows, corner));
    return { inside: transform(rows, inside_nm), corners: box };
  }

  /**
   * In cubic nanometres, with its children.
   * @param {Structure} structure
   */
  volume(structure) {
    const voxels = this.family(structure).reduce((sum, member) => sum + (member.voxels ?? 0), 0);
    return this.layer.voxel_size_nm.reduce((product, side) => product * side, voxels);
  }
}
