"""Reading any table of structures, and checking that it makes sense."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.atlas.names import distinct_folder_names
from atlaspress.conversion.tables.hierarchies import read_hierarchy
from atlaspress.conversion.tables.lists import read_list
from atlaspress.conversion.tables.sheets import read_columns

SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt", ".label", ".ctbl", ".lut", ".json")
MAX_STRUCTURES = 1_000_000
MAX_DEPTH = 100


def read_structures(path: Path) -> tuple[Structure, ...]:
    """The structures that a table names, without the background."""
    if path.suffix.lower() == ".json":
        found = read_hierarchy(path)
    else:
        found = read_columns(path) or read_list(path)
    structures: dict[int, Structure] = {}
    for structure in found:
        if not 0 <= structure.id < 2**64:
            raise InputError(f"{path} has the id {structure.id}, but ids count up from 0.")
        if structure.id and structures.setdefault(structure.id, structure) != structure:
            raise InputError(
                f"{path} has the id {structure.id} twice, as '{structures[structure.id].name}' "
                f"and as '{structure.name}'. Keep one."
            )
    if not structures:
        raise InputError(
            f"{path} names no structures. A table needs a header row with the columns 'id' and "
            "'name', and may have 'color' and 'parent'."
        )
    if len(structures) > MAX_STRUCTURES:
        raise InputError(f"{path} names over {MAX_STRUCTURES:,} structures, which is the limit.")
    _check_hierarchy(path, structures)
    return tuple(structures.values())


def as_listed(masks: Sequence[Structure], table: Sequence[Structure]) -> tuple[Structure, ...]:
    """Separate masks, each with what a table says of the structure of its name."""
    listed = {row.name.casefold(): row for row in table}
    rows = ((mask, listed.get(mask.name.casefold(), mask)) for mask in masks)
    return tuple(
        row.model_copy(update={"id": mask.id, "parent": None, "color": row.color or mask.color})
        for mask, row in rows
    )


def distinct_names(structures: Sequence[Structure]) -> list[str]:
    """A name for each structure that can be a folder's, and that no other has in any case."""
    return distinct_folder_names(structure.name for structure in structures)


def _check_hierarchy(path: Path, structures: dict[int, Structure]) -> None:
    parents = {s.id: s.parent for s in structures.values() if s.parent is not None}
    for child, parent in parents.items():
        if parent not in structures:
            raise InputError(
                f"{path} gives '{structures[child].name}' the parent {parent}, which it does not "
                "list. Add a row for it, or leave the parent empty."
            )
    depths: dict[int, int] = {}
    try:
        for each in TopologicalSorter({c: [p] for c, p in parents.items()}).static_order():
            depths[each] = 1 + (depths[parents[each]] if each in parents else 0)
    except CycleError as error:
        circle = " → ".join(structures[each].name for each in error.args[1][:10])
        raise InputError(f"{path} has parents in a circle: {circle}. Break it.") from None
    if max(depths.values(), default=0) > MAX_DEPTH:
        raise InputError(f"{path} nests structures over {MAX_DEPTH} deep, which is the limit.")
