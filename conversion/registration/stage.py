"""The registration stage: from the series on the sections to one transform for each section."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.transforms import Transform, write_transforms
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.warping import PaddedSection, WarpedSection
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.workshop import Workshop


@dataclass(frozen=True)
class Registration:
    """How the sections lie in the atlas."""

    size_nm: tuple[float, float]  # of the atlas's plane: x, y
    excluded: dict[int, str]  # left out, with the reason
    flagged: dict[int, str] = field(default_factory=dict)  # kept, with what was found or done
    transforms: str | None = None  # the address of their part
    folder: Path | None = None  # where that part lies during the build
    moved: frozenset[int] = frozenset()  # the sections whose transform is not the identity
    # By a layer's name, then by section:
    backgrounds: Mapping[str, Mapping[int, tuple[float, ...]]] = field(default_factory=dict)
    curves: Mapping[str, dict[int, Array]] = field(default_factory=dict)

    def align(self, series: Series) -> Series:
        """A series as it lies in the atlas: of one shape, and resampled only when it is read."""
        columns, rows = (
            math.ceil(size / pixel - 1e-3)
            for size, pixel in zip(self.size_nm, series.pixel_size_nm, strict=True)
        )
        shape = (rows, columns) if self.backgrounds else series.shape
        sections = {
            number: self._place(series, number, (*shape, series.channels))
            for number in series.sections
            if number not in self.excluded
        }
        if not sections:
            raise InputError(
                f"Every section of layer '{series.name}' is left out. "
                "Check 'exclude' under [sections]."
            )
        return replace(series, sections=sections)

    def tones(self, series: Series) -> dict[int, Array]:
        """For each section, `(channels, 2, knots)`: data values, and what evens their staining."""
        return self.curves.get(series.name, {})

    def write_report(self, path: Path) -> bool:
        """Write the HTML report, if anything was registered."""
        return False

    def _place(self, series: Series, number: int, shape: tuple[int, int, int]) -> Section:
        scan = series.sections[number]
        if self.folder is None or number not in self.moved:
            if scan.shape == shape:
                return scan
            stamp = fingerprint(scan, shape)
            return PaddedSection(
                shape=shape, dtype=scan.dtype, stamp=stamp, origin=scan.origin, scan=scan
            )
        fill = self.backgrounds.get(series.name, {}).get(number, (0.0,) * series.channels)
        return WarpedSection(
            shape=shape,
            dtype=scan.dtype,
            stamp=fingerprint(scan, shape, self.transforms, number, fill, series.pixel_size_nm),
            origin=scan.origin,
            scan=scan,
            transforms=self.folder,
            number=number,
            pixel_size_nm=series.pixel_size_nm,
            fill=fill,
            labels=series.labels,
        )


def register(
    images: Sequence[Series],
    labels: Sequence[Series],
    settings: RegistrationSettings,
    workshop: Workshop,
) -> Registration:
    """Align the sections that these series share."""
    layers = [*images, *labels]
    numbers = {number for layer in layers for number in layer.sections}
    excluded = {n: "excluded by the recipe" for n in settings.exclude if n in numbers}
    if settings.method != "none":
        workshop.say("Registration is not available yet: the sections stay as they were scanned.")
    return _as_scanned(layers, sorted(numbers), excluded, settings.flip, workshop)


def _as_scanned(
    layers: Sequence[Series],
    numbers: Sequence[int],
    excluded: dict[int, str],
    flip: Sequence[int],
    workshop: Workshop,
) -> Registration:
    """Every section where it is, but for those that the recipe mirrors."""
    widths_nm = {
        number: layer.sections[number].shape[1] * layer.pixel_size_nm[0]
        for layer in reversed(layers)
        for number in flip
        if number in layer.sections
    }
    if not widths_nm:
        return Registration((0.0, 0.0), excluded)
    transforms = dict.fromkeys(numbers, Transform()) | {
        number: Transform(np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]], float))
        for number, width in widths_nm.items()
    }
    address, _ = workshop.part(
        "transforms", (numbers, widths_nm), lambda out, _: write_transforms(out, transforms)
    )
    return Registration(
        (0.0, 0.0), excluded, {}, address, workshop.root / address, frozenset(widths_nm)
    )
