"""Sections of the olfactory paper's full size, enlarged from the generated specimen.

    python -m benchmarks.large_sections FOLDER --sections 1

They are 10 µm apart, in the middle of the specimen. Reduced to 40 µm pixels they look like the
demo's scans, so the demo's model segments them. The fine texture repeats from tile to tile and
from section to section: it is there to cost what real data costs, and not to be registered.
"""

import argparse
import math
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import tifffile
from isal import isal_zlib
from numpy.typing import NDArray

from atlaspress.atlas.files import replacing
from atlaspress.conversion.specimens.noise import Noise
from atlaspress.conversion.specimens.olfactory import OlfactorySpecimen
from atlaspress.conversion.specimens.olfactory_recipe import CHANNELS, write_recipe

Pixels = NDArray[np.uint8]

SHAPE_YX = (20_736, 15_616)
PIXEL_UM = 1.097
SPACING_UM = 10

_TILE = 512
_VARIANTS = 23
_NEUTRAL = 128
_GLASS_LEVELS = (3, 4)
_BRIGHTEST_GLASS = 8
# Enlarging and reducing again blurs by [1, 6, 1] / 8, which this roughly undoes beforehand.
_SHARPEN = np.array([-0.2, 1.4, -0.2])


def write_large_sections(
    folder: Path,
    sections: int,
    seed: int = 0,
    *,
    model: Path | None = None,
    shape_yx: tuple[int, int] = SHAPE_YX,
    pixel_um: float = PIXEL_UM,
) -> Path:
    """Write `scans/<channel>/` as tiled, deflated TIFFs and a recipe; return the recipe's path.

    No section is missing. Without a `model`, the recipe has no labels.
    """
    specimen = OlfactorySpecimen(seed, sections=sections, spacing_um=SPACING_UM, missing_share=0)
    enlarger = _Enlarger(seed, shape_yx, specimen.pixel_um / pixel_um)
    for number in specimen.mountings:
        for name, pixels in zip(CHANNELS, specimen.slide(number).pixels, strict=True):
            with replacing(folder / "scans" / name / f"section_{number:04}.tif") as partial:
                tifffile.imwrite(
                    partial,
                    enlarger.tiles(pixels),
                    shape=shape_yx,
                    dtype=np.uint8,
                    tile=(_TILE, _TILE),
                    compression="zlib",
                    resolution=(1e4 / pixel_um,) * 2,
                    resolutionunit="centimeter",
                    metadata=None,
                )
    return write_recipe(folder, seed, pixel_um, SPACING_UM, model)


class _Enlarger:
    """Enlarges a scan about its centre, one tile at a time."""

    def __init__(self, seed: int, shape_yx: tuple[int, int], factor: float) -> None:
        self._shape_yx, self._factor = shape_yx, factor
        self._rng = np.random.default_rng(seed)
        cells = (Noise((seed, key), 5, 1).cut(0, (_TILE, _TILE)) for key in range(_VARIANTS))
        self._textures = [
            np.clip(_NEUTRAL * (1 + 0.14 * c), 0, 255).astype(np.uint8) for c in cells
        ]
        glass = self._rng.integers(*_GLASS_LEVELS, (_VARIANTS, _TILE, _TILE), np.uint8, True)
        self._glass = [_deflated(tile) for tile in glass]

    def tiles(self, scan: Pixels) -> Iterator[bytes]:
        """The compressed tiles, row by row."""
        sharp = cv2.sepFilter2D(scan, -1, _SHARPEN, _SHARPEN)
        for top in range(0, self._shape_yx[0], _TILE):
            rows = self._weights(0, top, scan.shape[0])
            used = rows.any(axis=0)
            band = rows[:, used] @ sharp[used]
            for left in range(0, self._shape_yx[1], _TILE):
                columns = self._weights(1, left, scan.shape[1])
                used = columns.any(axis=0)
                yield self._tile(band[:, used], columns[:, used])

    def _weights(self, axis: int, start: int, length: int) -> NDArray[np.float32]:
        """Linear interpolation along one axis, as a (tile, scan) matrix."""
        from_centre = np.arange(start, start + _TILE) - (self._shape_yx[axis] - 1) / 2
        places = np.clip(from_centre / self._factor + (length - 1) / 2, 0, length - 1)
        near = slice(math.floor(places[0]), math.ceil(places[-1]) + 1)
        weights = np.zeros((_TILE, length), np.float32)
        weights[:, near] = np.maximum(1 - np.abs(places[:, None] - np.arange(length)[near]), 0)
        return weights

    def _tile(self, band: NDArray[np.float32], columns: NDArray[np.float32]) -> bytes:
        variant = self._rng.integers(_VARIANTS)
        if band.max() <= _BRIGHTEST_GLASS:
            return self._glass[variant]
        smooth = cv2.convertScaleAbs(band @ columns.T)
        return _deflated(cv2.multiply(smooth, self._textures[variant], scale=1 / _NEUTRAL))


def _deflated(tile: NDArray[np.generic]) -> bytes:
    return bytes(isal_zlib.compress(tile.tobytes(), 1))


def main() -> None:
    parser = argparse.ArgumentParser(description="Write generated sections of the paper's size.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sections", type=int, default=1)
    parser.add_argument("--model", type=Path, help="a segmenter for the recipe to run")
    options = parser.parse_args()
    recipe = write_large_sections(options.folder, options.sections, model=options.model)
    megabytes = sum(file.stat().st_size for file in options.folder.glob("scans/*/*.tif")) / 1e6
    print(f"Wrote {recipe}: {megabytes:.0f} MB of scans in {time.process_time():.1f} CPU seconds.")


if __name__ == "__main__":
    main()
