"""Scattering maps as files, for training a stain before there is any atlas."""

import tempfile
from pathlib import Path

import tifffile

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import parse_bytes
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.scattering.stage import fit_layer
from atlaspress.conversion.workshop import open_workshop


def fit_maps(
    recipe: Path | str,
    output: Path | str,
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    quiet: bool = False,
) -> list[Path]:
    """Write `output/<layer>/section_<number>.tif` for each layer with `fit`, and give the files."""
    budget = parse_bytes(memory) if isinstance(memory, str) else memory
    parsed, written = read_recipe(recipe), []
    layers = {name: layer for name, layer in parsed.images.items() if layer.fit}
    if not layers:
        raise InputError(f"No layer of {recipe} has a 'fit' table. docs/staining.md shows one.")
    for folder in (Path(output) / name for name in layers):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Choose another output folder, or empty it.")
    Path(output).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=output, prefix=".fit-") as cache,
        open_workshop(Path(cache), workers=workers, memory=budget, quiet=quiet) as workshop,
    ):
        for name, layer in layers.items():
            [series] = fit_layer(name, layer, parsed.sections, workshop)
            for number, section in series.sections.items():
                written.append(Path(output) / name / f"section_{number:04d}.tif")
                write_tiff(written[-1], section.read()[..., 0], series.pixel_size_nm)
    return written


def write_tiff(path: Path, pixels: Array, pixel_size_nm: tuple[float, float]) -> None:
    """A grey or RGB picture that states its pixel size."""
    with replacing(path) as unfinished:
        resolution = 1e7 / pixel_size_nm[0], 1e7 / pixel_size_nm[1]
        tifffile.imwrite(unfinished, pixels, resolution=resolution, resolutionunit="CENTIMETER")
