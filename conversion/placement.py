"""Where sections lie along z, and where layers lie in the world."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Floats, index_to_layer, nearest_axes, orientation_matrix
from atlaspress.conversion.sections import Series

LONGEST_GAP = 1000  # planes


def on_sections(layers: Mapping[str, Series]) -> list[Series]:
    """The series that lie on the sections, rather than in a place of their own."""
    return [series for series in layers.values() if series.voxel_to_world_nm is None]


def section_numbers(stack: Sequence[Series], every: int) -> range:
    """The section number of each plane, from the first that any layer has to the last."""
    sections = {n: section for series in stack for n, section in series.sections.items()}
    for before, after in pairwise(sorted(sections)):
        if after - before > LONGEST_GAP * every:
            raise InputError(
                f"Section numbers jump from {before} ({sections[before].origin}) to {after} "
                f"({sections[after].origin}), and the longest gap allowed is {LONGEST_GAP}. "
                "Rename the files so that the last number in each name is its section's."
            )
    return range(min(sections), max(sections) + 1, every) if sections else range(0)


def place_in_world(layers: Sequence[Series], orientation: str | None) -> list[Floats]:
    """Each layer's `voxel_to_world_nm`.

    An `orientation` is that of the first layer's axes. It turns with that layer all the others
    that share its world: those whose files state directions, or those whose files do not.
    """
    affines = [_own_affine(series) for series in layers]
    if orientation is None:
        return affines
    turn = orientation_matrix(orientation) @ nearest_axes(affines[0]).T
    pairs = zip(layers, affines, strict=True)
    return [turn @ affine if s.oriented == layers[0].oriented else affine for s, affine in pairs]


def _own_affine(series: Series) -> Floats:
    if series.voxel_to_world_nm is not None:
        return series.voxel_to_world_nm
    return index_to_layer((*series.pixel_size_nm, series.spacing_nm))
