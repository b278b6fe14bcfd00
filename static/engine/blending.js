/**
 * Neuroglancer's silhouettes vanish where a surface faces the eye. With a little left there, a faded
 * structure looks like glass: its shape is clear, and so is what lies within.
 * @param {WebGL2RenderingContext} gl
 */
export function drawSilhouettesAsGlass(gl) {
  const shaderSource = gl.shaderSource.bind(gl);
  const rim = "pow(1.0 - absCosAngle, uSilhouettePower)";
  gl.shaderSource = (shader, text) =>
    shaderSource(shader, text.replace(rim, `mix(0.17, 1.0, ${rim})`));
}

/**
 * Neuroglancer adds translucent surfaces up in 32-bit floats, which iPhones cannot blend.
 * Half floats, which every WebGL 2 device blends, look the same.
 * @param {WebGL2RenderingContext} gl
 */
export function blendInHalfFloatsIfNeeded(gl) {
  if (gl.getExtension("EXT_float_blend")) return;
  const texImage2D = /** @type {(...values: unknown[]) => void} */ (gl.texImage2D.bind(gl));
  gl.texImage2D = (/** @type {unknown[]} */ ...values) => {
    const target = values[2] === gl.RGBA32F && values[8] === null;
    texImage2D(...(target ? values.with(2, gl.RGBA16F) : values));
  };
}
