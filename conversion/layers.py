"""Stores each series as a layer of the atlas, and describes it for the manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from atlaspress.atlas.files import write_json
from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.appearance import (
    channel_colors,
    describe_channels,
    describe_structures,
)
from atlaspress.conversion.making import layer_of
from atlaspress.conversion.placement import place_in_world
from atlaspress.conversion.pyramids.contrast import Contrast, measure_contrast
from atlaspress.conversion.pyramids.stage import build_image, build_labels
from atlaspress.conversion.recipe import ImageSettings, LabelSettings, LayerSettings, Recipe
from atlaspress.conversion.registration.stage import Registration
from atlaspress.conversion.sections import Series
from atlaspress.conversion.workshop import Workshop


@dataclass(frozen=True)
class _Stacked:
    """A series in its place in the atlas."""

    scanned: Series
    aligned: Series  # numbered by plane
    numbers: range  # the section number of each plane
    voxel_to_world_nm: Floats


def store_layers(
    recipe: Recipe,
    scanned: Mapping[str, Series],
    numbers: range,
    registration: Registration | None,
    workshop: Workshop,
) -> tuple[tuple[Layer, ...], dict[str, Array]]:
    """Write every series' volumes. Those on the sections get a plane for each of `numbers`.

    For each label layer that is stored as it was scanned, it also gives `Counts.by_plane`.
    """
    aligned = {name: _align(series, numbers, registration) for name, series in scanned.items()}
    affines = place_in_world([series for series, _ in aligned.values()], recipe.orientation)
    images = [series for series in scanned.values() if not series.labels]
    contrasts = {series.name: measure_contrast(series, workshop) for series in images}
    settings = {name: recipe.layers[layer_of(name)] for name in scanned}
    glowing = [
        series.name
        for series in images
        if series.voxel_to_world_nm is None
        and not (contrasts[series.name].brightfield or _is_computed(settings[series.name]))
    ]
    colors = channel_colors(images, glowing, {s.name: settings[s.name].color for s in images})
    layers: list[Layer] = []
    counted = {}
    for place, (name, series) in enumerate(scanned.items()):
        workshop.heading = f"[{place + 1}/{len(scanned)}] " if len(scanned) > 1 else ""
        stacked = _Stacked(series, *aligned[name], affines[place])
        if series.labels:
            details, by_plane = _store_labels(stacked, recipe, layers, workshop)
            if not any(section.turned for section in stacked.aligned.sections.values()):
                counted[name] = by_plane
        else:
            details = _store_image(stacked, recipe, contrasts[name], registration, workshop)
            details["channels"] = describe_channels(series, contrasts[name], colors[name])
        layers.append(Layer(**_describe(stacked, recipe), **details))
    workshop.heading = ""
    return tuple(layers), counted


def _align(
    series: Series, numbers: range, registration: Registration | None
) -> tuple[Series, range]:
    if registration is None or series.voxel_to_world_nm is not None:
        return series, range(max(series.sections) + 1)
    aligned = registration.align(series)
    planes = {numbers.index(number): section for number, section in aligned.sections.items()}
    return replace(aligned, sections=planes, spacing_nm=series.spacing_nm * numbers.step), numbers


def _is_computed(settings: LayerSettings) -> bool:
    return bool(settings.inputs or (isinstance(settings, ImageSettings) and settings.fit))


def _describe(stacked: _Stacked, recipe: Recipe) -> dict[str, Any]:
    series, settings = stacked.aligned, recipe.layers[layer_of(stacked.aligned.name)]
    return {
        "name": series.name,
        "kind": "labels" if series.labels else "image",
        "description": settings.description,
        "computed": _is_computed(settings),
        "made_from": settings.inputs,
        "dtype": series.dtype.name,
        "size_xyz": (*series.shape[::-1], len(stacked.numbers)),
        "voxel_size_nm": (*series.pixel_size_nm, series.spacing_nm),
        "voxel_to_world_nm": stacked.voxel_to_world_nm.tolist(),
        "on_sections": series.voxel_to_world_nm is None,
        "missing_sections": [n for z, n in enumerate(stacked.numbers) if z not in series.sections],
    }


def _store_image(
    stacked: _Stacked,
    recipe: Recipe,
    contrast: Contrast,
    registration: Registration | None,
    workshop: Workshop,
) -> dict[str, Any]:
    series, numbers = stacked.scanned, stacked.numbers
    settings = recipe.layers[layer_of(series.name)]
    evened = recipe.display_copies and series.voxel_to_world_nm is None
    tones = registration.tones(series) if registration and evened else {}
    stored = build_image(
        stacked.aligned,
        workshop,
        depth=len(numbers),
        limits=contrast.limits if recipe.display_copies else (),
        tones={numbers.index(number): tone for number, tone in tones.items()},
    )
    return {
        "data": stored.data,
        "display": stored.display,
        "rgb": series.rgb,
        "brightfield": contrast.brightfield,
        "projection": isinstance(settings, ImageSettings) and settings.projection,
    }


def _store_labels(
    stacked: _Stacked, recipe: Recipe, before: Sequence[Layer], workshop: Workshop
) -> tuple[dict[str, Any], Array]:
    from atlaspress.conversion.meshes.census import count_voxels
    from atlaspress.conversion.meshes.stage import build_meshes

    series, name = stacked.aligned, stacked.aligned.name
    settings: LabelSettings = recipe.labels[layer_of(name)]
    stored = build_labels(
        series, workshop, depth=len(stacked.numbers), display=recipe.display_copies
    )
    details: dict[str, Any] = {"data": stored.data, "coverage": stored.coverage}
    volume = Volume.open(workshop.root / stored.data)
    counts = count_voxels(name, volume, workshop)
    if not counts.voxels:
        workshop.say(f"'{name}' is empty: every pixel of it is zero.")
        return details, counts.by_plane
    named = (s for layer in before for s in layer.structures if not s.unnamed)
    colors = {structure.name.casefold(): structure.color for structure in named}
    structures = describe_structures(stacked.scanned, counts.voxels, settings, len(before), colors)
    if settings.table and all(structure.unnamed for structure in structures):
        workshop.say(f"{settings.table} names none of the ids in '{name}'.")
    details["meshes"], details["structures"] = build_meshes(name, volume, structures, workshop)
    details["properties"] = _store_properties(name, structures, workshop)
    if settings.skeletons:
        from atlaspress.conversion.skeletons.stage import build_skeletons

        details["skeletons"] = build_skeletons(name, volume, details["structures"], workshop)
    return details, counts.by_plane


def _store_properties(name: str, structures: Sequence[Structure], workshop: Workshop) -> str:
    """The structures' names in the form that stock Neuroglancer lists and searches."""
    names = {"id": "label", "type": "label", "values": [s.name for s in structures]}
    inline = {"ids": [str(s.id) for s in structures], "properties": [names]}
    info = {"@type": "neuroglancer_segment_properties", "inline": inline}

    def make(out: Path, _: Path) -> None:
        write_json(out / "info", info)

    return workshop.part(f"layers/{name}", info, make)[0]
