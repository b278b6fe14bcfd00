"""Series held in memory, for testing a stage without files."""

from dataclasses import dataclass

import numpy as np

from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Section, Series


@dataclass(frozen=True, kw_only=True)
class ArraySection(Section):
    pixels: np.ndarray

    def read_inside(self, box):
        return self.pixels[box.slices]


def section_of(pixels):
    pixels = np.atleast_3d(pixels)
    return ArraySection(
        pixels=pixels,
        shape=pixels.shape,
        dtype=pixels.dtype,
        stamp=fingerprint(pixels),
        origin="array",
    )


def series_of(planes, name="layer", pixel_size_nm=(1000.0, 1000.0), spacing_nm=1000.0, **more):
    """From a (z, y, x[, channel]) array, or a dict of planes by section number."""
    numbered = planes.items() if isinstance(planes, dict) else enumerate(planes)
    sections = {number: section_of(plane) for number, plane in numbered}
    return Series(
        name=name, sections=sections, pixel_size_nm=pixel_size_nm, spacing_nm=spacing_nm, **more
    )
