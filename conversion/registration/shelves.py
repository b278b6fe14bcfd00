"""Collections that lie on disk, so that memory does not grow with the length of a series."""

import pickle
from collections.abc import Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.transforms import Transform

K = TypeVar("K")
T = TypeVar("T")

_VALUE_BYTES = 4


@dataclass(frozen=True, eq=False)
class Records(Mapping[K, T]):
    """The results of tasks, each read from its record whenever it is asked for."""

    paths: dict[K, Path]

    def __getitem__(self, key: K) -> T:
        result: T = pickle.loads(self.paths[key].read_bytes())
        return result

    def __iter__(self) -> Iterator[K]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


@dataclass(frozen=True, eq=False)
class Stack(MutableMapping[int, Transform]):
    """The transform of each section, in rising order of number. Only poses stay in memory."""

    folder: Path
    poses: dict[int, Floats] = field(default_factory=dict)

    def __getitem__(self, number: int) -> Transform:
        if number not in self:
            raise KeyError(number)
        transform: Transform = pickle.loads((self.folder / str(number)).read_bytes())
        return transform

    def __setitem__(self, number: int, transform: Transform) -> None:
        path = self.folder / str(number)
        path.unlink(missing_ok=True)  # ext4 waits for the disk when a file is overwritten
        path.write_bytes(pickle.dumps(transform))
        self.poses[number] = transform.affine

    def __delitem__(self, number: int) -> None:
        del self.poses[number]

    def __contains__(self, number: object) -> bool:
        return number in self.poses

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.poses))

    def __len__(self) -> int:
        return len(self.poses)


@dataclass(frozen=True)
class Table:
    """Rows of float32 in a file, to be gone through by row and by column.

    A memory map would be shorter, but every page that it touched would count as resident.
    """

    file: BinaryIO
    width: int

    def read(self, rows: range, columns: range | None = None) -> Array:
        columns = columns or range(self.width)
        values = np.empty((len(rows), len(columns)), np.float32)
        for row, line in zip(rows, values, strict=True):
            self.file.seek((row * self.width + columns.start) * _VALUE_BYTES)
            line[:] = np.frombuffer(self.file.read(line.nbytes), np.float32)
        return values

    def write(self, first_row: int, first_column: int, values: Array) -> None:
        for row, line in enumerate(values.astype(np.float32), first_row):
            self.file.seek((row * self.width + first_column) * _VALUE_BYTES)
            self.file.write(line.tobytes())
