// Neuroglancer decodes JPEG in JavaScript, in workers of its own that must first load and start.
// Within its download worker, this stands in for them with the browser's decoder.

/** Some browsers scramble a canvas's pixels against fingerprinting, and old ones have none here. */
function canvasIsFaithful() {
  if (typeof OffscreenCanvas === "undefined") return false;
  const context = new OffscreenCanvas(8, 8).getContext("2d", { willReadFrequently: true });
  if (!context) return false;
  context.fillStyle = "#646464";
  context.fillRect(0, 0, 8, 8);
  return context.getImageData(0, 0, 8, 8).data.every((byte, i) => i % 4 === 3 || byte === 0x64);
}

/**
 * One channel after the other, as a chunk holds them.
 * @param {Uint8Array<ArrayBuffer>} jpeg
 * @param {number} area
 * @param {number} channels
 */
async function decodeJpeg(jpeg, area, channels) {
  const picture = await createImageBitmap(new Blob([jpeg]), { colorSpaceConversion: "none" });
  const { width, height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context || width * height !== area) throw new Error("The chunk has the wrong size.");
  context.drawImage(picture, 0, 0);
  picture.close();
  const { data } = context.getImageData(0, 0, width, height);
  const uint8Array = new Uint8Array(area * channels);
  for (let channel = 0; channel < channels; channel++) {
    for (let i = 0; i < area; i++) uint8Array[channel * area + i] = data[4 * i + channel];
  }
  return { width, height, numComponents: channels, uint8Array };
}

const RealWorker = self.Worker;

/** Any other task, such as packing 32-bit labels, goes to a real worker, started when first needed. */
class JpegWorker {
  /** @type {(message: {data: unknown}) => void} */
  onmessage = () => {};
  #address;
  /** @type {Promise<Worker> | undefined} */
  #real;

  /** @param {URL} address */
  constructor(address) {
    this.#address = address;
    queueMicrotask(() => this.onmessage({ data: null }));
  }

  /**
   * @param {{t: string, id: number, args: any[]}} task
   * @param {Transferable[]} transfer
   */
  async postMessage(task, transfer) {
    if (task.t !== "decodeJpeg") {
      this.#real ??= this.#start();
      return (await this.#real).postMessage(task, transfer);
    }
    const { id, args } = task;
    const [jpeg, , , area, channels] = args;
    await decodeJpeg(jpeg, area, channels).then(
      (value) => this.onmessage({ data: { id, value } }),
      (error) => this.onmessage({ data: { id, error } }),
    );
  }

  /** @returns {Promise<Worker>} once it has said that it is ready, with an empty message */
  #start() {
    const worker = new RealWorker(this.#address);
    return new Promise((ready) => {
      worker.onmessage = (message) => (message.data ? this.onmessage(message) : ready(worker));
    });
  }
}

if (canvasIsFaithful()) Object.assign(self, { Worker: JpegWorker });
