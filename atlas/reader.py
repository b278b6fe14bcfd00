"""Reading a built atlas from Python."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, IntXYZ
from atlaspress.atlas.hierarchy import find_structure, structures_by_layer
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.meshes import Meshes
from atlaspress.atlas.voxels import NM_TO_MM, Grid, layer_to_world

if TYPE_CHECKING:
    import trimesh

_TEXT_COLUMNS = {"layer", "name", "structure", "region", "side", "text", "channel"}


@dataclass(frozen=True)
class Atlas(AtlasFolder):
    """An atlas folder. Positions are in millimetres, in the space that all its layers share."""

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.manifest.layers

    def structures(self, layer: str | None = None) -> tuple[Structure, ...]:
        """Those of one label layer, or of all."""
        layers = self.layers if layer is None else [self.layer(layer)]
        return tuple(structure for each in layers for structure in each.structures)

    def read(
        self,
        layer: str,
        start_xyz: IntXYZ = (0, 0, 0),
        stop_xyz: IntXYZ | None = None,
        *,
        level: int = 0,
    ) -> Array:
        """The exact data in a box of a level's voxels, as `[z, y, x]` or `[z, y, x, channel]`."""
        grid = Grid.of(self, self.layer(layer), level)
        size = grid.level.size_xyz
        start, stop = np.array(start_xyz), np.array(size if stop_xyz is None else stop_xyz)
        if not ((start >= 0) & (start < stop) & (stop <= size)).all():
            raise InputError(
                f"The box from {start_xyz} to {stop_xyz} is not within level {level} of "
                f"'{layer}', whose size is {size} in x, y and z."
            )
        voxels = grid.read(start, stop)
        return voxels[..., 0] if grid.volume.channels == 1 else voxels

    def affine(self, layer: str, *, level: int = 0) -> Floats:
        """The 4×4 matrix from the x, y and z index of a voxel's centre to millimetres."""
        return NM_TO_MM @ Grid.of(self, self.layer(layer), level).to_world_nm

    def mesh(self, structure: int | str, *, level: int = 0) -> "trimesh.Trimesh":
        """The closed surface of a structure with its children: by name, id or "layer/name"."""
        import trimesh

        name, found = find_structure(structures_by_layer(self.manifest), structure)
        layer = self.layer(name)
        stored = Meshes.open(self.path / str(layer.meshes)).read(found.mesh_id or found.id, level)
        mesh = stored.moved(NM_TO_MM @ layer_to_world(layer))
        color = trimesh.visual.color.hex_to_rgba(found.color or "#808080")
        return trimesh.Trimesh(
            *mesh, face_colors=color, metadata={"name": found.name}, process=False
        )

    def tables(self) -> dict[str, Path]:
        """The CSV file of each table of measurements, by name."""
        if self.manifest.measurements is None:
            return {}
        folder = self.path / self.manifest.measurements
        files = (
            entry["file"] for entry in json.loads((folder / "index.json").read_bytes())["tables"]
        )
        return {Path(file).stem: folder / file for file in files}

    def table(self, name: str = "volumes") -> Path:
        """The CSV file of one table."""
        if not (tables := self.tables()):
            raise InputError(f"{self.path} has no measurements. Add a label layer to its recipe.")
        if name not in tables:
            raise InputError(f"{self.path} has no table '{name}'. {suggestion(name, tables)}")
        return tables[name]


def open_atlas(path: Path | str) -> Atlas:
    """The atlas in a folder that `build` wrote."""
    return Atlas.open(path)


def measure(atlas: Path | str, table: str = "volumes") -> list[dict[str, str | float | None]]:
    """The rows of one table of an atlas's measurements. An empty number is None."""
    with open_atlas(atlas).table(table).open(encoding="utf-8-sig", newline="") as file:
        return [
            {key: _value(key, cell) for key, cell in row.items()} for row in csv.DictReader(file)
        ]


def _value(column: str, cell: str) -> str | float | None:
    if column in _TEXT_COLUMNS:
        guarded = cell.startswith("'") and cell[1:].lstrip().startswith(("=", "+", "-", "@"))
        return cell[1:] if guarded else cell
    try:
        return int(cell) if cell.isdecimal() else float(cell)
    except ValueError:
        return cell or None
