// Turns a panel's mouse, touch and key events into a few intents. Positions are CSS pixels in it.

/**
 * @typedef {object} Intents
 * @property {(dx: number, dy: number) => void} drag pans a section, and turns the 3D view
 * @property {(dx: number, dy: number) => void} pan
 * @property {(factor: number, x: number, y: number) => void} zoom above 1 is closer
 * @property {(planes: number) => void} step
 * @property {(x: number, y: number) => void} tap
 * @property {(x: number, y: number) => void} centre
 * @property {(at?: {x: number, y: number}) => void} hover
 */

const TAP_SLOP = 8;
const KEY_PIXELS = 30;
const KEY_ZOOM = 1.4;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const STEPS = { PageUp: 1, ".": 1, PageDown: -1, ",": -1 };
const ZOOMS = { "+": KEY_ZOOM, "=": KEY_ZOOM, "-": 1 / KEY_ZOOM };

/**
 * @param {HTMLElement} element
 * @param {Intents} intents
 */
export function listenTo(element, intents) {
  const within = (/** @type {MouseEvent} */ { clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  listenToPointers(element, intents, within);
  listenToKeys(element, intents);
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  element.addEventListener("dblclick", (event) => intents.centre(within(event).x, within(event).y));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    // Within another site, the wheel scrolls that site until the visitor clicks on the view.
    if (window.top !== window && !document.hasFocus()) return;
    event.preventDefault();
    const pixels = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
    const { x, y } = within(event);
    if (event.shiftKey) intents.step(-Math.sign(pixels));
    else intents.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.006 : 0.002)), x, y);
  };
  element.addEventListener("wheel", onWheel, { passive: false });
}

/**
 * @param {HTMLElement} element
 * @param {Intents} intents
 * @param {(event: MouseEvent) => {x: number, y: number}} within
 */
function listenToPointers(element, intents, within) {
  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let tapping = false;
  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, within(event));
    tapping = pointers.size === 1 && event.button === 0;
  });
  element.addEventListener("pointermove", (event) => {
    const [from, to] = [pointers.get(event.pointerId), within(event)];
    if (!from) return intents.hover(to);
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    if (tapping && Math.hypot(dx, dy) < TAP_SLOP) return;
    tapping = false;
    intents.hover();
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((pointer) => pointer !== to);
    if (!other)
      return event.shiftKey || event.buttons > 1 ? intents.pan(dx, dy) : intents.drag(dx, dy);
    const apart = (/** @type {typeof to} */ { x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
    intents.pan(dx / 2, dy / 2);
    intents.zoom(apart(to) / apart(from), (to.x + other.x) / 2, (to.y + other.y) / 2);
  });
  element.addEventListener("pointerup", (event) => {
    const at = pointers.get(event.pointerId);
    pointers.delete(event.pointerId);
    if (at && tapping) intents.tap(at.x, at.y);
  });
  element.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  element.addEventListener("pointerleave", () => intents.hover());
}

/**
 * @param {HTMLElement} element
 * @param {Intents} intents
 */
function listenToKeys(element, intents) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key } = event;
    const [x, y] = [element.clientWidth / 2, element.clientHeight / 2];
    if (key in ARROWS) {
      const [dx, dy] = ARROWS[/** @type {keyof typeof ARROWS} */ (key)];
      (event.shiftKey ? intents.pan : intents.drag)(-dx * KEY_PIXELS, -dy * KEY_PIXELS);
    } else if (key in STEPS) intents.step(STEPS[/** @type {keyof typeof STEPS} */ (key)]);
    else if (key in ZOOMS) intents.zoom(ZOOMS[/** @type {keyof typeof ZOOMS} */ (key)], x, y);
    else if (key === "Enter") intents.tap(x, y);
    else return;
    event.preventDefault();
  });
}
