"""The structures that a measurement names."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.hierarchy import families, select_structures, structures_by_layer
from atlaspress.atlas.manifest import Layer, Structure

Merged = tuple[int, ...]  # ids that count as one


class Choice(NamedTuple):
    """A structure to measure, in its layer as `merge` gives it."""

    layer: Layer
    structure: Structure
    merged: Merged  # itself and its children, if it has any and was named on its own

    @property
    def label(self) -> int:
        return 1 if self.merged else self.structure.id

    @property
    def source(self) -> tuple[str, Merged]:
        """What choices have in common if one pass over the voxels serves them all."""
        return self.layer.name, self.merged


def choose(atlas: AtlasFolder, names: Sequence[str]) -> list[Choice]:
    """Of a whole layer, the structures that are more than a heading for others."""
    known, chosen = structures_by_layer(atlas.manifest), []
    layers = {layer.name: layer for layer in atlas.manifest.layers}
    for found in (select_structures(known, name) for name in names):
        if len(found) == 1:
            [(name, structure)] = found
            family = tuple(sorted(families(known[name])[structure.id]))
            chosen.append(Choice(layers[name], structure, family if len(family) > 1 else ()))
        else:
            chosen += [Choice(layers[n], s, ()) for n, s in found if s.voxels or len(known[n]) == 1]
    return chosen


def merge(ids: Array, merged: Merged) -> Array:
    """The ids as they are, or else 1 for those that are merged and 0 for the rest."""
    return np.isin(ids, merged).view(np.uint8) if merged else ids
