"""Arrays on disk with any axes, and the sections that are cut from them."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.sections import Box, Section
from atlaspress.conversion.series.stacks import Request, SourceFile, UnstatedError

MAX_CHANNELS = 64
MAX_SIDE = 2_000_000
MAX_PLANES = 200_000
WHOLE_BYTES = 16_000_000  # a piece that decodes to more is unpacked to disk instead
_RECENT: LRUCache[Hashable, Array] = LRUCache(3 * WHOLE_BYTES, attrgetter("nbytes"))
_RECENT_LOCK = threading.Lock()

Index = tuple[slice, ...]


@dataclass(frozen=True, kw_only=True)
class Voxels(ABC):
    """An array in a file. It can be pickled, and reads only what it is asked for."""

    file: SourceFile
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    key: object = None  # tells it from the file's other arrays, and stamps any other files
    chunks: tuple[int, ...] = ()  # the blocks that are decoded whole, if they may span planes

    @abstractmethod
    def read(self, index: Index) -> Array:
        """The voxels within a slice of each axis. Each has a start and a stop, and no step."""


@dataclass(frozen=True, kw_only=True)
class Plane(Section):
    """The rows, columns and channels of an array at one place on its other axes."""

    voxels: Voxels
    axes: str
    place: tuple[int, ...]  # on each axis; ignored for rows, columns and channels
    reduced: tuple[Voxels, ...] = ()  # the file's own pyramid

    def read_inside(self, box: Box) -> Array:
        whole = {"y": box.slices[0], "x": box.slices[1]}
        index = tuple(
            slice(0, size) if axis in "cs" else whole.get(axis, slice(at, at + 1))
            for axis, at, size in zip(self.axes, self.place, self.voxels.shape, strict=True)
        )
        with self.voxels.file.reading():
            block = self._read(index)
        order = sorted(range(block.ndim), key=lambda i: "yxcs".find(self.axes[i]))
        return np.ascontiguousarray(block.transpose(order), self.dtype).reshape(*box.shape, -1)

    def overview(self, shrink: int, *, labels: bool = False) -> Array:
        levels = {} if labels else self._levels()
        factor = max((factor for factor in levels if shrink % factor == 0), default=None)
        if factor is None:
            return super().overview(shrink, labels=labels)
        rows, columns = (-(-side // shrink) for side in self.shape[:2])
        small = levels[factor].overview(shrink // factor)[:rows, :columns]
        lacking = ((0, rows - small.shape[0]), (0, columns - small.shape[1]), (0, 0))
        return np.pad(small, lacking, "edge")

    def _read(self, index: Index) -> Array:
        """Where a chunk spans planes, the next ones are read too, since they will be asked for."""
        voxels, axis = self.voxels, self.axes.find("z")
        nbytes = math.prod(part.stop - part.start for part in index) * voxels.dtype.itemsize
        depth = min(voxels.chunks[axis], 2 * WHOLE_BYTES // nbytes) if voxels.chunks else 1
        if axis < 0 or depth < 2:
            return voxels.read(index)
        start, within = self.place[axis] // depth * depth, self.place[axis] % depth
        slab = (
            *index[:axis],
            slice(start, min(start + depth, voxels.shape[axis])),
            *index[axis + 1 :],
        )
        key = (voxels.file, str(voxels.key), str(slab))
        return recently_decoded(key, lambda: voxels.read(slab)).take([within], axis)

    def _levels(self) -> dict[int, "Plane"]:
        """This plane in each level that is reduced by a whole factor, and only within planes."""
        levels = {}
        for voxels in self.reduced:
            rows, columns = (voxels.shape[self.axes.index(axis)] for axis in "yx")
            factor = round(self.shape[1] / columns)
            sides = zip(self.axes, self.voxels.shape, voxels.shape, strict=True)
            if all(abs(n / factor - m) <= 1 if a in "yx" else n == m for a, n, m in sides):
                shape = (rows, columns, self.shape[2])
                levels[factor] = replace(self, voxels=voxels, shape=shape, reduced=())
        return levels


def planes_of(
    voxels: Voxels, axes: str, request: Request, reduced: Sequence[Voxels] = ()
) -> list[Section]:
    """The sections of an array.

    `axes` has a letter for each axis: y, x, z, c (channel), s (sample of a colour), t (time),
    p (scene or stage position) or ? (unknown).
    """
    path, axes = voxels.file.path, _known_axes(voxels, axes, request)
    sizes = dict(zip(axes, voxels.shape, strict=True))
    shape = (sizes["y"], sizes["x"], sizes.get("c", 1) * sizes.get("s", 1))
    _check_array(voxels, shape, sizes.get("z", 1))
    place = {"t": _pick(voxels, sizes.get("t", 1), request.timepoint, "time points", "timepoint")}
    if "p" in sizes:
        place["p"] = request.choose(path, [str(n + 1) for n in range(sizes["p"])], "scenes")
    depths: Sequence[int] = range(sizes.get("z", 1))
    if request.one_section or request.focal_plane:
        depths = [_pick(voxels, len(depths), request.focal_plane, "planes", "focal_plane")]
    stamp = fingerprint(voxels.file.stamp, voxels.key, axes, place, request.labels)
    return [
        Plane(
            shape=shape,
            dtype=voxels.dtype.newbyteorder("="),
            stamp=f"{stamp}-{z}",
            origin=f"plane {z} of {path}" if len(depths) > 1 else str(path),
            voxels=voxels,
            axes=axes,
            place=tuple(z if axis == "z" else place.get(axis, 0) for axis in axes),
            reduced=tuple(reduced),
        )
        for z in depths
    ]


def usual_axes(shape: Sequence[int]) -> str:
    """The axes of an array that states none: planes first, and a short last axis for colours."""
    last = "yxs" if len(shape) > 2 and shape[-1] <= 4 < min(shape[-3:-1]) else "yx"
    return last.rjust(len(shape), "?")


def choose_array(
    path: Path, shapes: Mapping[str, Sequence[int]], request: Request, what: str
) -> str:
    """The wanted one of a file's arrays. Numbers, lists and narrow tables are passed over."""
    long = {name: [size for size in shape if size > 1] for name, shape in shapes.items()}
    pictures = [n for n, sizes in long.items() if len(sizes) > 2 or (sizes[1:] and min(sizes) > 4)]
    if not pictures:
        held = ", ".join(f"{n} ({' × '.join(map(str, shapes[n]))})" for n in list(shapes)[:5])
        raise InputError(
            f"{path} holds no picture or volume, only {held or 'other data'}. "
            "Give a file with an array of pixels."
        )
    return pictures[request.choose(path, pictures, what)]


def recently_decoded(key: Hashable, decode: Callable[[], Array]) -> Array:
    """A piece that must be decoded whole, kept for the next few reads of its other parts."""
    with _RECENT_LOCK:
        pixels = _RECENT.get(key)
    if pixels is None:
        pixels = decode()
        pixels.flags.writeable = False
        if pixels.nbytes <= _RECENT.maxsize:
            with _RECENT_LOCK:
                _RECENT[key] = pixels
    return pixels


def _known_axes(voxels: Voxels, axes: str, request: Request) -> str:
    """The axes as the user corrects them. Those of length one that mean nothing become "-"."""
    path, shape = voxels.file.path, voxels.shape
    long = [i for i, size in enumerate(shape) if size > 1]
    described = f"{path} holds an array of {' × '.join(str(shape[i]) for i in long)}"
    if given := request.axes:
        places = range(len(shape)) if len(given) == len(shape) else long
        if not len(places) == len(given) == len(set(given)) or not {"x", "y"} <= set(given):
            raise InputError(
                f'{described}, which axes = "{given}" does not describe. '
                "Give each axis a letter of its own, x and y among them."
            )
        letters = dict(zip(places, given, strict=True))
        return "".join(letters.get(i, "-") for i in range(len(shape)))
    axes = "".join(a if i in long or a in "yx" else "-" for i, a in enumerate(axes))
    free = [axis for axis in ("cz" if request.one_section else "zc") if axis not in axes]
    if axes.count("?") == 1 and free:
        axes = axes.replace("?", free[0])
    named = axes.replace("-", "")
    if "?" in axes or len(set(named)) < len(named):
        example = "tzcyx"[-len(long) :]
        raise UnstatedError(f"{described}, and does not say what its axes are.", "axes", example)
    return axes


def _pick(voxels: Voxels, count: int, wanted: int | None, what: str, key: str) -> int:
    if wanted is None and count > 1:
        kind = "a time series" if key == "timepoint" else "a stack"
        problem = f"{voxels.file.path} is {kind} of {count} {what}, of which one is needed."
        raise UnstatedError(problem, key, "1")
    if wanted and wanted > count:
        raise InputError(f"{key} is {wanted}, but {voxels.file.path} has {count}. Lower it.")
    return (wanted or 1) - 1


def _check_array(voxels: Voxels, shape: tuple[int, int, int], planes: int) -> None:
    path = voxels.file.path
    if voxels.dtype.kind not in "buif":
        raise InputError(f"{path} holds {voxels.dtype.name} values. Save it as real numbers.")
    if math.prod(voxels.shape) <= 0:
        raise InputError(f"{path} holds no pixels. Export it again, or remove it.")
    if max(shape[:2]) > MAX_SIDE or planes > MAX_PLANES or shape[2] > MAX_CHANNELS:
        raise InputError(
            f"{path} has {planes:,} planes of {shape[1]:,} × {shape[0]:,} pixels in {shape[2]} "
            f"channels. The limits are {MAX_PLANES:,} planes, {MAX_SIDE:,} pixels a side and "
            f"{MAX_CHANNELS} channels. If its axes are mistaken, set `axes` in the recipe."
        )
