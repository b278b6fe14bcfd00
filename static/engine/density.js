// Neuroglancer draws one pixel for each CSS pixel. This gives it the screen's own pixels, while
// zoom stays counted in CSS pixels, so that a view means the same on every screen.

const MOST_PIXELS = 5e6;

export class Density {
  #display;
  #wanted = false;

  /** @param {any} display */
  constructor(display) {
    this.#display = display;
    display.ensureBoundsUpdated = () => this.#sizeCanvas();
  }

  /** The canvas's pixels along one CSS pixel. */
  get factor() {
    const { offsetWidth, offsetHeight } = this.#display.canvas;
    const affordable = Math.sqrt(MOST_PIXELS / (offsetWidth * offsetHeight));
    return this.#wanted ? Math.max(1, Math.min(devicePixelRatio, affordable)) : 1;
  }

  /** Until this is called the canvas stays coarse, so that the first picture is drawn sooner. */
  sharpen() {
    this.#wanted = true;
    if (this.factor > 1) this.#display.resizeCallback();
  }

  /**
   * Replaces the bounds of every panel: those of the class at the root of this one's.
   * @param {any} panel
   */
  attach(panel) {
    let root = panel;
    while (!Object.hasOwn(root, "setGLClippedViewport")) root = Object.getPrototypeOf(root);
    this.#display.resizeObserver.observe(panel.element);
    panel.monitorState.addedToResizeObserver = true;
    const density = this;
    root.ensureBoundsUpdated = function () {
      density.#sizePanel(this);
    };
  }

  #sizeCanvas() {
    const display = this.#display;
    if (display.boundsGeneration === display.resizeGeneration) return;
    const { canvas } = display;
    const width = Math.round(canvas.offsetWidth * this.factor);
    const height = Math.round(canvas.offsetHeight * this.factor);
    if (width !== canvas.width || height !== canvas.height)
      Object.assign(canvas, { width, height });
    display.canvasRect = display.rootRect = canvas.getBoundingClientRect();
    display.boundsGeneration = display.resizeGeneration;
  }

  /** @param {any} panel */
  #sizePanel(panel) {
    const display = this.#display;
    this.#sizeCanvas();
    if (panel.boundsGeneration === display.boundsGeneration) return;
    panel.boundsGeneration = display.boundsGeneration;
    const box = panel.element.getBoundingClientRect();
    const origin = display.canvasRect;
    const { factor } = this;
    const [left, right] = [box.left, box.right].map((x) => Math.round((x - origin.left) * factor));
    const [top, bottom] = [box.top, box.bottom].map((y) => Math.round((y - origin.top) * factor));
    panel.canvasRelativeLogicalLeft = panel.canvasRelativeClippedLeft = left;
    panel.canvasRelativeLogicalTop = panel.canvasRelativeClippedTop = top;
    Object.assign(panel.renderViewport, {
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
}
