"""Cutting a volume into blocks that one task can hold."""

from itertools import product
from math import prod
from typing import NamedTuple

from atlaspress.atlas.geometry import IntXYZ
from atlaspress.conversion.sections import Box

_WORTH_SHARING = 16_000_000  # bytes; a smaller block is not split further to busy more workers
_TALL_ENOUGH = 200_000_000  # bytes; a larger band of whole rows only has more pages to fault in
_LOW_BAND = 512
_SQUARE_SIDES = (512, 1024, 2048, 4096)


class Block(NamedTuple):
    """A box in each of a run of planes."""

    box: Box
    planes: range

    @property
    def start_xyz(self) -> IntXYZ:
        return self.box.left, self.box.top, self.planes.start


def block_shape(
    size_xyz: IntXYZ,
    least_xyz: IntXYZ,
    voxel_bytes: float,
    memory: int,
    workers: int,
    *,
    square: bool = False,
) -> IntXYZ:
    """`least_xyz` doubled along its axes while memory lasts and all workers have work.

    Width comes before height, and height before depth, because that is how files lie on disk.
    For `square`, width and height grow in turn.
    """
    shape = list(least_xyz)
    in_turn = [(axis, side) for side in _SQUARE_SIDES for axis in (0, 1)]
    for axis, enough in (*(in_turn if square else [(1, _LOW_BAND)]), *enumerate(size_xyz)):
        while shape[axis] < min(enough, size_xyz[axis]):
            grown = [side * 2 if a == axis else side for a, side in enumerate(shape)]
            held = voxel_bytes * prod(map(min, grown, size_xyz))
            count = prod(-(-size // side) for size, side in zip(size_xyz, grown, strict=True))
            starves = count < 2 * workers or axis == 2
            tall = axis > 0 and shape[0] >= size_xyz[0] and held > _TALL_ENOUGH
            if held > memory or tall or (held > 2 * _WORTH_SHARING and starves):
                break
            shape = grown
    return shape[0], shape[1], shape[2]


def blocks_of(size_xyz: IntXYZ, shape_xyz: IntXYZ) -> list[Block]:
    """The blocks that cover a volume, slab by slab."""
    (width, height, depth), (columns, rows, deep) = size_xyz, shape_xyz
    slabs = [range(z, min(z + deep, depth)) for z in range(0, depth, deep)]
    boxes = Box(0, 0, height, width).tiles(rows, columns)
    return [Block(box, planes) for planes, box in product(slabs, boxes)]
