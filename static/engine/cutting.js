// Clipping planes and moved pieces for the 3D panel, which Neuroglancer lacks. Its shaders are
// matched by their text, so the client's version is pinned and the tests look at pixels.

/**
 * A part of the specimen, in Neuroglancer's coordinates.
 * @typedef {object} Piece
 * @property {number[][]} planes at most two; it holds the points where a·x + b·y + c·z + d ≥ 0
 * @property {DOMMatrix} placement where it is drawn
 * @property {(direction: number[]) => number[]} turnBack undoes the placement's rotation
 */

const CLIP = `uniform highp vec4 uKept[2];
void main() {
  highp vec4 at = vec4(gl_FragCoord.xyz, 1.0);
  if (dot(uKept[0], at) < 0.0 || dot(uKept[1], at) < 0.0) discard;`;

// A section in 3D would hide everything behind its rectangle, so its background is left out. Pale
// tissue goes with a bright slide, which is worth it only where there are surfaces to be seen.
const FACE_TEST = /if \(sampledColor\.a == 0\.0\) \{(\s*discard;)/;
/** @param {boolean} surfaces */
const keyedFaceTest = (surfaces) => `vec3 contrast = abs(sampledColor.rgb - uBackgroundColor.rgb);
float faintest = mix(0.06, ${surfaces ? "0.13" : "0.0"}, uBackgroundColor.r);
if (sampledColor.a == 0.0 || max(contrast.r, max(contrast.g, contrast.b)) < faintest) {$1`;

const UNCUT = new Float32Array(8);

export class Cutter {
  /** @type {Piece[]} none for the whole specimen */
  pieces = [];
  #kept = UNCUT;
  #wrapped = new WeakSet();

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {boolean} surfaces whether the atlas has any
   */
  constructor(gl, surfaces) {
    const shaderSource = gl.shaderSource.bind(gl);
    gl.shaderSource = (shader, text) => {
      const surface = text.includes("uPickID") && /out_pickId|v4f_fragData1/.test(text);
      const clipped = surface ? text.replace(/void main\(\)\s*\{/, CLIP) : text;
      shaderSource(shader, clipped.replace(FACE_TEST, keyedFaceTest(surfaces)));
    };
    const useProgram = gl.useProgram.bind(gl);
    const locations = new WeakMap();
    gl.useProgram = (program) => {
      useProgram(program);
      if (!program) return;
      if (!locations.has(program)) locations.set(program, gl.getUniformLocation(program, "uKept"));
      if (locations.get(program)) gl.uniform4fv(locations.get(program), this.#kept);
    };
  }

  /**
   * Makes a 3D panel draw its surfaces and sections once for each piece.
   * @param {any} panel
   */
  attach(panel) {
    const { drawWithPicking, drawSliceViews } = panel;
    panel.drawWithPicking = (/** @type {unknown} */ picking) => {
      for (const layer of panel.visibleLayerTracker.visibleLayers.keys()) this.#wrap(layer);
      return drawWithPicking.call(panel, picking);
    };
    panel.drawSliceViews = (/** @type {any} */ context) => {
      const lit = { ...context, ambientLighting: 0.75, directionalLighting: 0.25 };
      this.#eachPiece(lit, (placed) => drawSliceViews.call(panel, placed));
    };
  }

  /** @param {any} layer */
  #wrap(layer) {
    if (layer.isVolumeRendering || this.#wrapped.has(layer)) return;
    this.#wrapped.add(layer);
    const draw = layer.draw.bind(layer);
    layer.draw = (/** @type {any} */ context, /** @type {unknown} */ attachment) => {
      const lit = { ...context, ambientLighting: 0.3, directionalLighting: 0.7 };
      this.#eachPiece(lit, (placed) => draw(placed, attachment));
    };
  }

  /**
   * @param {any} context
   * @param {(context: any) => void} draw
   */
  #eachPiece(context, draw) {
    if (this.pieces.length === 0) draw(context);
    const camera = context.projectionParameters;
    for (const { planes, placement, turnBack } of this.pieces) {
      const toClip = DOMMatrix.fromFloat32Array(camera.viewProjectionMat).multiply(placement);
      this.#kept = planesOnScreen(planes, toClip, camera.width, camera.height);
      draw({
        ...context,
        lightDirection: turnBack([...context.lightDirection]),
        projectionParameters: { ...camera, viewProjectionMat: toClip.toFloat32Array() },
      });
    }
    this.#kept = UNCUT;
  }
}

/**
 * Planes as a fragment shader can test them, against `gl_FragCoord`.
 * @param {number[][]} planes
 * @param {DOMMatrix} toClip
 * @param {number} width
 * @param {number} height
 */
function planesOnScreen(planes, toClip, width, height) {
  const fromWindow = toClip
    .inverse()
    .translate(-1, -1, -1)
    .scale(2 / width, 2 / height, 2)
    .toFloat64Array();
  const kept = new Float32Array(8);
  planes.forEach((plane, index) => {
    for (let column = 0; column < 4; column++) {
      kept[4 * index + column] = plane.reduce(
        (sum, a, i) => sum + a * fromWindow[4 * column + i],
        0,
      );
    }
  });
  return kept;
}
