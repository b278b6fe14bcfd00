"""Time and disk, estimated before the long work starts."""

import shutil
from collections.abc import Mapping
from math import fsum, prod
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.units import format_bytes
from atlaspress.conversion.making import layer_of
from atlaspress.conversion.progress import format_duration
from atlaspress.conversion.pyramids.contrast import measure_contrast
from atlaspress.conversion.recipe import Recipe
from atlaspress.conversion.sections import Series
from atlaspress.conversion.workshop import Workshop

# Rough costs on one desktop core. The progress bars give the time left more exactly.
_IMAGE_SECONDS_A_BYTE = 5e-9
_DISPLAY_SECONDS_A_VALUE = 8e-9
_LABEL_SECONDS_A_VOXEL = 15e-9
_MODEL_SECONDS_A_PIXEL = 120e-9
_WARP_SECONDS_A_VALUE = 5e-9
_MATCH_SECONDS_A_SECTION = {"none": 0.0, "rigid": 0.06, "elastic": 0.12, "blocks": 0.12}

_PYRAMID_GROWTH = 1.34
_DISPLAY_BYTES_A_VALUE = 0.45  # two JPEG pyramids, where there is tissue
_LABEL_BYTES_A_VOXEL = 0.02
_SPARE_BYTES = 20_000_000


def check_room(recipe: Recipe, sources: Mapping[str, Series], workshop: Workshop) -> list[Path]:
    """Say what the layers that are not yet built will take, and refuse if the disk is too small.

    Gives the files to pass to `mark_built` after a successful build.
    """
    context = recipe.sections, recipe.display_copies
    marks = {name: workshop.folder("built", s, context) / "mark" for name, s in sources.items()}
    costs = [
        _cost(series, recipe, workshop)
        for name, series in sources.items()
        if not marks[name].exists()
    ]
    if costs:
        seconds, needed = map(fsum, zip(*costs, strict=True))
        sections = max(len(series.sections) for series in sources.values())
        seconds += sections * _MATCH_SECONDS_A_SECTION[recipe.sections.method]
        _refuse_past_free_space(needed, workshop.cache)
        duration = format_duration(1 + seconds / workshop.workers)
        workshop.say(f"Estimate: about {duration} and {format_bytes(needed)} of disk.")
    return list(marks.values())


def mark_built(marks: list[Path]) -> None:
    """Leave these layers out of later estimates, until they change."""
    for mark in marks:
        write_bytes(mark, b"")


def _cost(series: Series, recipe: Recipe, workshop: Workshop) -> tuple[float, float]:
    """CPU seconds and bytes, with those of the layers that a model makes from this one."""
    pixels = sum(prod(section.shape[:2]) for section in series.sections.values())
    values = pixels * series.channels
    warped = recipe.sections.method != "none" and series.voxel_to_world_nm is None
    seconds = values * _WARP_SECONDS_A_VALUE * warped
    if series.labels:
        return seconds + pixels * _LABEL_SECONDS_A_VOXEL, pixels * _LABEL_BYTES_A_VOXEL
    raw = values * series.dtype.itemsize
    packed_share = measure_contrast(series, workshop).packed_share
    seconds += raw * _IMAGE_SECONDS_A_BYTE
    needed = raw * packed_share * _PYRAMID_GROWTH
    if recipe.display_copies:
        seconds += values * _DISPLAY_SECONDS_A_VALUE
        needed += values * packed_share * _DISPLAY_BYTES_A_VALUE
    for name, layer in recipe.layers.items():
        if layer.model and layer.inputs[0] == layer_of(series.name):
            seconds += pixels * _MODEL_SECONDS_A_PIXEL
            # A stain is kept twice, as scanned and as aligned, in three channels.
            needed += pixels * (6 * packed_share if name in recipe.images else _LABEL_BYTES_A_VOXEL)
    return seconds, needed


def _refuse_past_free_space(needed: float, cache: Path) -> None:
    free = shutil.disk_usage(cache).free
    if needed + _SPARE_BYTES <= free:
        return
    begun = sum(path.stat().st_size for path in cache.glob("stages/*/work/**/*"))
    if needed + _SPARE_BYTES > free + begun:
        raise InputError(
            f"This build needs about {format_bytes(needed + _SPARE_BYTES)}, and {cache.parent} has "
            f"{format_bytes(free)} free. Make room, give -o a folder on another disk, or preview "
            "with --every 10."
        )
