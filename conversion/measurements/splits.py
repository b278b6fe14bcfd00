"""From a recipe's splits to the sides of a layer."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, index_to_nm
from atlaspress.atlas.hierarchy import select_structures, structures_by_layer
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.spreadsheets import read_sheet
from atlaspress.atlas.transforms import to_atlas
from atlaspress.atlas.voxels import NM_PER_MM, layer_to_world, section_numbers_of
from atlaspress.conversion.measurements.dividers import Curves, Divider, Plane, Side
from atlaspress.conversion.measurements.settings import Split
from atlaspress.conversion.registration.points import require_pixels

_MOST_CURVE_POINTS = 200  # a longer tracing is thinned out


def sides_of(atlas: AtlasFolder, layer: Layer, splits: Mapping[str, Split]) -> dict[str, Side]:
    """The sides of a layer by name, after "", which is the whole of it."""
    sides: dict[str, Side] = {"": ()}
    known = structures_by_layer(atlas.manifest)
    for split in splits.values():
        named = {name for wanted in split.layers for name, _ in select_structures(known, wanted)}
        applies = layer.name in named if split.layers else layer.on_sections or not split.curves
        if applies and (split.within or "") in sides:
            divider, outer = _divider(atlas, layer, split), split.within or ""
            for name, sign in zip(split.sides, (-1, 1), strict=True):
                sides[f"{outer} {name}".strip()] = (*sides[outer], (divider, sign))
    return sides


def check_splits(splits: Mapping[str, Split]) -> None:
    """Stop if two sides have one name, or a split lies within none, or its curves are unsound."""
    sides: list[str] = []
    for name, split in splits.items():
        if split.within is not None and split.within not in sides:
            advice = suggestion(split.within, sides) if sides else "Put that split above it."
            raise InputError(f"The split '{name}' is within no side '{split.within}'. {advice}")
        new = [f"{split.within or ''} {side}".strip() for side in split.sides]
        if repeated := set(new) & {"", *sides}:
            raise InputError(f"The split '{name}' reuses the side '{repeated.pop()}'. Rename it.")
        sides += new
        if split.curves:
            _read_curves(split.curves)


def _divider(atlas: AtlasFolder, layer: Layer, split: Split) -> Divider:
    if split.curves is None:
        normal = np.array(split.normal) / np.linalg.norm(split.normal)
        offset = normal @ np.array(split.point_mm) * NM_PER_MM
        return Plane(np.r_[normal, -offset] @ layer_to_world(layer))
    sections = atlas.manifest.sections
    if sections is None or not layer.on_sections:
        raise InputError(
            f"{split.curves} cannot divide '{layer.name}', which does not lie on sections. "
            "Use a plane ('point_mm')."
        )
    drawn = _read_curves(split.curves)
    for number in drawn:
        if not sections.first - sections.step < number < sections.last + sections.step:
            raise InputError(
                f"{split.curves} has a curve on section {number}, but the sections run from "
                f"{sections.first} to {sections.last}. Correct its number."
            )
    if sections.registration != "none":  # where another section would lie is not known
        aligned = set(section_numbers_of(atlas, layer)) - sections.absent
        if not (drawn := {number: xy for number, xy in drawn.items() if number in aligned}):
            raise InputError(
                f"Every curve in {split.curves} is on a section that is missing, excluded or "
                "skipped by 'every'. Draw one on a section of the atlas."
            )
    curves = [
        to_atlas(atlas, n, index_to_nm(xy, sections.pixel_size_nm)) for n, xy in drawn.items()
    ]
    planes = (np.array(list(drawn)) - sections.first) / sections.step
    return Curves(index_to_nm(planes, layer.voxel_size_nm[2]), _running_alike(curves))


def _read_curves(path: Path) -> dict[int, Array]:
    sheet = read_sheet(path, {"section": ("slice",), "x": (), "y": ()})
    require_pixels(sheet)
    points = defaultdict(list)
    for row in sheet.rows:
        points[sheet.integer(row, "section")].append([sheet.number(row, axis) for axis in "xy"])
    if not points:
        raise InputError(f"{path} holds no curve. Add a row for each point.")
    curves = {}
    for number, listed in sorted(points.items()):
        curve = np.array(listed)
        curve = curve[np.r_[True, np.diff(curve, axis=0).any(axis=1)]]
        if np.array_equal(curve[0], curve[-1]):
            raise InputError(
                f"{path}: the curve on section {number} ends where it starts. "
                "Give two or more points that run right across the tissue."
            )
        kept = np.linspace(0, len(curve) - 1, min(len(curve), _MOST_CURVE_POINTS))
        curves[number] = curve[kept.round().astype(int)]
    return curves


def _running_alike(curves: list[Floats]) -> tuple[Floats, ...]:
    """The curves all running down the picture, or else all running to its left."""
    chords = np.array([curve[-1] - curve[0] for curve in curves])
    across, down = np.abs(chords).sum(axis=0)
    forward = chords[:, 1] if down >= across else -chords[:, 0]
    return tuple(c if ahead > 0 else c[::-1] for c, ahead in zip(curves, forward, strict=True))
