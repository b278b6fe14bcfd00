"""A view as links and tours hold it: within limits, free of addresses, tied to the tissue."""

import copy
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xxhash

from atlaspress.atlas.anchors import anchor_points, place_anchors
from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.views import State, extra_points, reference_layer

STORED_VERSION = 1
MOST_VIEW_BYTES = 1_000_000
MOST_DEPTH = 32
MOST_LAYERS = 500

StoredView = dict[str, Any]

_LOCAL = "local://annotations"
_SOURCE_KEYS = ("source", "mesh", "skeletons")  # the last two are Neuroglancer's older spelling
_ANNOTATION_POINTS = ("point", "pointA", "pointB", "center")


def store_view(state: object, atlas: AtlasFolder) -> StoredView:
    """What to keep, as JSON, of a Neuroglancer state that a visitor sent."""
    cleaned = clean_view(state, atlas.manifest.id)
    layer = reference_layer(atlas.manifest)
    points = [holder[key] for holder, key in _points(cleaned)]
    unit_nm = _unit_nm(cleaned, layer.voxel_size_nm)
    anchors = (
        anchor_points(atlas, layer, np.array(points, float) * unit_nm)
        if points and unit_nm is not None
        else []
    )
    return {
        "version": STORED_VERSION,
        "state": cleaned,
        "layer": layer.name,
        "anchors": anchors,
        "geometry": _geometry(atlas),
    }


def restore_view(stored: StoredView, atlas: AtlasFolder) -> State:
    """The state that shows a stored view's tissue in the atlas as it is now."""
    state: State = copy.deepcopy(stored["state"])
    if not stored["anchors"] or stored["geometry"] == _geometry(atlas):
        return state
    reference = reference_layer(atlas.manifest)
    layer = next((one for one in atlas.manifest.layers if one.name == stored["layer"]), reference)
    placed = place_anchors(atlas, layer, stored["anchors"])
    unit_nm = _unit_nm(state, reference.voxel_size_nm)
    assert unit_nm is not None  # or nothing would have been anchored
    for (holder, key), point in zip(_points(state), placed / unit_nm, strict=True):
        if np.isfinite(point).all():
            holder[key] = point.round(4).tolist()
    return state


def position_nm(state: State, atlas: AtlasFolder) -> Floats | None:
    """The centre of a view in the view frame, if it has one."""
    unit_nm = _unit_nm(state, reference_layer(atlas.manifest).voxel_size_nm)
    if unit_nm is None or not is_point(state.get("position")):
        return None
    position: Floats = np.array(state["position"], float) * unit_nm
    return position


def clean_view(state: object, atlas_id: str) -> State:
    """A copy of a state whose layers have names and no sources. Another atlas's are refused."""
    if not isinstance(state, dict):
        raise InputError("The view must be a Neuroglancer state, which is a JSON object.")
    _check_depth(state)
    try:
        text = json.dumps(state, allow_nan=False, separators=(",", ":"))
    except ValueError:
        raise InputError("The view holds a number that is not finite.") from None
    if len(text) > MOST_VIEW_BYTES:
        raise InputError(
            f"The view has {len(text):,} bytes, and a link holds {MOST_VIEW_BYTES:,}. "
            "Remove some pins or annotations."
        )
    cleaned: State = json.loads(text)
    layers = cleaned.get("layers", [])
    if not isinstance(layers, list) or not all(isinstance(layer, dict) for layer in layers):
        raise InputError("The view's 'layers' must be a list of objects.")
    if len(layers) > MOST_LAYERS:
        raise InputError(f"The view has {len(layers)} layers, and a link holds {MOST_LAYERS}.")
    for layer in layers:
        _detach(layer, atlas_id)
    return cleaned


def _check_depth(state: State) -> None:
    level: list[Any] = [state]
    for _ in range(MOST_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [value for values in inner for value in values if isinstance(value, dict | list)]
    if level:
        raise InputError(f"The view is nested more than {MOST_DEPTH} levels deep.")


def _detach(layer: State, atlas_id: str) -> None:
    """Take a layer's sources away, but for annotations that the view itself holds."""
    own = re.compile(rf"(^|/)data/{re.escape(atlas_id)}/(?!.*\.\.)")
    local = None
    for given in [layer.pop(key) for key in _SOURCE_KEYS if key in layer]:
        for source in given if isinstance(given, list) else [given]:
            url = source.get("url") if isinstance(source, dict) else source
            if url == _LOCAL:
                local = source
            elif url and not (isinstance(url, str) and own.search(url)):
                raise InputError(
                    f"The view shows data that is not part of the atlas '{atlas_id}'. "
                    "Remove the layers that you added from elsewhere, and share it again."
                )
    if local:
        layer["source"] = local


def _points(state: State) -> Iterator[tuple[State, str]]:
    """The holder and key of every point. Stored anchors rely on this order."""
    places = [(state, "position"), *extra_points(state)]
    for layer in state.get("layers", []):
        annotations = layer.get("annotations")
        for annotation in annotations if isinstance(annotations, list) else []:
            if isinstance(annotation, dict):
                places += [(annotation, key) for key in _ANNOTATION_POINTS]
    return ((holder, key) for holder, key in places if is_point(holder.get(key)))


def is_point(value: object) -> bool:
    return (
        isinstance(value, list)
        and len(value) == 3
        and all(isinstance(number, int | float) and abs(number) < 1e12 for number in value)
    )


def _unit_nm(state: State, default_nm: tuple[float, float, float]) -> Floats | None:
    """The size of a state's units, or None unless its axes are x, y and z in metres."""
    given = state.get("dimensions")
    if given is None:
        return np.array(default_nm)
    if not isinstance(given, dict) or list(given) != ["x", "y", "z"]:
        return None
    sides = [side[0] for side in given.values() if isinstance(side, list) and side[1:] == ["m"]]
    return np.array(sides) * 1e9 if is_point(sides) and min(sides) > 1e-15 else None


def _geometry(atlas: AtlasFolder) -> str:
    """A fingerprint of all that decides where tissue lies in the view frame."""
    layer, sections = reference_layer(atlas.manifest), atlas.manifest.sections
    series = sections and (sections.first, sections.step, sections.transforms)
    facts = layer.name, layer.size_xyz, layer.voxel_size_nm, layer.voxel_to_world_nm, series
    return xxhash.xxh3_64_hexdigest(json.dumps(facts).encode())
