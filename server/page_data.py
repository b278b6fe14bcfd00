"""What the viewer's page tells its scripts. `static/viewer/atlas.js` describes the same fields."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from atlaspress.atlas.first_view import MOST_MESHES, FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import Layer, Manifest, Structure
from atlaspress.atlas.views import dimensions, frame_to_world, layer_to_frame, reference_layer
from atlaspress.server.data.chunks import CHUNKS, read_info, unsharded_info


@dataclass(frozen=True)
class Hosting:
    """What is behind the pages."""

    api: bool  # an Atlaspress server, rather than a static host
    chunked: bool  # volumes are offered chunk by chunk
    public_url: str | None = None  # of the gallery, with no slash at its end
    reaches_phones: bool = True


def data_folder(atlas: AtlasFolder) -> str:
    """Where an atlas's files lie, relative to the gallery."""
    return f"data/{atlas.manifest.id}/"


def volume_folder(atlas: AtlasFolder, hosting: Hosting) -> str:
    """Where the viewer reads an atlas's volumes and meshes, relative to the gallery."""
    return data_folder(atlas) + (CHUNKS if hosting.chunked else "")


def describe_atlas(atlas: AtlasFolder, hosting: Hosting) -> dict[str, Any]:
    manifest = atlas.manifest
    infos = {address: read_info(atlas.path, address) for address in _drawn_parts(manifest)}
    return {
        "id": manifest.id,
        "title": manifest.title,
        "data": volume_folder(atlas, hosting),
        "api": hosting.api,
        "public_url": hosting.public_url,
        "reaches_phones": hosting.reaches_phones,
        "layers": [_layer(manifest, layer) for layer in manifest.layers],
        "reference": reference_layer(manifest).name,
        "dimensions": dimensions(manifest),
        "to_world": frame_to_world(manifest)[:3].tolist(),
        "oriented": manifest.oriented,
        "sections": _sections(manifest),
        "first_view": _first_view(manifest),
        "infos": {a: unsharded_info(i) for a, i in infos.items()} if hosting.chunked else infos,
    }


def _drawn_parts(manifest: Manifest) -> list[str]:
    parts: list[str | None] = []
    for layer in manifest.layers:
        parts += [layer.data, layer.coverage, layer.meshes, layer.skeletons]
        parts += [address for copy in layer.display for address in (copy.blocks, copy.planes)]
    return [address for address in parts if address]


def _layer(manifest: Manifest, layer: Layer) -> dict[str, Any]:
    return layer.model_dump(exclude={"structures", "voxel_to_world_nm"}) | {
        "to_frame": layer_to_frame(manifest, layer)[:3].tolist(),
        "structures": [_structure(one) for one in layer.structures if one.voxels or one.bounds_nm],
    }


def _structure(structure: Structure) -> dict[str, Any]:
    return structure.model_dump(exclude_defaults=True)


def _sections(manifest: Manifest) -> dict[str, Any] | None:
    if not (sections := manifest.sections):
        return None
    absent = sorted(sections.absent)
    return {"first": sections.first, "last": sections.last, "step": sections.step, "absent": absent}


def _first_view(manifest: Manifest) -> dict[str, Any]:
    view = FirstView.of(manifest)
    return {
        **{key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in vars(view).items()},
        "section_axes": view.section_axes.T.tolist(),
        "solid_axes": view.solid_axes.T.tolist(),
        "most_meshes": MOST_MESHES,
    }
