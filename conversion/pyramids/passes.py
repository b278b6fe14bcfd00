"""The engine: blocks go down through the levels of a pyramid, and their chunks into shards.

A block can finish only those levels whose chunks it covers whole. It leaves the next level, by then
a small fraction of the data, in a scratch file, and a later pass takes up the rest from there.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from atlaspress.atlas.files import delete, replacing, write_json
from atlaspress.atlas.geometry import Array, IntXYZ
from atlaspress.atlas.precomputed import Level, Volume, paste
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.pyramids.blocks import Block, block_shape, blocks_of
from atlaspress.conversion.pyramids.levels import factors
from atlaspress.conversion.pyramids.reduction import (
    HALF_COVERED,
    Stack,
    reduce_image,
    reduce_labels,
)
from atlaspress.conversion.pyramids.spool import pack_shard, shard_names, spool_chunks
from atlaspress.conversion.sections import Series
from atlaspress.conversion.tasks import Task

if TYPE_CHECKING:  # workers are spared the import of pydantic
    from atlaspress.conversion.workshop import Workshop

WORKING_COPIES = 2.5  # a block, its next level and its encoded chunks are held at once


@dataclass(frozen=True)
class Pyramid:
    """A volume to write. Labels travel as two stacks, ids and coverage, and may store both."""

    volume: Volume
    coverage: Volume | None = None

    @property
    def volumes(self) -> tuple[Volume, ...]:
        return (self.volume, self.coverage) if self.coverage else (self.volume,)

    @property
    def labels(self) -> bool:
        return self.volume.kind == "segmentation"

    @property
    def voxel_formats(self) -> list[tuple[np.dtype[Any], int]]:
        """The data type and channel count of each stack."""
        own = (self.volume.dtype, self.volume.channels)
        return [own, (np.dtype(np.uint8), 1)] if self.labels else [own]


@dataclass(frozen=True)
class Descent:
    """The levels of a pyramid that blocks of one shape can finish, from `first` on."""

    pyramid: Pyramid
    first: int
    block_xyz: IntXYZ
    scratch: Path

    @property
    def levels(self) -> tuple[Level, ...]:
        return self.pyramid.volume.levels

    @property
    def stop(self) -> int:
        """The first level that is left for a later pass."""
        top = self.levels[self.first]
        for index, level in enumerate(self.levels[self.first :], self.first):
            sides = zip(
                self.block_xyz, top.size_xyz, factors(top, level), level.chunk_xyz, strict=True
            )
            if any(side < size and side % (factor * chunk) for side, size, factor, chunk in sides):
                return index
        return len(self.levels)

    def __call__(self, stacks: Sequence[Stack], start_xyz: IntXYZ) -> None:
        """Take one block down."""
        stop = self.stop
        for index in range(self.first, stop):
            self._spool(stacks, start_xyz, index)
            if index + 1 == len(self.levels):
                return
            x, y, z = step = factors(*self.levels[index : index + 2])
            start_xyz = start_xyz[0] // x, start_xyz[1] // y, start_xyz[2] // z
            if self.pyramid.labels:
                stacks = reduce_labels(stacks[0], stacks[1], step, index)
            else:
                stacks = [reduce_image(stacks[0], step)]
        with replacing(self._leftover(start_xyz)) as path:
            np.savez(path, *(np.array(stack) for stack in stacks))

    def gather(self, block: Block) -> list[Stack]:
        """A block of level `stop`, from what this descent's blocks left."""
        shape = len(block.planes), *block.box.shape
        arrays = [np.zeros((*shape, n), dtype) for dtype, n in self.pyramid.voxel_formats]
        step = factors(self.levels[self.first], self.levels[self.stop])
        sides = [-(-side // factor) for side, factor in zip(self.block_xyz, step, strict=True)]
        spans = (
            range(start // side * side, start + length, side)
            for start, length, side in zip(block.start_xyz, shape[::-1], sides, strict=True)
        )
        for x, y, z in product(*spans):
            with np.load(self._leftover((x, y, z))) as pieces:
                for piece, array in zip(pieces.values(), arrays, strict=True):
                    paste(piece, (x, y, z), array, block.start_xyz)
        return [list(array) for array in arrays]

    def _spool(self, stacks: Sequence[Stack], start_xyz: IntXYZ, index: int) -> None:
        if self.pyramid.labels and index:
            stacks = [[_mostly_covered(*plane) for plane in zip(*stacks, strict=True)], stacks[1]]
        for volume, stack in zip(self.pyramid.volumes, stacks, strict=False):
            level = volume.levels[index]
            spool_chunks(stack, start_xyz, level, _spool_folder(self.scratch, volume, level))

    def _leftover(self, start_xyz: IntXYZ) -> Path:
        name = "{}_{}_{}.npz".format(*start_xyz)
        return self.scratch / "left" / f"{self.pyramid.volume.path.name}-{self.first}" / name


class Feed(Protocol):
    """Reads a source for the first pass."""

    @property
    def series(self) -> Series: ...

    @property
    def voxel_bytes(self) -> float:
        """The memory that it holds for each voxel of a block."""

    def task(self, block: Block, descents: Sequence[Descent]) -> Callable[[], None]:
        """Work that reads a block and hands each pyramid's descent its stacks."""


def write_pyramids(
    name: str, pyramids: Sequence[Pyramid], feed: Feed, scratch: Path, workshop: "Workshop"
) -> None:
    """Write pyramids of one finest size from one reading."""
    scratch = _scratch_for_budget(scratch, workshop)
    size = pyramids[0].volume.levels[0].size_xyz
    x, y, z = map(max, zip(*(p.volume.levels[0].chunk_xyz for p in pyramids), strict=True))
    turned = any(section.turned for section in feed.series.sections.values())
    budget = workshop.task_memory, workshop.workers
    shape = block_shape(size, (x, y, z), feed.voxel_bytes, *budget, square=turned)
    descents = [Descent(pyramid, 0, shape, scratch) for pyramid in pyramids]
    tasks = (
        Task(feed.task(block, descents), scratch / "done" / str(number))
        for number, block in enumerate(blocks_of(size, shape))
    )
    workshop.run(f"{name}: storing", tasks)
    while descents := [d for d in descents if d.stop < len(d.levels)]:
        pairs = [(descent, _next_descent(descent, workshop)) for descent in descents]
        later = (task for pair in pairs for task in _later_tasks(*pair))
        workshop.run(f"{name}: storing zoomed-out views", later)
        descents = [following for _, following in pairs]
    volumes = [volume for pyramid in pyramids for volume in pyramid.volumes]
    workshop.run(f"{name}: packing", (t for v in volumes for t in _packing_tasks(v, scratch)))
    for volume in volumes:
        write_json(volume.path / "info", volume.to_info())


def _scratch_for_budget(scratch: Path, workshop: "Workshop") -> Path:
    """Blocks depend on the budget, so a build resumed with another one starts them afresh."""
    own = scratch / fingerprint(workshop.task_memory, workshop.workers)
    for other in list(scratch.iterdir()):
        if other != own:
            delete(other)
    return own


def _next_descent(before: Descent, workshop: "Workshop") -> Descent:
    level = before.levels[before.stop]
    formats = before.pyramid.voxel_formats
    voxel_bytes = WORKING_COPIES * sum(dtype.itemsize * count for dtype, count in formats)
    shape = block_shape(level.size_xyz, level.chunk_xyz, voxel_bytes, workshop.task_memory, 1)
    return replace(before, first=before.stop, block_xyz=shape)


def _later_tasks(before: Descent, descent: Descent) -> Iterable[Task[None]]:
    name = f"{descent.pyramid.volume.path.name}-{descent.first}"
    size = descent.levels[descent.first].size_xyz
    for number, block in enumerate(blocks_of(size, descent.block_xyz)):
        record = descent.scratch / "done" / f"{name}-{number}"
        yield Task(partial(_take_up, before, descent, block), record)


def _take_up(before: Descent, descent: Descent, block: Block) -> None:
    descent(before.gather(block), block.start_xyz)


def _packing_tasks(volume: Volume, scratch: Path) -> Iterable[Task[None]]:
    for level in volume.levels:
        spool, folder = _spool_folder(scratch, volume, level), volume.path / level.key
        for name in shard_names(level):
            yield Task(partial(pack_shard, spool / name, folder / name, level))


def _spool_folder(scratch: Path, volume: Volume, level: Level) -> Path:
    return scratch / "spool" / f"{volume.path.name}-{level.key}"


def _mostly_covered(ids: Array, coverage: Array) -> Array:
    shown: Array = ids * (coverage >= HALF_COVERED).view(np.uint8)
    return shown
