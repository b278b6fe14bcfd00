"""Landmarks: points that the user knows to be one spot on neighbouring sections."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats, apply_affine, index_to_nm
from atlaspress.atlas.spreadsheets import read_sheet
from atlaspress.atlas.texts import comparable
from atlaspress.conversion.registration.grids import Grid
from atlaspress.conversion.registration.matches import Fit, Link, Pair
from atlaspress.conversion.registration.pictures import bump, fit_rigid
from atlaspress.conversion.registration.points import require_pixels
from atlaspress.conversion.registration.portraits import Sketch
from atlaspress.conversion.registration.shelves import Stack
from atlaspress.conversion.sections import Series

_COLUMNS = {"section": ("slice",), "name": ("landmark", "point", "label", "id"), "x": (), "y": ()}
_MOST_ON_A_SECTION = 1000
_LARGEST_RATIO = 1.5  # between the sizes of one figure of landmarks on two sections
_SCORE = 2.0  # above that of any match of pixels


@dataclass(frozen=True)
class Landmarks:
    """Named positions, in nanometres, by section."""

    points: Mapping[int, Mapping[str, Floats]]

    @classmethod
    def read(cls, path: Path, layer: Series) -> Self:
        """Read and check a table in the pixels of `layer`. Sections that it lacks are skipped."""
        sheet = read_sheet(path, _COLUMNS)
        require_pixels(sheet)
        points: dict[int, dict[str, Floats]] = {}
        for row in sheet.rows:
            number, name = sheet.integer(row, "section"), comparable(sheet.text(row, "name"))
            if not name:
                raise sheet.error(row, "name", "must name the spot, alike on each section.")
            index = [sheet.number(row, axis) for axis in "xy"]
            own = points.setdefault(number, {})
            if name in own or len(own) == _MOST_ON_A_SECTION:
                problem = f"is one too many: a section takes {_MOST_ON_A_SECTION} names, once each."
                raise sheet.error(row, "name", problem)
            scan = layer.sections.get(number)
            for axis, value, size in zip(
                "xy", index, scan.shape[1::-1] if scan else (), strict=False
            ):
                if not -1 <= value <= size:
                    problem = f"lies off section {number}. Give pixels, from 0 to {size}."
                    raise sheet.error(row, axis, problem)
            own[name] = index_to_nm(index, layer.pixel_size_nm)
        if not points.keys() & layer.sections.keys():
            raise InputError(
                f"{path} has no landmark on any section that is registered. Use the numbers in "
                "the files' names, or remove 'landmarks'."
            )
        cls(dict(sorted(points.items())))._check(path)
        return cls({n: points[n] for n in sorted(points) if n in layer.sections})

    def shared(self, pair: Pair) -> tuple[Floats, Floats] | None:
        """The points that two sections both name, on the one and on the other."""
        first, second = (self.points.get(number, {}) for number in pair)
        if not (names := sorted(first.keys() & second.keys())):
            return None
        return np.array([first[n] for n in names]), np.array([second[n] for n in names])

    def pairs(self) -> Iterator[tuple[Pair, Floats, Floats]]:
        """Each section with the next that shares two names with it, and their points in order."""
        for a in self.points:
            for b in self.points:
                if b > a and (shared := self.shared((a, b))) and len(shared[0]) >= 2:
                    yield (a, b), *shared
                    break

    def links(self, sketches: Mapping[int, Sketch]) -> dict[Pair, Link]:
        """Links that overrule the pixels. Three points or more may tell a face-down section."""
        links = {}
        forth = list(self.pairs())
        for (a, b), first, second in (*forth, *((pair[::-1], q, p) for pair, p, q in forth)):
            fits = [
                fit_rigid(first, second, np.ones(len(first)), mirrored=m) for m in (False, True)
            ]
            misses = [np.abs(apply_affine(fit, first) - second).max() for fit in fits]
            decisive = abs(misses[0] - misses[1]) > min(misses) + 0.03 * sketches[a].extent_nm
            scores = [_SCORE * (not decisive or miss == min(misses)) for miss in misses]
            same, opposite = map(Fit, fits, scores)
            links[a, b] = Link(same, opposite, 0.0)
        return links

    def pull(self, stack: Stack, grid: Grid) -> None:
        """Bend an elastic stack so that the points of each name meet at their median place."""
        present = replace(self, points={n: own for n, own in self.points.items() if n in stack})
        places = {number: self._places(stack, number) for number in present.points}
        pairs = [pair for pair, _, _ in present.pairs()]
        for number in places:
            near = {number}.union(*(pair for pair in pairs if number in pair))
            self._bend(stack, grid, number, [places[n] for n in near])

    def pull_onto(self, stack: Stack, grid: Grid, number: int, anchors: Iterable[int]) -> None:
        """Bend one section so that its points meet those of sections that stay."""
        self._bend(stack, grid, number, [self._places(stack, anchor) for anchor in anchors])

    def _places(self, stack: Stack, number: int) -> dict[str, Floats]:
        own = self.points[number]
        return dict(zip(own, stack[number].to_atlas(list(own.values())), strict=True))

    def _bend(self, stack: Stack, grid: Grid, number: int, near: list[dict[str, Floats]]) -> None:
        own = self._places(stack, number)
        aims = {name: [p[name] for p in near if name in p] or [own[name]] for name in own}
        targets = np.array([np.median(places, axis=0) for places in aims.values()])
        moves = bump(targets, np.array(list(own.values())) - targets, grid.nodes_nm)
        reached = stack[number].to_section(grid.nodes_nm + moves)
        stack[number] = grid.reaching(stack.poses[number], reached)

    def _check(self, path: Path) -> None:
        paired: set[int] = set()
        for (a, b), first, second in self.pairs():
            paired |= {a, b}
            sizes = sorted(float(np.sqrt(points.var(axis=0).sum())) for points in (first, second))
            if not sizes[1] < _LARGEST_RATIO * sizes[0]:
                raise InputError(
                    f"{path}: the landmarks that sections {a} and {b} share would change a "
                    f"section's size more than {_LARGEST_RATIO} times. Check their names and "
                    "positions, and set them well apart."
                )
        if lone := sorted(self.points.keys() - paired):
            raise InputError(
                f"{path}: section {lone[0]} shares fewer than two landmarks with any other. "
                "Mark the same spots, under the same names, on a neighbouring section."
            )
