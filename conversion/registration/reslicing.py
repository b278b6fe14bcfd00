"""Finds how a reference volume was cut into the sections, and cuts it likewise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from scipy import ndimage
from scipy.spatial.transform import Rotation

from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.registration.matches import link_pair
from atlaspress.conversion.registration.matching import Matcher, Stored
from atlaspress.conversion.registration.pictures import lattice
from atlaspress.conversion.registration.portraits import portrait_of_pixels
from atlaspress.conversion.sections import Box, Section, Series, measured

_LONGEST_SIDE = 384  # voxels of the working copy
_SAMPLES = 5  # sections that the search looks at
_DEPTHS = 28  # tried along each axis
# The first strides of the fine search: depth as a share of the volume, two tilts, log of spacing.
_STRIDES = np.array([1 / _DEPTHS, np.radians(6), np.radians(6), 0.08])


@dataclass(frozen=True)
class _Volume:
    """A working copy on disk, in a frame of nanometres about its middle and along its axes."""

    path: Path
    voxel_nm: Floats  # x, y, z
    size_nm: Floats

    @property
    def stamp(self) -> str:
        return self.path.name

    @property
    def pixel_nm(self) -> float:
        return max(float(self.voxel_nm.min()), float(self.size_nm.max()) / _LONGEST_SIDE)

    def side(self, axis: int) -> int:
        return math.ceil(1.05 * float(np.delete(self.size_nm, axis).max()) / self.pixel_nm)

    def cut(self, axis: int, tilts: Sequence[float], depth_nm: float) -> Array:
        """The square plane that lies across an axis, tilted, at a depth from the middle."""
        side = self.side(axis)
        axes = np.roll(np.eye(3), axis + 1, axis=0) @ Rotation.from_rotvec([*tilts, 0]).as_matrix()
        flat = (lattice(side, side) - (side - 1) / 2) * self.pixel_nm
        points = np.dstack([flat, np.full((side, side), depth_nm)]) @ axes.T
        index = np.moveaxis((points + self.size_nm / 2) / self.voxel_nm - 0.5, 2, 0)[::-1]
        voxels = np.load(self.path, mmap_mode="r")
        return np.asarray(ndimage.map_coordinates(voxels, index, order=1, cval=voxels[0, 0, 0]))


@dataclass(frozen=True, kw_only=True)
class _Plane(Section):
    volume: _Volume
    axis: int
    tilts: tuple[float, float]
    depth_nm: float

    def read_inside(self, box: Box) -> Array:
        return self.volume.cut(self.axis, self.tilts, self.depth_nm)[box.slices][..., None]


def cut_like_sections(
    reference: Series, numbers: Sequence[int], spacing_nm: float, matcher: Matcher
) -> Series:
    """The planes of a volume that the sections show, numbered like them."""
    volume = _working_copy(reference, matcher)
    middle = (numbers[0] + numbers[-1]) / 2
    ranks = np.linspace(0, len(numbers) - 1, _SAMPLES + 2)[1:-1].round().astype(int)
    samples = {(numbers[r] - middle) * spacing_nm: matcher.portraits[numbers[r]] for r in ranks}
    axis, direction, depth_nm = _search_axes(volume, samples, matcher)
    samples = {direction * offset_nm: stored for offset_nm, stored in samples.items()}
    depth_nm, tilt_x, tilt_y, stretch = _search_nearby(volume, axis, depth_nm, samples, matcher)
    side, step_nm = volume.side(axis), direction * spacing_nm * math.exp(stretch)
    planes = {
        number: _Plane(
            shape=(side, side, 1),
            dtype=np.dtype(np.float32),
            stamp=fingerprint(volume, axis, tilt_x, tilt_y, depth_nm, step_nm, number - middle),
            origin=reference.first.origin,
            volume=volume,
            axis=axis,
            tilts=(tilt_x, tilt_y),
            depth_nm=depth_nm + (number - middle) * step_nm,
        )
        for number in numbers
    }
    pixel_size_nm = (volume.pixel_nm, volume.pixel_nm)
    return replace(reference, sections=planes, pixel_size_nm=pixel_size_nm, rgb=False)


def _working_copy(reference: Series, matcher: Matcher) -> _Volume:
    shrink = math.ceil(max(reference.shape) / _LONGEST_SIDE)
    step = math.ceil(len(reference.sections) / _LONGEST_SIDE)
    sections = list(reference.sections.values())[::step]
    path = matcher.record("volume", reference).with_suffix(".npy")
    if not path.exists():
        rows, columns = (-(-side // shrink) for side in reference.shape)
        with replacing(path) as partial_path:
            voxels = open_memmap(partial_path, "w+", np.float32, (len(sections), rows, columns))
            for z, section in enumerate(sections):
                plane = section.overview(shrink).mean(axis=2, dtype=np.float32)
                voxels[z] = measured(plane, 0)
            del voxels  # Windows cannot rename a mapped file
    voxel_nm = np.array([*reference.pixel_size_nm, reference.spacing_nm]) * (shrink, shrink, step)
    return _Volume(path, voxel_nm, voxel_nm * np.load(path, mmap_mode="r").shape[::-1])


def likeness(
    volume: _Volume, axis: int, tilts: Sequence[float], depth_nm: float, sections: Sequence[Stored]
) -> list[float]:
    """How well one plane of the volume matches each of some sections."""
    plane, _ = portrait_of_pixels(volume.cut(axis, tilts, depth_nm), volume.pixel_nm)
    return [link_pair(plane, s.load()).best.score if plane.sketch.contrast else 0 for s in sections]


def _search_axes(
    volume: _Volume, samples: Mapping[float, Stored], matcher: Matcher
) -> tuple[int, int, float]:
    """The axis that was cut across, the direction of cutting, and the middle section's depth."""
    depths = {axis: np.linspace(-0.48, 0.48, _DEPTHS) * volume.size_nm[axis] for axis in range(3)}
    jobs = {
        (axis, index): partial(likeness, volume, axis, (0.0, 0.0), depth, list(samples.values()))
        for axis in depths
        for index, depth in enumerate(depths[axis])
    }
    scores = np.array(list(matcher.run("Placing the reference", jobs).values()))
    found = []
    for axis, table in enumerate(scores.reshape(3, _DEPTHS, -1)):
        tried = np.linspace(depths[axis][0], depths[axis][-1], 4 * _DEPTHS)
        for direction in (1, -1):
            along = [
                np.interp(tried + direction * offset_nm, depths[axis], column, left=0, right=0)
                for offset_nm, column in zip(samples, table.T, strict=True)
            ]
            totals = np.sum(along, axis=0)
            found.append((totals.max(), axis, direction, float(tried[totals.argmax()])))
    return max(found)[1:]


def _search_nearby(
    volume: _Volume, axis: int, depth_nm: float, samples: Mapping[float, Stored], matcher: Matcher
) -> list[float]:
    """The best depth, two tilts and log stretch of the spacing, by a pattern search."""
    place, strides = np.array([depth_nm, 0, 0, 0]), _STRIDES * (volume.size_nm[axis], 1, 1, 1)
    halvings = 0
    for _ in range(24):
        tried = place + np.concatenate([np.zeros((1, 4)), np.diag(strides), -np.diag(strides)])
        jobs = {
            (index, offset_nm): partial(
                likeness, volume, axis, (x, y), depth + offset_nm * math.exp(stretch), [stored]
            )
            for index, (depth, x, y, stretch) in enumerate(tried.tolist())
            for offset_nm, stored in samples.items()
        }
        scores = list(matcher.run("Tilting the reference", jobs, quiet=True).values())
        best = int(np.reshape(scores, (len(tried), -1)).sum(axis=1).argmax())
        place = tried[best]
        if not best:
            strides, halvings = strides / 2, halvings + 1
        if halvings == 4:
            break
    return [float(value) for value in place]
