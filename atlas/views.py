"""Views: the frame that their points are given in, and what they hold.

A view is a Neuroglancer state. Its `layers` carry atlas layers' names, and no addresses are needed.
Whatever it leaves out is taken from the atlas's first view, so `{}` is a view too. What
Neuroglancer has no place for lies under the key `EXTRAS`, which `static/viewer/scene.js` defines.

The *view frame* is the layer space of the reference layer, made square and right-handed so that a
specimen is never seen mirrored in 3D: where the layer's axes are left-handed, z is counted from the
far end. Points are in units of the state's `dimensions`, which are the reference layer's voxels.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.manifest import Layer, Manifest, PointNm
from atlaspress.atlas.voxels import layer_to_world

EXTRAS = "atlaspress"
EXTRAS_VERSION = 1

State = dict[str, Any]


def reference_layer(manifest: Manifest) -> Layer:
    """The layer whose voxels views count in: the first on the sections, images before labels."""
    return min(manifest.layers, key=lambda layer: (not layer.on_sections, layer.kind != "image"))


def dimensions(manifest: Manifest) -> dict[str, tuple[float, str]]:
    """The `dimensions` of this atlas's views."""
    sides = reference_layer(manifest).voxel_size_nm
    return {axis: (nm / 1e9, "m") for axis, nm in zip("xyz", sides, strict=True)}


def view_to_world_nm(manifest: Manifest) -> Floats:
    """The 4×4 matrix from a view's points to world space."""
    return frame_to_world(manifest) @ np.diag([*reference_layer(manifest).voxel_size_nm, 1.0])


def frame_to_world(manifest: Manifest) -> Floats:
    """The rigid 4×4 matrix from the view frame, in nanometres, to world space."""
    layer = reference_layer(manifest)
    matrix = layer_to_world(layer)
    axes, triangle = np.linalg.qr(matrix[:3, :3])
    axes *= np.sign(np.diag(triangle))
    if np.linalg.det(axes) < 0:
        matrix[:3, 3] += matrix[:3, 2] * layer.size_xyz[2] * layer.voxel_size_nm[2]
        axes[:, 2] *= -1
    matrix[:3, :3] = axes
    return matrix


def layer_to_frame(manifest: Manifest, layer: Layer) -> Floats:
    """The 4×4 matrix from a layer's space to the view frame, both in nanometres."""
    matrix = np.linalg.inv(frame_to_world(manifest)) @ layer_to_world(layer)
    # Neuroglancer tells exact zeros from rounding errors when it pairs up axes.
    matrix[:, :3] = matrix[:, :3].round(9)
    matrix[:, 3] = matrix[:, 3].round(3)
    return matrix + 0.0


def box_in_frame(to_frame: Floats, box_nm: tuple[PointNm, PointNm]) -> Floats:
    """The lowest and highest corner, `(2, 3)`, of what holds a box of layer space."""
    corners = apply_affine(to_frame, list(product(*zip(*box_nm, strict=True))))
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def extras_of(state: State) -> State:
    return extras if isinstance(extras := state.get(EXTRAS), dict) else {}


def extra_points(state: State) -> Iterator[tuple[State, str]]:
    """The holder and key of each point of a view's pins, rulers and cut."""
    extras = extras_of(state)
    for group, keys in (("pins", ("point",)), ("rulers", ("start", "end")), ("cut", ("point",))):
        members = extras.get(group)
        for member in members if isinstance(members, list) else [members]:
            if isinstance(member, dict):
                yield from ((member, key) for key in keys if key in member)


def structure_view(layer: str, structure_id: int) -> State:
    """A view that flies to one structure, names it and fades the others."""
    return {EXTRAS: {"version": EXTRAS_VERSION, "feature": {"layer": layer, "id": structure_id}}}
