// Small builders for the page. Text is only ever set as text, never as markup.

/** @typedef {Node | string | null | undefined | false} Child */

const ICONS = {
  share: "M12 15V3M8 7l4-4 4 4M5 12v8h14v-8",
  more: "M12 5v.01M12 12v.01M12 19v.01",
  close: "M6 6l12 12M18 6 6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  reset: "M4 5v5h5M4.5 10a8 8 0 1 1 .5 5",
  next: "M9 5l7 7-7 7",
  previous: "M15 5l-7 7 7 7",
  structures: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  images: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 3v18M12 8l7-1M12 13l9-1.5M12 18l8-1.5",
  cut: "M9 6a3 3 0 1 1-6 0 3 3 0 0 1 6 0zM9 18a3 3 0 1 1-6 0 3 3 0 0 1 6 0zM8.5 8 21 19M8.5 16 21 5",
  pin: "M12 21s7-6.5 7-11.5a7 7 0 0 0-14 0C5 14.5 12 21 12 21zM12 9.5v.01",
  ruler: "M3 16 16 3l5 5L8 21zM7 12l2 2M10 9l2 2M13 6l2 2",
  target: "M12 5a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM12 2v6M12 16v6M2 12h6M16 12h6",
};

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, any>} attributes `onclick` and its like add listeners
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Settles once a style sheet applies, or has failed: plain controls are better than none.
 * @param {URL} href
 */
export function addStyles(href) {
  return new Promise((done) =>
    document.head.append(html("link", { rel: "stylesheet", href, onload: done, onerror: done })),
  );
}

/** @param {string} name one of ours, or else an outline as SVG path data on a 24×24 grid */
export function icon(name) {
  const d = ICONS[/** @type {keyof typeof ICONS} */ (name)] ?? name;
  return svg(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d }),
  );
}

/**
 * @param {Child} label
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {Record<string, any>} [attributes]
 */
export function button(label, onclick, attributes = {}) {
  return html("button", { type: "button", onclick, ...attributes }, label);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return button(icon(name), onclick, { class: "plain", "aria-label": label, title: label });
}

/**
 * A row of buttons of which one is pressed.
 * @template {string} Key
 * @param {string} label
 * @param {[Key, string][]} options
 * @param {(key: Key) => void} choose
 */
export function choices(label, options, choose) {
  const buttons = options.map(([key, text]) => button(text, () => choose(key)));
  return {
    element: html("div", { class: "choices", role: "group", "aria-label": label }, ...buttons),
    buttons,
    /** @param {string | undefined} chosen */
    show(chosen) {
      options.forEach(([key], i) => {
        buttons[i].setAttribute("aria-pressed", String(key === chosen));
      });
    },
  };
}

/**
 * Copies text, and says so on the button that asked for it.
 * @param {HTMLElement} source
 * @param {string} text
 */
export async function copyFrom(source, text) {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(text);
  } else {
    // A page on a classroom's network is not secure, and has only the older way.
    const field = html("textarea", { class: "unseen" }, text);
    source.after(field);
    field.select();
    document.execCommand("copy");
    field.remove();
    source.focus();
  }
  const label = [...source.childNodes];
  if (source.textContent === "Copied") return;
  source.replaceChildren("Copied");
  setTimeout(() => source.replaceChildren(...label), 1500);
}

/**
 * Opens a modal dialog, which is removed when it closes.
 * @param {string} title
 * @param {Child[]} children
 */
export function openDialog(title, ...children) {
  const close = iconButton("close", "Close", () => dialog.close());
  const head = html("div", { class: "head" }, html("h2", {}, title), close);
  const dialog = html("dialog", { "aria-label": title }, html("div", {}, head, ...children));
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
