"""A generated olfactory projection, cut into coronal sections, mis-mounted and scanned.

It follows the stains and structures of Low et al. (2024), doi:10.1038/s42003-024-07017-4,
and holds none of their data. x runs to the specimen's left, y down and z back.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.specimens.mounting import Mounting
from atlaspress.conversion.specimens.noise import Plane
from atlaspress.conversion.specimens.olfactory_anatomy import Anatomy
from atlaspress.conversion.specimens.olfactory_plan import DEPTH, PIXEL_UM, SHAPE_YX
from atlaspress.conversion.specimens.olfactory_recipe import (
    CHANNELS,
    MASK_VALUE,
    STRUCTURES,
    write_recipe,
)
from atlaspress.conversion.specimens.olfactory_stains import scan, stain

Masks = dict[str, NDArray[np.bool_]]

_HALF_TURNED_SHARE = 0.04


@dataclass(frozen=True)
class Slide:
    """One section as scanned."""

    pixels: NDArray[np.uint8]
    """(channel, y, x), in the order of `CHANNELS`."""
    masks: Masks
    """The true mask of each of `STRUCTURES`, lying on `pixels`."""


class OlfactorySpecimen:
    """The individual that `seed` gives, with the truth about it. Sections are made when asked for.

    They are numbered from 1 and come from the middle of a block 12 mm long, so a short series is
    a slab, and a short one with a wide `spacing_um` is the whole. `shrink` divides the sides of
    the 448 × 384 pixel scans.
    """

    def __init__(
        self,
        seed: int = 0,
        *,
        sections: int = 100,
        spacing_um: float = 120,
        shrink: int = 1,
        missing_share: float = 0.06,
    ) -> None:
        _check_sizes(seed, sections, spacing_um, shrink)
        self.seed, self.sections, self.spacing_um = seed, sections, spacing_um
        self.pixel_um = PIXEL_UM * shrink
        self.shape_yx = (SHAPE_YX[0] // shrink, SHAPE_YX[1] // shrink)
        self._anatomy = Anatomy(seed)
        rng = np.random.default_rng([seed, 5])
        # Both ends are kept, so that the atlas has the depth of the truth.
        inner = rng.permutation(range(2, sections)).tolist()
        lost, turned = (round(share * sections) for share in (missing_share, _HALF_TURNED_SHARE))
        self.missing: list[int] = sorted(inner[:lost])
        self.mountings = {
            number: Mounting.draw(rng, self.shape_yx, number in inner[lost : lost + turned])
            for number in range(1, sections + 1)
            if number not in self.missing
        }

    def aligned_masks(self) -> Masks:
        """Each structure before cutting, as (z, y, x), with the missing sections."""
        masks = np.empty((len(STRUCTURES), self.sections, *self.shape_yx), bool)
        for index in range(self.sections):
            tissues = self._anatomy.cut(self._z(index + 1))
            masks[:, index] = [self._shrunk(getattr(tissues, name)) > 0.5 for name in STRUCTURES]
        return dict(zip(STRUCTURES, masks, strict=True))

    def slide(self, number: int) -> Slide:
        """The section with one of the numbers in `mountings`."""
        z, mounting = self._z(number), self.mountings[number]
        tissues = self._anatomy.cut(z)
        planes = [*stain(tissues, self.seed, z), *(getattr(tissues, name) for name in STRUCTURES)]
        mounted = mounting.mount([self._shrunk(plane) for plane in planes])
        channels, shares = mounted[: len(CHANNELS)], mounted[len(CHANNELS) :]
        masks = {name: share > 0.5 for name, share in zip(STRUCTURES, shares, strict=True)}
        return Slide(scan(channels, self.seed, number), masks)

    def _z(self, number: int) -> float:
        return DEPTH / 2 + (number - (self.sections + 1) / 2) * self.spacing_um / PIXEL_UM

    def _shrunk(self, plane: Plane) -> Plane:
        shrunk = cv2.resize(plane, self.shape_yx[::-1], interpolation=cv2.INTER_AREA)
        return np.asarray(shrunk, np.float32)


def write_olfactory(
    folder: Path,
    seed: int = 0,
    *,
    model: Path | None = None,
    sections: int = 100,
    spacing_um: float = 120,
    shrink: int = 1,
) -> Path:
    """Write `scans/<channel>/`, `masks/<structure>/` and a recipe, and return the recipe's path.

    With a `model`, the recipe segments the scans with a copy of it, and leaves the true masks
    unused. The other arguments are those of `OlfactorySpecimen`.
    """
    specimen = OlfactorySpecimen(seed, sections=sections, spacing_um=spacing_um, shrink=shrink)
    _check_free(folder)
    for number in specimen.mountings:
        _write_slide(folder, f"section_{number:04}", specimen.slide(number), specimen.pixel_um)
    return write_recipe(folder, seed, specimen.pixel_um, spacing_um, model)


def _check_sizes(seed: int, sections: int, spacing_um: float, shrink: int) -> None:
    if seed < 0:
        raise InputError(f"The seed is {seed}. Use 0 or more.")
    if not (sections >= 1 and 0 < sections * spacing_um <= DEPTH * PIXEL_UM):
        raise InputError(
            f"{sections} sections, {spacing_um:g} µm apart, do not fit the generated specimen. "
            f"Keep the series within its {DEPTH * PIXEL_UM} µm."
        )
    if shrink not in (1, 2, 4, 8):
        raise InputError(f"shrink is {shrink}. Use 1, 2, 4 or 8.")


def _check_free(folder: Path) -> None:
    for name in ("scans", "masks", "atlas.toml"):
        if (folder / name).exists():
            raise InputError(f"{folder / name} already exists. Choose another folder.")


def _write_slide(folder: Path, stem: str, slide: Slide, pixel_um: float) -> None:
    channels = zip(CHANNELS, slide.pixels, strict=True)
    images = {f"scans/{name}": pixels for name, pixels in channels}
    images |= {f"masks/{name}": mask * np.uint8(MASK_VALUE) for name, mask in slide.masks.items()}
    for name, pixels in images.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(
            folder / name / f"{stem}.tif",
            pixels,
            compression="zlib",
            compressionargs={"level": 1},
            rowsperstrip=len(pixels),
            resolution=(1e4 / pixel_um,) * 2,
            resolutionunit="centimeter",
            metadata=None,
        )
