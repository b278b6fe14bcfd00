"""The stage that finds white matter, and the vessel spaces within it, in a myelin stain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.recipe import LabelSettings, LayerSettings
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.staining.levels import histogram, overview_shrink, smoothed
from atlaspress.conversion.staining.slides import prepare_slide
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_STRUCTURES = {
    "white-matter": Structure(id=1, name="White matter", color="#e9dcc3"),
    "vessels": Structure(id=1, name="Vessel spaces", color="#e5383b"),
}
_SAMPLED_SECTIONS = 12
_VESSEL_RADIUS_NM = 200_000  # of the widest vessel space; narrower dark lines are no white matter
_RADIUS_LIMITS = (2, 48)  # in pixels
_VESSEL_CONTRAST = 0.4  # of the way from the white matter around it to white
_TILE = (1024, 2048)  # rows and columns worked on at once, however large a box is read
_LEAST_PEAK = 0.02  # of the highest, for a peak of the histogram to count


def find_layer(
    name: str, layer: LayerSettings, inputs: Sequence[Series], workshop: Workshop
) -> list[Series]:
    """The mask that `layer.find` names or, for an image layer, the picture within it."""
    stain = inputs[0]
    if len(inputs) > 1 or stain.labels or stain.dtype != np.uint8 or stain.channels not in (1, 3):
        raise InputError(
            f"'{name}' is found in one 8-bit grey or RGB picture of a myelin stain, which "
            f"{' with '.join(repr(series.name) for series in inputs)} is not. Correct 'from'."
        )
    sections = list(stain.sections.values())
    sample = sections[:: -(-len(sections) // _SAMPLED_SECTIONS)]
    record = workshop.folder("white-matter", sample) / "threshold"
    measuring = Task(partial(_threshold, sample, stain.name), record)
    [threshold] = workshop.run(f"Finding the white matter of {stain.name}", [measuring])
    radius = int(np.clip(round(_VESSEL_RADIUS_NM / np.mean(stain.pixel_size_nm)), *_RADIUS_LIMITS))
    labels, vessels = isinstance(layer, LabelSettings), layer.find == "vessels"
    channels = 1 if labels or vessels else stain.channels
    found = {
        number: _Found(
            shape=(*section.shape[:2], channels),
            dtype=section.dtype,
            stamp=fingerprint(section, threshold, radius, labels, vessels),
            origin=f"{name}, section {number}",
            stain=section,
            threshold=threshold,
            radius=radius,
            labels=labels,
            vessels=vessels,
        )
        for number, section in stain.sections.items()
    }
    structures = (_STRUCTURES[str(layer.find)],) if labels else ()
    series = replace(stain, name=name, sections=found, channel_names=(), structures=structures)
    return [replace(series, labels=labels, rgb=channels == 3)]


@dataclass(frozen=True, kw_only=True)
class _Found(Section):
    stain: Section
    threshold: int
    radius: int
    labels: bool
    vessels: bool

    def read_inside(self, box: Box) -> Array:
        found = np.empty((*box.shape, self.shape[2]), self.dtype)
        for tile in box.tiles(*_TILE):
            found[tile.within(box).slices] = self._find(tile)
        return found

    def _find(self, box: Box) -> Array:
        # The smoothing reaches 3 pixels, the closing two radii, and the opening one.
        around = box.grown(3 + 3 * self.radius).clipped(self.box)
        pixels = self.stain.read(around)
        grey = _grey(pixels)
        mask = white_matter(grey, self.threshold, self.radius)
        if self.vessels:
            mask, pixels = vessel_spaces(grey, mask, self.radius), grey[..., None]
        found = mask.view(np.uint8)[..., None]
        return (found if self.labels else found * pixels)[box.within(around).slices]


def white_matter(grey: Array, threshold: int, radius: int) -> Array:
    """Where the stain is darker than `threshold`, with vessels filled and thin bands removed."""
    dark = (smoothed(grey) <= threshold).view(np.uint8)
    closed = cv2.morphologyEx(dark, cv2.MORPH_CLOSE, _disc(radius))
    return np.asarray(cv2.morphologyEx(closed, cv2.MORPH_OPEN, _disc(radius // 2)), bool)


def vessel_spaces(grey: Array, within: Array, radius: int) -> Array:
    """The narrow pale places within the white matter."""
    around = cv2.morphologyEx(grey, cv2.MORPH_OPEN, _disc(radius))
    return np.asarray(within & (grey - around > _VESSEL_CONTRAST * (255 - around)))


def minimum_threshold(counts: Floats) -> int | None:
    """The valley after the darkest peak, once the histogram is smoothed down to two peaks.

    This is the minimum method of Prewitt and Mendelsohn. It gives None where there is no valley.
    """
    for _ in range(2000):
        counts = np.convolve(counts, np.ones(3) / 3, "same")
        padded = np.pad(counts, 1)
        tops = (counts > padded[:-2]) & (counts >= padded[2:])
        peaks = np.flatnonzero(tops & (counts > _LEAST_PEAK * counts.max()))
        if len(peaks) <= 2:
            break
    if len(peaks) != 2:
        return None
    between = counts[peaks[0] : peaks[1]]
    return int(
        peaks[0] + np.median(np.flatnonzero(between <= between.min() + 1e-6 * between.max()))
    )


def _threshold(sections: Sequence[Section], name: str) -> int:
    """One threshold for the whole volume, so that the mask does not jump between sections."""
    counts = np.zeros(256)
    for section in sections:
        pixels = section.overview(overview_shrink(section.shape))
        tissue = prepare_slide(_on_white(pixels)).tissue
        counts += histogram(smoothed(_grey(pixels))[cv2.erode(tissue.view(np.uint8), _disc(3)) > 0])
    threshold = minimum_threshold(counts)
    if threshold is None:
        raise InputError(
            f"'{name}' does not fall into dark and pale tissue, so no white matter can be found "
            "in it. Use a myelin stain, or train a segmenter."
        )
    return threshold


def _on_white(pixels: Array) -> Array:
    """RGB, with the pure black of a masked background turned to white."""
    rgb = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return np.where(pixels.any(axis=2, keepdims=True), rgb, np.uint8(255))


def _grey(pixels: Array) -> Array:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]
    return np.where(grey > 0, grey, np.uint8(255))


def _disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
