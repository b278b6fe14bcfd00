// Neuroglancer's download worker, with a `fetch` that caches ranges, retries, and reports trouble.
// Left alone, Neuroglancer takes a failed chunk for an empty one and says nothing.

const LONGEST_PAUSE_MS = 15000;
const plainFetch = self.fetch.bind(self);
const retries = new EventTarget();
/** @type {Set<string>} */
const failing = new Set();
/** @type {Map<string, Promise<Record<string, unknown>>>} */
const fileLists = new Map();
/** @type {{port: MessagePort, served: boolean}} */
let page;

self.addEventListener("message", (event) => {
  if (!event.data?.atlaspress) return;
  event.stopImmediatePropagation();
  page = event.data.atlaspress;
  page.port.onmessage = () => retries.dispatchEvent(new Event("retry"));
});

/**
 * Whether a file that a static host lacks was never written, because its chunks are all empty.
 * @param {string} url
 */
async function neverWritten(url) {
  const [, part, file] = url.match(/^(.*\/[0-9a-f]{12}\/)(.*\.shard)$/) ?? [];
  if (!part) return true;
  const list = fileLists.get(part) ?? plainFetch(`${part}checksums.json`).then((r) => r.json());
  fileLists.set(part, list);
  list.catch(() => fileLists.delete(part));
  return !(file in (await list));
}

/**
 * Chrome's cache queues the ranges of one address behind each other, so each gets its own. A server
 * is asked to answer empty chunks with 204, which tells them from lost ones.
 * @param {string} url
 * @param {string | null} range
 */
function queryFor(url, range) {
  const chunked = url.includes("/chunks/");
  if (range) return chunked && !page.served ? "" : `?${range}`;
  return chunked && page.served ? "?empty" : "";
}

/**
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function fetchOnce(url, options) {
  const range = new Headers(options.headers).get("range");
  const response = await plainFetch(url + queryFor(url, range), { ...options, cache: "default" });
  if (response.status === 204) return new Response(null, { status: 404 });
  if (response.status === 404 && !page.served && (await neverWritten(url))) return response;
  if (response.status === 410) page.port.postMessage({ kind: "outdated" });
  if (!response.ok) throw new Error(`${response.status} for ${url}`);
  const body = await response.clone().arrayBuffer(); // a connection may break halfway
  return range && response.status === 200 ? cutOut(body, range, url) : response;
}

/**
 * The answer that a host should have given, where it ignored a range.
 * @param {ArrayBuffer} body
 * @param {string} range
 * @param {string} url
 */
function cutOut(body, range, url) {
  const [first, last] = range.slice("bytes=".length).split("-").map(Number);
  const headers = { "content-range": `bytes ${first}-${last}/${body.byteLength}` };
  const response = new Response(body.slice(first, last + 1), { status: 206, headers });
  return Object.defineProperty(response, "url", { value: url });
}

/**
 * @param {number} ms
 * @param {AbortSignal | null | undefined} signal
 */
function pause(ms, signal) {
  return new Promise((resume) => {
    setTimeout(resume, ms);
    retries.addEventListener("retry", resume, { once: true });
    signal?.addEventListener("abort", resume, { once: true });
  });
}

self.fetch = async (input, options = {}) => {
  const url = String(input);
  try {
    for (let wait = 500; ; wait = Math.min(2 * wait, LONGEST_PAUSE_MS)) {
      try {
        return await fetchOnce(url, options);
      } catch {
        options.signal?.throwIfAborted();
        if (failing.size === 0) page.port.postMessage({ kind: "failing" });
        failing.add(url);
        await pause(wait * (1 + Math.random() / 2), options.signal);
      }
    }
  } finally {
    if (failing.delete(url) && failing.size === 0) page.port.postMessage({ kind: "recovered" });
  }
};

// A chunk that arrives but cannot be decoded is only ever logged.
const plainLog = console.log;
console.log = (...words) => {
  if (String(words[0]).startsWith("Error retrieving chunk")) {
    page.port.postMessage({ kind: "damaged" });
  }
  plainLog(...words);
};

/** @type {any} */ (self).importScripts("jpeg.js", "chunks.js");
