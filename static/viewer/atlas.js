// The atlas as the page describes it (see server/page_data.py). Lengths are nanometres.

import { Hierarchy } from "./hierarchy.js";
import { dot, transform, turnOf, unit } from "./vectors.js";

/** @import {Vector} from "./vectors.js" */
/**
 * @typedef {object} Structure
 * @property {number} id
 * @property {string} name
 * @property {string} color
 * @property {number} [parent]
 * @property {string} [acronym]
 * @property {string} [description]
 * @property {boolean} [unnamed] an id that no table names
 * @property {number} [voxels] its own, without its children's
 * @property {Vector[]} [bounds_nm]
 * @property {Vector} [inside_nm]
 * @property {number} [mesh_id] it with all its children; its own voxels are mesh `id`
 */
/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {"image" | "labels"} kind
 * @property {string} description
 * @property {boolean} computed
 * @property {string} data
 * @property {string} dtype
 * @property {Vector} voxel_size_nm
 * @property {number[][]} to_frame the first three rows of the matrix from layer space
 * @property {boolean} on_sections
 * @property {number[]} missing_sections
 * @property {string[]} made_from
 * @property {{name: string, color: string, window: number[], limits: number[]}[]} channels
 * @property {boolean} rgb
 * @property {boolean} brightfield
 * @property {boolean} projection
 * @property {{channels: number[], blocks: string, planes: string}[]} display
 * @property {Structure[]} structures
 * @property {string | null} coverage
 * @property {string | null} meshes
 * @property {string | null} skeletons
 * @property {string | null} properties
 */
/**
 * @typedef {object} FirstView
 * @property {Vector[]} bounds
 * @property {Vector[]} solid_bounds
 * @property {Vector} position
 * @property {Vector[]} section_axes
 * @property {Vector[]} solid_axes
 * @property {import("./camera.js").PanelName} native_panel
 * @property {string[]} images
 * @property {Record<string, number[]>} opened
 * @property {Record<string, import("./hierarchy.js").Showing["looks"]>} looks
 * @property {number} most_meshes
 */
/**
 * @typedef {object} PageData
 * @property {string} id
 * @property {string} title
 * @property {string} root the site's, relative to the page
 * @property {string} data the folder of the volumes, relative to the root
 * @property {boolean} api whether an Atlaspress server is behind the page
 * @property {boolean} author whether the visitor has signed in as the author
 * @property {boolean} reaches_phones
 * @property {string | null} public_url
 * @property {string[]} worker_scripts relative to the page
 * @property {string[]} extensions modules to start, relative to the page
 * @property {Layer[]} layers
 * @property {string} reference the name of the layer whose voxels views count in
 * @property {Record<string, [number, string]>} dimensions
 * @property {number[][]} to_world the first three rows of the matrix from the view frame
 * @property {boolean} oriented whether world space is RAS
 * @property {{first: number, last: number, step: number, absent: number[]} | null} sections
 * @property {FirstView} first_view
 * @property {Record<string, unknown>} infos
 * @property {{state: unknown, caption: string} | null} shared the view of the link that led here
 */

const DIRECTIONS = [
  ["Left", "Right"],
  ["Posterior", "Anterior"],
  ["Inferior", "Superior"],
];
const PLANES = ["Sagittal", "Coronal", "Axial"];
const NEAR_AXIS = 0.75; // the cosine within which a direction takes an axis's name

export class Atlas {
  /** @param {PageData} page */
  constructor(page) {
    this.page = page;
    this.root = new URL(page.root, location.href);
    this.first = page.first_view;
    this.images = page.layers.filter((layer) => layer.kind === "image");
    this.labels = page.layers.filter((l) => l.kind === "labels").map((l) => new Hierarchy(l));
    this.reference = /** @type {Layer} */ (page.layers.find((l) => l.name === page.reference));
    this.voxel = this.reference.voxel_size_nm;
    this.origin = transform(this.reference.to_frame, [0, 0, 0]);
    /** The direction in which the reference layer's planes are counted. */
    this.stacking = [0, 0, Math.sign(this.reference.to_frame[2][2])];
    this.sectionTurn = turnOf(this.first.section_axes);
    this.hasMeshes = this.labels.some(({ layer }) => layer.meshes);
  }

  /** @param {string} address of a volume, or of meshes */
  url(address) {
    return new URL(this.page.data + address, this.root).href;
  }

  /** @param {unknown} name */
  hierarchy(name) {
    return this.labels.find(({ layer }) => layer.name === name);
  }

  /**
   * The thickness of one plane of voxels across a direction.
   * @param {Vector} direction
   */
  stepAlong(direction) {
    return 1 / Math.hypot(...direction.map((part, axis) => part / this.voxel[axis]));
  }

  /**
   * The anatomical name of a direction, and of the plane across it, where there is one.
   * @param {Vector} direction
   */
  anatomy(direction) {
    const ras = unit(this.page.to_world.map((row) => dot(direction, row)));
    const axis = ras.findIndex((part) => Math.abs(part) > NEAR_AXIS);
    if (axis < 0 || !this.page.oriented) return undefined;
    return { direction: DIRECTIONS[axis][Number(ras[axis] > 0)], plane: PLANES[axis] };
  }
}
