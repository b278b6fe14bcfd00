"""`export`: an atlas in the formats of other programs."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.files import PARTIAL
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.exports import contents, glb, nifti, ome_zarr, paraview, surfaces
from atlaspress.conversion.exports.contents import Surface, Voxels
from atlaspress.conversion.exports.streams import count_pieces, reported
from atlaspress.conversion.progress import progress

_SUFFIXES = {
    "nifti": (".nii.gz", ".nii"),
    "ome-zarr": (".ome.zarr", ".zarr"),
    "paraview": (),
    "glb": (".glb",),
    "stl": (".stl",),
}
_OF_VOLUMES, _OF_SURFACES = ("nifti", "ome-zarr", "paraview"), ("paraview", "glb", "stl")


def export(
    atlas: Path | str,
    destination: Path | str,
    format: str,
    *,
    layers: Sequence[str] = (),
    structures: Sequence[int | str] = (),
    level: int = 0,
    magnify: float = 1,
    quiet: bool = False,
) -> list[str]:
    """Write "nifti", "ome-zarr", "paraview", "glb" or "stl", and give what there is to tell.

    `destination` is a new or empty folder, or a file with the format's suffix where the export is
    one file. It appears only once it is whole.
    """
    source, target = AtlasFolder.open(atlas), Path(destination).resolve()
    _check_request(format, structures, level, magnify)
    chosen = contents.choose_layers(source, layers)
    volumes = contents.choose_voxels(source, chosen, level) if format in _OF_VOLUMES else []
    meshed = chosen if format in _OF_SURFACES else []
    shapes = contents.choose_surfaces(source, meshed, structures, level)
    if not volumes and not shapes:
        raise InputError(f"{atlas} has no surfaces to export. Choose a label layer, or 'nifti'.")
    count = 1 if format == "glb" else len(volumes) + len(shapes)
    single = target.name.lower().endswith(_SUFFIXES[format]) and count == 1
    steps = len(shapes) + sum(
        ome_zarr.count_writes(v) if format == "ome-zarr" else count_pieces(v.grid) for v in volumes
    )
    with (
        _new(target, source, single=single) as out,
        progress(f"Exporting {target.name}", steps, quiet=quiet) as advance,
    ):

        def path_of(stem: str) -> Path:
            return out if single else out / f"{stem}{_SUFFIXES[format][0]}"

        if format == "paraview":
            paraview.export_paraview(out, volumes, shapes, advance)
        elif format == "glb":
            glb.write_glb(path_of(source.manifest.id), source.manifest, shapes, magnify, advance)
        elif format == "stl":
            for shape in reported(shapes, advance):
                surfaces.write_stl(path_of(shape.stem), shape, magnify)
        else:
            write = nifti.export_nifti if format == "nifti" else ome_zarr.export_ome_zarr
            for voxels in volumes:
                write(voxels, path_of(voxels.stem), advance)
        if format in ("nifti", "stl"):
            _write_names(out, volumes, shapes, path_of, single=single)
    return [*_warnings(format, volumes), f"Wrote {'' if single else 'the folder '}{destination}"]


def _check_request(format: str, structures: Sequence[object], level: int, magnify: float) -> None:
    if format not in _SUFFIXES:
        raise InputError(f"'{format}' is not a format. {suggestion(format, _SUFFIXES)}")
    if structures and format not in _OF_SURFACES:
        raise InputError(f"{format} holds whole layers, not single structures. Choose a layer.")
    if magnify != 1 and format in _OF_VOLUMES:
        raise InputError(f"{format} keeps the true size. Only glb and stl can be magnified.")
    if level < 0 or not magnify > 0:
        raise InputError(f"Level {level} must be 0 or more, and magnification {magnify} above 0.")


def _write_names(
    out: Path,
    volumes: Sequence[Voxels],
    shapes: Sequence[Surface],
    path_of: Callable[[str], Path],
    *,
    single: bool,
) -> None:
    """Neither NIfTI nor STL holds names and colours, so they go in files alongside."""
    for voxels in volumes:
        if voxels.layer.structures:
            path = path_of(voxels.stem)
            stem = path.name[: path.name.lower().rindex(".nii")]
            nifti.write_label_descriptions(path.with_name(f"{stem}.label"), voxels.layer)
    entries = [(path_of(v.stem).name, v.layer, s) for v in volumes for s in v.layer.structures]
    entries += [(path_of(shape.stem).name, shape.layer, shape.structure) for shape in shapes]
    if entries and not single:
        contents.write_structures(out / "structures.csv", entries)


def _warnings(format: str, volumes: Sequence[Voxels]) -> list[str]:
    return [
        f"'{voxels.layer.name}' is oblique, which OME-Zarr cannot state. It is written along the "
        "nearest axes, with its true handedness; NIfTI would keep its exact place."
        for voxels in volumes
        if format == "ome-zarr" and ome_zarr.is_oblique(voxels.grid)
    ]


@contextmanager
def _new(target: Path, source: AtlasFolder, *, single: bool) -> Iterator[Path]:
    """Where to write. On success it becomes `target`, and any file beside it moves along."""
    if target.is_relative_to(source.path.resolve()):
        raise InputError(f"{target} lies within the atlas. Export to a place outside it.")
    _check_free(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=PARTIAL, dir=target.parent))
    try:
        if not single:
            (staging / target.name).mkdir()
        yield staging / target.name
        moves = {path: target.with_name(path.name) for path in staging.iterdir()}
        for place in moves.values():
            _check_free(place)
        for path, place in moves.items():
            _move(path, place)
    finally:
        shutil.rmtree(staging)


def _check_free(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists already, and is left alone. Export to a new name.")


def _move(path: Path, place: Path) -> None:
    if place.is_dir() and path.is_dir():  # it may be the folder that the user's shell is in
        for child in list(path.iterdir()):
            child.rename(place / child.name)
    else:
        path.rename(place)
