"""The tree of a layer's structures, and finding structures by what users call them."""

from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Manifest, Structure
from atlaspress.atlas.texts import comparable


def families(structures: Sequence[Structure]) -> dict[int, list[int]]:
    """For each structure, its own id and those of all its descendants."""
    parents = {structure.id: structure.parent for structure in structures}
    members: dict[int, list[int]] = {structure.id: [] for structure in structures}
    for structure in structures:
        ancestor: int | None = structure.id
        while ancestor in members and members[ancestor][-1:] != [structure.id]:
            members[ancestor].append(structure.id)
            ancestor = parents[ancestor]
    return members


def _matching(structures: Sequence[Structure], wanted: int | str) -> list[Structure]:
    """Those with this name, or else this acronym, this name in another spelling, or this id."""
    text = comparable(str(wanted))
    keys: tuple[Callable[[Structure], bool], ...] = (
        lambda s: s.name == wanted,
        lambda s: s.acronym == wanted,
        lambda s: isinstance(wanted, str) and comparable(s.name) == text,
        lambda s: str(s.id) == text,
    )
    return next((found for key in keys if (found := list(filter(key, structures)))), [])


def find_structure(
    layers: Mapping[str, Sequence[Structure]], wanted: int | str
) -> tuple[str, Structure]:
    """The layer and structure meant by "layer/structure", a structure alone, or a mask's layer."""
    text = str(wanted)
    if len(layers.get(text, ())) == 1:
        return text, layers[text][0]
    found = [
        (layer, structure)
        for layer, structures in layers.items()
        if text.startswith(f"{layer}/")
        for structure in _matching(structures, text.removeprefix(f"{layer}/"))
    ] or [(layer, s) for layer, structures in layers.items() for s in _matching(structures, wanted)]
    if len(found) > 1:
        choices = " or ".join(f"'{layer}/{structure.id}'" for layer, structure in found[:5])
        raise InputError(f"Several structures are called '{wanted}'. Write {choices}.")
    if not found:
        names = [f"{layer}/{s.name}" for layer, structures in layers.items() for s in structures]
        near = get_close_matches(text, names, n=3, cutoff=0.2)
        advice = f"Did you mean {' or '.join(map(repr, near))}?" if near else "Check its name."
        raise InputError(f"There is no structure '{wanted}'. {advice}")
    return found[0]


def select_structures(
    layers: Mapping[str, Sequence[Structure]], wanted: int | str
) -> list[tuple[str, Structure]]:
    """All structures of a layer or group of layers, or else the one that `find_structure` finds."""
    whole = [layer for layer in layers if wanted in (layer, layer.partition("/")[0])]
    if whole:
        return [(layer, structure) for layer in whole for structure in layers[layer]]
    return [find_structure(layers, wanted)]


def structures_by_layer(manifest: Manifest) -> dict[str, Sequence[Structure]]:
    return {layer.name: layer.structures for layer in manifest.layers if layer.kind == "labels"}
