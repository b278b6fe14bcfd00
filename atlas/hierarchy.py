"""The tree of a layer's structures."""

from collections.abc import Sequence

from atlaspress.atlas.manifest import Structure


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
