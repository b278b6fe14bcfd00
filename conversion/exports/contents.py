"""What an export holds: volumes at one level, and surfaces, each with a file name of its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats
from atlaspress.atlas.hierarchy import find_structure
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.meshes import Mesh, Meshes
from atlaspress.atlas.names import distinct_folder_names
from atlaspress.atlas.spreadsheets import write_csv
from atlaspress.atlas.voxels import NM_TO_MM, Grid, layer_to_world


@dataclass(frozen=True)
class Voxels:
    stem: str
    layer: Layer
    grid: Grid


@dataclass(frozen=True)
class Surface:
    stem: str
    layer: Layer
    structure: Structure
    meshes: Meshes
    mesh_id: int
    level: int

    def fragments(self) -> Iterator[Mesh]:
        """In layer space."""
        return self.meshes.fragments(self.mesh_id, self.level)

    def to_mm(self, magnify: float) -> Floats:
        matrix: Floats = magnify * NM_TO_MM @ layer_to_world(self.layer)
        return matrix


def rgb_of(structure: Structure) -> bytes:
    return bytes.fromhex((structure.color or "#808080")[1:])


def choose_layers(atlas: AtlasFolder, names: Sequence[str]) -> list[Layer]:
    """Those that are named, alone or by their group; by default all."""
    chosen: dict[str, Layer] = {}
    for name in names:
        group = [layer for layer in atlas.manifest.layers if layer.name.startswith(f"{name}/")]
        chosen |= {layer.name: layer for layer in group or [atlas.layer(name)]}
    return list(chosen.values() or atlas.manifest.layers)


def choose_voxels(atlas: AtlasFolder, layers: Sequence[Layer], level: int) -> list[Voxels]:
    """A layer that lacks the level gives its coarsest."""
    pyramids = [Grid.of(atlas, layer).levels() for layer in layers]
    if level >= (most := max(map(len, pyramids))):
        raise InputError(f"{atlas.path} has no level {level}. Choose from 0 to {most - 1}.")
    stems = distinct_folder_names(layer.name.replace("/", "-") for layer in layers)
    return [
        Voxels(stem, layer, grids[: level + 1][-1])
        for stem, layer, grids in zip(stems, layers, pyramids, strict=True)
    ]


def choose_surfaces(
    atlas: AtlasFolder, layers: Sequence[Layer], wanted: Sequence[int | str], level: int
) -> list[Surface]:
    """Each structure that is named, with its children; by default each id's own voxels."""
    by_name = {layer.name: layer for layer in layers if layer.meshes}
    known = {name: layer.structures for name, layer in by_name.items()}
    named = dict.fromkeys(find_structure(known, name) for name in wanted)
    found = [(name, s, s.mesh_id or s.id) for name, s in named] or [
        (name, s, s.id) for name, structures in known.items() for s in structures if s.voxels
    ]
    meshes = {name: Meshes.open(atlas.path / str(layer.meshes)) for name, layer in by_name.items()}
    stems = distinct_folder_names(structure.name for _, structure, _ in found)
    return [
        Surface(stem, by_name[name], structure, meshes[name], mesh_id, level)
        for stem, (name, structure, mesh_id) in zip(stems, found, strict=True)
    ]


def write_structures(path: Path, entries: Iterable[tuple[str, Layer, Structure]]) -> None:
    """The table of names and colours, for formats that cannot hold them: one row a structure."""
    header = ("file", "layer", "id", "name", "acronym", "color", "parent")
    rows = ((f, la.name, s.id, s.name, s.acronym, s.color, s.parent) for f, la, s in entries)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        write_csv(file, header, rows)
