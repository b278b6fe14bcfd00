"""The names and colours with which a layer first shows."""

import colorsys
from collections.abc import Iterable, Mapping, Sequence

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Channel, Structure
from atlaspress.conversion.pyramids.contrast import Contrast
from atlaspress.conversion.recipe import LabelSettings
from atlaspress.conversion.sections import Series

_RGB = {"red": "#ff0000", "green": "#00ff00", "blue": "#0000ff"}
_WHITE = "#ffffff"
# Green with magenta comes first because colour-blind visitors can tell them apart.
_FLUOROPHORES = ("#00ff40", "#ff00ff", "#2f6bff", "#ffa000", "#00e5ff", "#ff3030", "#ffff00")
_MASK_VALUES = {1, 255, 65_535}  # as masks are saved, whichever id their table gives
_GOLDEN_TURN = 0.618033988749895


def channel_colors(
    images: Sequence[Series], glowing: Iterable[str], given: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Each channel's colour: as given, or distinct where `glowing` layers blend, or else white."""
    blended = {series.name for series in images if series.name in set(glowing) and not series.rgb}
    colors: dict[str, list[str]] = {}
    used = 0
    for series in images:
        chosen = list(given[series.name])
        if chosen and (series.rgb or len(chosen) != series.channels):
            wanted = "is in colour already" if series.rgb else f"has {series.channels} channels"
            raise InputError(
                f"'{series.name}' {wanted}, and its 'color' lists {len(chosen)}. Correct 'color'."
            )
        if series.rgb:
            chosen = list(_RGB.values())
        elif not chosen and (series.channels > 1 or blended > {series.name}):
            turns = range(used, used := used + series.channels)
            chosen = [_FLUOROPHORES[turn % len(_FLUOROPHORES)] for turn in turns]
        colors[series.name] = chosen or [_WHITE]
    return colors


def describe_channels(
    series: Series, contrast: Contrast, colors: Sequence[str]
) -> tuple[Channel, ...]:
    """An image layer's channels for the manifest."""
    numbered = [f"{series.name} {index + 1}" for index in range(series.channels)]
    plain = list(_RGB) if series.rgb else numbered if series.channels > 1 else [series.name]
    rows = zip(
        series.channel_names or plain, colors, contrast.windows, contrast.limits, strict=True
    )
    return tuple(
        Channel(name=name, color=color, window=window, limits=limits)
        for name, color, window, limits in rows
    )


def describe_structures(
    series: Series,
    voxels: Mapping[int, int],
    settings: LabelSettings,
    place: int,
    earlier: Mapping[str, str | None],
) -> tuple[Structure, ...]:
    """The ids in a layer and their ancestors, all named and coloured.

    `place` is the layer's position in the atlas, which keeps the colours of separate masks apart.
    A structure with no colour takes that of an `earlier` one of its name, in folded case.
    """
    known = {structure.id: structure for structure in series.structures}
    one_mask = len(voxels) == 1
    if one_mask and len(known) == 1 and voxels.keys() <= _MASK_VALUES:
        known = {id_: series.structures[0].model_copy(update={"id": id_}) for id_ in voxels}
    for id_ in (id_ for id_ in voxels if id_ not in known):
        name = series.name.rpartition("/")[2] if one_mask else f"Label {id_}"
        known[id_] = Structure(id=id_, name=name, unnamed=not one_mask)
    kept = _with_ancestors(voxels, known)
    described = []
    for structure in (structure for structure in known.values() if structure.id in kept):
        color = structure.color or earlier.get(structure.name.casefold())
        color = color or _distinct_color(place if one_mask else structure.id)
        changes: dict[str, object] = {"color": color, "voxels": voxels.get(structure.id, 0)}
        if structure.parent not in kept:
            changes["parent"] = None
        if one_mask and structure.id in voxels and "/" not in series.name:
            changes["name"] = settings.name or structure.name
            changes["color"] = settings.color[0] if settings.color else color
            changes["description"] = structure.description or settings.description
        described.append(structure.model_copy(update=changes))
    return tuple(described)


def _with_ancestors(ids: Iterable[int], known: Mapping[int, Structure]) -> set[int]:
    kept: set[int] = set()
    for start in ids:
        id_: int | None = start
        while id_ is not None and id_ in known and id_ not in kept:
            kept.add(id_)
            id_ = known[id_].parent
    return kept


def _distinct_color(number: int) -> str:
    """Neighbouring numbers get far-apart hues, all bright enough for a dark background."""
    hue, shade = number * _GOLDEN_TURN % 1, number % 3
    rgb = colorsys.hsv_to_rgb(hue, (0.7, 0.5, 0.62)[shade], (0.95, 0.98, 0.82)[shade])
    return f"#{bytes(round(255 * part) for part in rgb).hex()}"
