// Neuroglancer draws one pixel for each CSS pixel. This gives it the screen's own pixels, while
// zoom stays counted in CSS pixels, so that a view means the same on every screen.

const MOST_PIXELS = 5e6;

/**
 * The canvas's pixels along one CSS pixel.
 * @param {HTMLCanvasElement} canvas
 */
export function density(canvas) {
  const affordable = Math.sqrt(MOST_PIXELS / (canvas.offsetWidth * canvas.offsetHeight));
  return Math.max(1, Math.min(devicePixelRatio, affordable));
}

/** @param {any} display */
export function sharpenCanvas(display) {
  display.ensureBoundsUpdated = () => {
    if (display.boundsGeneration === display.resizeGeneration) return;
    const { canvas } = display;
    const factor = density(canvas);
    canvas.width = Math.round(canvas.offsetWidth * factor);
    canvas.height = Math.round(canvas.offsetHeight * factor);
    display.canvasRect = display.rootRect = canvas.getBoundingClientRect();
    display.boundsGeneration = display.resizeGeneration;
  };
}

/**
 * Replaces the bounds of every panel: those of the class at the root of this one's.
 * @param {any} panel
 */
export function sharpenPanels(panel) {
  let root = panel;
  while (!Object.hasOwn(root, "setGLClippedViewport")) root = Object.getPrototypeOf(root);
  root.ensureBoundsUpdated = updateBounds;
}

/** @this {any} */
function updateBounds() {
  const display = this.context;
  display.ensureBoundsUpdated();
  if (this.boundsGeneration === display.boundsGeneration) return;
  this.boundsGeneration = display.boundsGeneration;
  const box = this.element.getBoundingClientRect();
  const origin = display.canvasRect;
  const factor = density(display.canvas);
  const [left, right] = [box.left, box.right].map((x) => Math.round((x - origin.left) * factor));
  const [top, bottom] = [box.top, box.bottom].map((y) => Math.round((y - origin.top) * factor));
  this.canvasRelativeLogicalLeft = this.canvasRelativeClippedLeft = left;
  this.canvasRelativeLogicalTop = this.canvasRelativeClippedTop = top;
  Object.assign(this.renderViewport, {
    width: right - left,
    height: bottom - top,
    logicalWidth: box.width,
    logicalHeight: box.height,
    visibleLeftFraction: 0,
    visibleTopFraction: 0,
    visibleWidthFraction: 1,
    visibleHeightFraction: 1,
  });
}
