"""The peer of the segmentation benchmark: the olfactory paper's six networks, run in Keras.

Usage: python -m benchmarks.keras_unets OUT MARGIN CHANNEL_FOLDER...

Each network is compiled once and sees 512-pixel tiles, of which all but a margin is kept.
The weights are random, which does not change the time.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.segmentation.framework import tf
from atlaspress.conversion.segmentation.networks import build_network
from atlaspress.conversion.segmentation.presets import PRESETS

STRUCTURES = 6
TILE = 512


def segment(networks: list[Any], pixels: Array, margin: int) -> Array:
    core, (rows, columns, _) = TILE - 2 * margin, pixels.shape
    sides = [(margin, margin + -size % core) for size in (rows, columns)]
    padded = np.pad(pixels, [*sides, (0, 0)], "reflect")
    masks = np.zeros((len(networks), *padded.shape[:2]), np.uint8)
    for top in range(0, rows, core):
        for left in range(0, columns, core):
            tile = tf.constant(padded[None, top : top + TILE, left : left + TILE] / np.float32(255))
            for mask, network in zip(masks, networks, strict=True):
                logits = network(tile).numpy()[0, margin : margin + core, margin : margin + core, 0]
                mask[top : top + core, left : left + core] = logits > 0
    return masks[:, :rows, :columns]


def main(out: Path, margin: int, folders: list[Path]) -> None:
    built = (build_network(PRESETS["paper"], len(folders), 1) for _ in range(STRUCTURES))
    networks = [tf.function(network, autograph=False) for network in built]
    out.mkdir()
    for path in sorted(folders[0].iterdir()):
        pixels = np.dstack([tifffile.imread(folder / path.name) for folder in folders])
        for index, mask in enumerate(segment(networks, pixels, margin)):
            tifffile.imwrite(out / f"{index}_{path.name}", mask)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), [Path(folder) for folder in sys.argv[3:]])
