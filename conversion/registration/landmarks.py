"""Landmarks: points that the user knows to be one spot on neighbouring sections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array, Floats, apply_affine, index_to_nm
from atlaspress.atlas.spreadsheets import read_sheet
from atlaspress.conversion.registration.grids import Grid, Stack
from atlaspress.conversion.registration.matches import Link, Match
from atlaspress.conversion.registration.pictures import fit_rigid
from atlaspress.conversion.registration.portraits import Sketch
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
        points: dict[int, dict[str, Floats]] = {}
        for row in sheet.rows:
            number, name = sheet.integer(row, "section"), sheet.text(row, "name").casefold()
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
        cls(dict(sorted(points.items())))._check(path)
        return cls({n: points[n] for n in sorted(points) if n in layer.sections})

    def pairs(self) -> Iterator[tuple[tuple[int, int], Floats, Floats]]:
        """Each section with the next that shares two names with it, and their points in order."""
        for a, own in self.points.items():
            for b, other in self.points.items():
                if b > a and len(names := sorted(own.keys() & other.keys())) >= 2:
                    yield (
                        (a, b),
                        np.array([own[n] for n in names]),
                        np.array([other[n] for n in names]),
                    )
                    break

    def links(self, sketches: Mapping[int, Sketch]) -> dict[tuple[int, int], Link]:
        """Links that overrule the pixels. Three points or more may tell a face-down section."""
        links = {}
        forth = list(self.pairs())
        for (a, b), first, second in (*forth, *((pair[::-1], q, p) for pair, p, q in forth)):
            grid = Grid.around({a: np.eye(3)}, sketches, ())
            fits = [
                fit_rigid(first, second, np.ones(len(first)), mirrored=m) for m in (False, True)
            ]
            misses = [np.abs(apply_affine(fit, first) - second).max() for fit in fits]
            decisive = abs(misses[0] - misses[1]) > min(misses) + 0.03 * sketches[a].extent_nm
            scores = [_SCORE * (not decisive or miss == min(misses)) for miss in misses]
            field, trust = np.zeros((*grid.shape, 2), np.float32), np.ones(grid.shape, np.float32)
            same, opposite = (
                Match(grid.corner_nm, grid.cell_nm, fit, field, trust, score)
                for fit, score in zip(fits, scores, strict=True)
            )
            links[a, b] = Link(same, opposite, 0.0)
        return links

    def honoured(self, pair: tuple[int, int], match: Match) -> Match:
        """A fine match, bent to pass through the landmarks that its sections share."""
        first, second = (self.points.get(number, {}) for number in pair)
        if not (names := sorted(first.keys() & second.keys())):
            return match
        start, end = np.array([first[n] for n in names]), np.array([second[n] for n in names])
        back = np.linalg.inv(match.affine)
        misses = apply_affine(back, end) - apply_affine(back, match.to_moving(start))
        return replace(match, field_nm=match.field_nm + _bump(start, misses, match.nodes_nm))

    def pull(self, stack: Stack, grid: Grid) -> Stack:
        """An elastic stack, bent so that the points of each name meet at their median place."""
        if self.points.keys() - stack.keys():
            return type(self)({n: p for n, p in self.points.items() if n in stack}).pull(
                stack, grid
            )
        places = {
            (number, name): stack[number].to_atlas(point)
            for number, own in self.points.items()
            for name, point in own.items()
        }
        pulled = dict(stack)
        for number, own in self.points.items():
            near = [n for pair, _, _ in self.pairs() if number in pair for n in pair]
            targets = np.array(
                [
                    np.median(
                        [places[n, name] for n in {number, *near} if name in self.points[n]], 0
                    )
                    for name in own
                ]
            )
            misses = np.array([places[number, name] for name in own]) - targets
            nodes, pose = grid.nodes_nm, stack[number].affine
            reached = stack[number].to_section(nodes + _bump(targets, misses, nodes))
            pulled[number] = grid.transform(
                pose, apply_affine(np.linalg.inv(pose), reached) - nodes
            )
        return pulled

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


def _bump(points_nm: Floats, values: Floats, nodes_nm: Floats) -> Array:
    """A field on nodes that has these values at the points, and fades away from them."""
    width_nm = 0.15 * float(np.ptp(nodes_nm, axis=(0, 1)).max())

    def nearness(at: Floats) -> Floats:
        distance = np.linalg.norm(at[..., None, :] - points_nm, axis=-1) / width_nm
        return np.asarray((1 + 2 * distance) * np.exp(-2 * distance))

    weights = np.linalg.solve(nearness(points_nm) + 1e-3 * np.eye(len(points_nm)), values)
    return np.array([nearness(row) @ weights for row in nodes_nm], np.float32)
