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

/** Atlases hold nothing else that those workers would be asked to decode. */
class JpegWorker {
  /** @type {(message: {data: unknown}) => void} */
  onmessage = () => {};

  constructor() {
    queueMicrotask(() => this.onmessage({ data: null }));
  }

  /** @param {{id: number, args: any[]}} task */
  postMessage({ id, args: [jpeg, , , area, channels] }) {
    decodeJpeg(jpeg, area, channels).then(
      (value) => this.onmessage({ data: { id, value } }),
      (error) => this.onmessage({ data: { id, error } }),
    );
  }
}

if (canvasIsFaithful()) Object.assign(self, { Worker: JpegWorker });
