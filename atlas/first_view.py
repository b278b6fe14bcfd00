"""What a visitor sees first. The viewer opens on it, and the build draws its pictures from it."""

import heapq
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from atlaspress.atlas.geometry import Floats, apply_affine, nearest_axes
from atlaspress.atlas.manifest import Layer, Manifest, Structure
from atlaspress.atlas.views import box_in_frame, frame_to_world, layer_to_frame, reference_layer

MOST_MESHES = 150  # of one layer at once, unless a visitor asks for more by name
_MOST_BRANCHES = 50  # that a larger hierarchy is opened to
_MOST_CHANNELS = 6
_ENCLOSED_SHARE = 0.75
_YAW, _PITCH = np.radians(-35), np.radians(-20)

# Neuroglancer's three panels, as the right, down and inward axes (columns) of each in the first's.
PANEL_AXES = {
    "xy": np.eye(3),
    "xz": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "yz": np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]]),
}


@dataclass(frozen=True)
class FirstView:
    """Lengths are nanometres in the view frame. Axes are columns: right, down and inward."""

    bounds: Floats  # of all layers
    solid_bounds: Floats  # of what the 3D panel shows
    position: Floats
    section_axes: Floats  # of the "xy" panel, which is coronal in an oriented atlas
    solid_axes: Floats
    native_panel: str  # the one that shows the planes as they were cut
    images: tuple[str, ...]
    opened: dict[str, tuple[int, ...]]  # by layer, the parents that are shown as their parts
    looks: dict[str, dict[int, str]]  # by layer, the structures that are "faded" or "hidden"

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        bounds = _union([_layer_box(manifest, layer) for layer in manifest.layers])
        labels = [layer for layer in manifest.layers if layer.kind == "labels"]
        opened = {layer.name: _opened(layer.structures) for layer in labels}
        sources = (s for layer in labels if not layer.computed for s in layer.structures)
        drawn = {_plain(s.name) for s in sources if s.bounds_nm and not s.unnamed}
        looks = {layer.name: dict.fromkeys(_hidden(layer, drawn), "hidden") for layer in labels}
        boxes = {
            (layer.name, structure.id): box_in_frame(to_frame, structure.bounds_nm)
            for layer, to_frame in ((layer, layer_to_frame(manifest, layer)) for layer in labels)
            for structure in shown_whole(layer.structures, opened[layer.name])
            if structure.bounds_nm and structure.id not in looks[layer.name]
        }
        solid_bounds = _union(list(boxes.values())) if boxes else bounds
        for name, shell in _shells(boxes):
            looks[name][shell] = "faded"
        axes, facing = _axes(manifest)
        return cls(
            bounds=bounds,
            solid_bounds=solid_bounds,
            position=_on_a_section(manifest, solid_bounds.mean(axis=0)),
            section_axes=axes,
            solid_axes=facing @ _turn(1, _YAW) @ _turn(0, _PITCH),
            native_panel=max(PANEL_AXES, key=lambda name: abs((axes @ PANEL_AXES[name])[2, 2])),
            images=_first_images(manifest),
            opened=opened,
            looks=looks,
        )


def shown_whole(structures: Sequence[Structure], opened: Sequence[int]) -> list[Structure]:
    """The structures drawn as one piece each when `opened` are drawn as their parts."""
    children = _children(structures)
    return [s for parent in (None, *opened) for s in children[parent] if s.id not in opened]


def _children(structures: Sequence[Structure]) -> dict[int | None, list[Structure]]:
    children = defaultdict(list)
    for structure in structures:
        if structure.bounds_nm:
            children[structure.parent].append(structure)
    return children


def _opened(structures: Sequence[Structure]) -> tuple[int, ...]:
    """Everything in a small hierarchy; in a large one, the bulkiest parents that still fit."""
    children = _children(structures)
    if sum(structure.voxels > 0 for structure in structures) <= _MOST_BRANCHES:
        return tuple(structure.id for structure in structures if children[structure.id])

    def bulk(structure: Structure) -> int:
        return structure.voxels + sum(bulk(child) for child in children[structure.id])

    def ranked(parts: list[Structure]) -> list[tuple[int, int]]:
        return [(-bulk(part), part.id) for part in parts if children[part.id]]

    by_id = {structure.id: structure for structure in structures}
    opened: list[int] = []
    waiting, count = sorted(ranked(children[None])), len(children[None])
    while waiting:
        parent = by_id[heapq.heappop(waiting)[1]]
        growth = len(children[parent.id]) - (parent.voxels == 0)
        if count + growth <= _MOST_BRANCHES or count == 1:
            opened.append(parent.id)
            count += growth
            for part in ranked(children[parent.id]):
                heapq.heappush(waiting, part)
    return tuple(opened)


def _hidden(layer: Layer, drawn: Set[str]) -> list[int]:
    """Ids that a table leaves out, which are mostly stray voxels, and a model's version of what
    was also drawn, whose surfaces would flicker through each other."""
    unnamed = [structure.id for structure in layer.structures if structure.unnamed]
    twins = [s.id for s in layer.structures if layer.computed and _plain(s.name) in drawn]
    return (unnamed if len(unnamed) < len(layer.structures) else []) + twins


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")


def _shells(boxes: dict[tuple[str, int], Floats]) -> list[tuple[str, int]]:
    """The structures that may well hide most others, such as skin or a skull."""
    if len(boxes) < 2:
        return []
    all_boxes = np.array(list(boxes.values()))
    low, high = all_boxes[:, 0], all_boxes[:, 1]
    volumes = (high - low).prod(axis=1)
    largest = np.argsort(-volumes, kind="stable")[:2]
    keys, shells = list(boxes), []
    for index in largest:
        slack = 0.02 * (high[index] - low[index])
        within = ((low >= low[index] - slack) & (high <= high[index] + slack)).all(axis=1)
        if (within & (volumes < volumes[index])).sum() >= _ENCLOSED_SHARE * (len(boxes) - 1):
            shells.append(keys[index])
    return shells


def _first_images(manifest: Manifest) -> tuple[str, ...]:
    """What was observed: one opaque image, or the fluorescence channels that blend with it."""
    images = [layer for layer in manifest.layers if layer.kind == "image"]
    if not images:
        return ()
    first, *others = [layer for layer in images if not layer.computed] or images[:1]
    shown = [first]
    for layer in others:
        blend = not any(one.rgb or one.brightfield for one in (first, layer))
        if blend and sum(len(one.channels) for one in (*shown, layer)) <= _MOST_CHANNELS:
            shown.append(layer)
    return tuple(layer.name for layer in shown)


def _axes(manifest: Manifest) -> tuple[Floats, Floats]:
    """The axes of the first panel, and those of a camera that faces the specimen."""
    if not manifest.oriented:
        return np.eye(3), np.eye(3)
    to_frame = frame_to_world(manifest)[:3, :3].T
    # Planes stay sharp in axes that are only swapped and reversed.
    facing = nearest_axes(to_frame @ np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]]))[:3, :3]
    # Sections are seen from the side that the scanner saw, where the other axes allow it.
    mirrored = any((facing @ PANEL_AXES[name])[2, 2] < 0 for name in ("xy", "yz"))
    if mirrored and reference_layer(manifest).on_sections:
        return facing * [-1, 1, -1], facing
    return facing, facing


def _turn(axis: int, angle: float) -> Floats:
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[[a, b, b, a], [a, b, a, b]] = np.cos(angle), np.cos(angle), np.sin(angle), -np.sin(angle)
    return matrix


def _on_a_section(manifest: Manifest, point: Floats) -> Floats:
    """The centre of the nearest voxel in a section that was scanned, not filled in."""
    layer = reference_layer(manifest)
    to_frame, size = layer_to_frame(manifest, layer), np.array(layer.voxel_size_nm)
    index = np.floor(apply_affine(np.linalg.inv(to_frame), point) / size)
    if layer.on_sections and (sections := manifest.sections):
        absent = {*layer.missing_sections, *sections.absent}
        numbers = enumerate(range(sections.first, sections.last + 1, sections.step))
        planes = (plane for plane, number in numbers if number not in absent)
        index[2] = min(planes, key=lambda plane: abs(plane - index[2]), default=index[2])
    return apply_affine(to_frame, (index + 0.5) * size)


def _layer_box(manifest: Manifest, layer: Layer) -> Floats:
    x, y, z = np.multiply(layer.size_xyz, layer.voxel_size_nm)
    return box_in_frame(layer_to_frame(manifest, layer), ((0, 0, 0), (x, y, z)))


def _union(boxes: Sequence[Floats]) -> Floats:
    corners = np.concatenate(boxes)
    return np.array([corners.min(axis=0), corners.max(axis=0)])
