"""Pictures of one plane of an atlas, for the cards of a sheet that no browser has drawn."""

import cv2
import numpy as np
import simplejpeg

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, apply_affine, nm_to_index
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.views import box_in_frame, layer_to_frame, reference_layer

_SIDE = 480
_TINT = 0.35


def section_picture(atlas: AtlasFolder, position_nm: Floats | None) -> bytes:
    """The whole plane through a point of the view frame, or through the middle."""
    low, high = _extent(atlas)
    centre = (low + high) / 2
    if position_nm is not None:
        centre[2] = position_nm[2]
    return _jpeg(_tissue(atlas, _plane(centre, max((high - low)[:2]))))


def structure_picture(atlas: AtlasFolder, layer: Layer, structure: Structure) -> bytes:
    """A plane through a structure, which is tinted and outlined among its surroundings."""
    assert structure.bounds_nm
    to_frame = layer_to_frame(atlas.manifest, layer)
    box, whole = box_in_frame(to_frame, structure.bounds_nm), _extent(atlas)
    inside = apply_affine(to_frame, structure.inside_nm) if structure.inside_nm else box.mean(0)
    widest = max(np.ptp(whole, axis=0)[:2])
    width = min(max(2.5 * max(np.ptp(box, axis=0)[:2]), widest / 3), widest)
    slack = np.maximum(np.ptp(whole, axis=0) - width, 0) / 2
    centre = np.clip(box.mean(0), whole.mean(0) - slack, whole.mean(0) + slack)
    plane = _plane(np.array([*centre[:2], inside[2]]), width)

    picture = _tissue(atlas, plane)
    mask = np.isin(_sample(atlas, layer, plane)[..., 0], _family(layer, structure))
    colour = _rgb(structure.color or "#ffffff")
    picture[mask] += _TINT * (colour - picture[mask])
    picture[cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > mask] = colour
    return _jpeg(picture)


def _extent(atlas: AtlasFolder) -> Floats:
    layer = reference_layer(atlas.manifest)
    x, y, z = np.multiply(layer.size_xyz, layer.voxel_size_nm)
    return box_in_frame(layer_to_frame(atlas.manifest, layer), ((0, 0, 0), (x, y, z)))


def _plane(centre_nm: Floats, width_nm: float) -> Floats:
    """The `(row, column, xyz)` points of a square of the view frame."""
    steps = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) * width_nm
    x, y = np.meshgrid(steps, steps)
    plane: Floats = centre_nm + np.dstack([x, y, np.zeros_like(x)])
    return plane


def _tissue(atlas: AtlasFolder, plane: Floats) -> Array:
    """RGB from 0 to 1: the first image layer, or the labelled tissue in grey if there is none."""
    layer = next((one for one in atlas.manifest.layers if one.kind == "image"), None)
    if layer is None:
        labelled = _sample(atlas, reference_layer(atlas.manifest), plane) > 0
        return np.repeat(np.where(labelled, 0.8, 1.0), 3, axis=2)
    values = np.nan_to_num(_sample(atlas, layer, plane))
    low, high = np.array([channel.window for channel in layer.channels]).T
    shares = np.clip((values - low) / np.maximum(high - low, 1e-30), 0, 1)
    colours = np.eye(3) if layer.rgb else np.array([_rgb(c.color) for c in layer.channels])
    picture: Array = np.clip(shares @ colours, 0, 1)
    if layer.brightfield:
        picture[~values.any(axis=2)] = 1  # beyond the scan
    return picture


def _sample(atlas: AtlasFolder, layer: Layer, plane: Floats) -> Array:
    """A layer's `(row, column, channel)` values on a plane, from the coarsest fitting level."""
    at_nm = apply_affine(np.linalg.inv(layer_to_frame(atlas.manifest, layer)), plane)
    volume, step_nm = atlas.volume(layer.data), plane[0, 1, 0] - plane[0, 0, 0]
    level = max(sum(min(one.voxel_size_nm[:2]) <= step_nm for one in volume.levels) - 1, 0)
    scale = volume.levels[level]
    index = nm_to_index(at_nm, scale.voxel_size_nm).round().astype(int)
    index = np.clip(index, -1, scale.size_xyz)  # a margin of zeros
    start, stop = index.min(axis=(0, 1)), index.max(axis=(0, 1)) + 1
    box = volume.read(tuple(start.tolist()), tuple(stop.tolist()), level)
    x, y, z = np.moveaxis(index - start, 2, 0)
    values: Array = box[z, y, x]
    if layer.kind == "image" and (spread := min(scale.voxel_size_nm[:2]) / step_nm) > 1.5:
        smooth = cv2.GaussianBlur(values.astype(np.float32), (0, 0), 0.35 * spread)
        return smooth.reshape(values.shape)
    return values


def _family(layer: Layer, structure: Structure) -> list[int]:
    """A structure's id and those of all its descendants."""
    ids = [structure.id]
    for parent in ids:
        ids.extend(child.id for child in layer.structures if child.parent == parent)
    return ids


def _rgb(colour: str) -> Floats:
    return np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255


def _jpeg(picture: Array) -> bytes:
    return bytes(simplejpeg.encode_jpeg((255 * picture).round().astype(np.uint8), 85))
