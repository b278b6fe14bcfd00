"""The stage that makes a layer of scattering maps from OCT volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import replacing
from atlaspress.atlas.units import format_length
from atlaspress.conversion.fingerprints import file_stamp, fingerprint
from atlaspress.conversion.recipe import ImageSettings
from atlaspress.conversion.scattering.calibration import Optics, calibrate
from atlaspress.conversion.scattering.mosaic import Mosaic
from atlaspress.conversion.scattering.positions import Placement, place_tiles
from atlaspress.conversion.scattering.settings import Fit
from atlaspress.conversion.scattering.tiles import (
    Scan,
    bytes_to_fit,
    fit_scan,
    profiles_of,
    read_scan,
)
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.series.files import list_images
from atlaspress.conversion.series.formats import open_stack
from atlaspress.conversion.series.settings import GeometrySettings
from atlaspress.conversion.series.stacks import Request, UnstatedError
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

_MOST_SAMPLES = 250_000_000  # of one volume, once averaged
_ENOUGH_PROFILES = 64
_MOST_DOUBT = 1.0  # per millimetre
_LEAST_SCATTERING = 0.5  # per millimetre; any tissue has more
_GOLDEN = 0.618034


@dataclass(frozen=True)
class _Tile:
    path: Path
    state: str
    request: Request
    # The A-lines left out at its left and top, so that all tiles are averaged on one grid:
    skip_xy: tuple[int, int]

    @property
    def stamp(self) -> str:
        return fingerprint(self.state, self.request, self.skip_xy)


def fit_layer(
    name: str, layer: ImageSettings, defaults: GeometrySettings, workshop: Workshop
) -> list[Series]:
    """The one series of a layer that has `source` and `fit`."""
    if layer.source is None or layer.fit is None or layer.pixel_size:
        raise InputError(f"With 'fit', give '{name}' a 'source', and 'pixel_size' within 'fit'.")
    placements = place_tiles(list_images(layer.source), layer.fit)
    spacing = layer.spacing or defaults.spacing
    if spacing is None:
        raise UnstatedError(f"The sections of '{name}' have no spacing.", "spacing", "150 um")
    n = layer.fit.average
    # What follows does not depend on these keys, so layers that differ in them share the work.
    fit = layer.fit.model_copy(update={"coefficient": "scattering", "positions": None})
    request = Request(dataset=layer.dataset, axes=layer.axes)
    tiles = [
        _Tile(p.path, file_stamp(p.path), request, (-p.xy[0] % n, -p.xy[1] % n)) for p in placements
    ]
    planes = _planes(max(tiles, key=lambda tile: tile.path.stat().st_size), fit)
    memory = bytes_to_fit((len(planes), *planes[0].shape[:2]), fit)
    workshop.share_out(len(tiles), memory, f"The fit of '{name}'")
    optics = _calibrated(name, tiles, fit, workshop)
    by_section: dict[int, list[str]] = {}
    for placement, tile in zip(placements, tiles, strict=True):
        by_section.setdefault(placement.section, []).append(tile.stamp)
    folders = {k: workshop.folder("scattering", fit, optics, v) for k, v in by_section.items()}
    paths = [folders[p.section] / f"{t.stamp}.npy" for p, t in zip(placements, tiles, strict=True)]
    fitted = workshop.run(
        f"Fitting {name}",
        (
            Task(partial(_fit_tile, tile, fit, optics, path), path.with_suffix(".done"))
            for tile, path in zip(tiles, paths, strict=True)
        ),
        memory=memory,
    )
    shapes, highest = zip(*fitted, strict=True)
    if max(highest) < _LEAST_SCATTERING:
        raise InputError(
            f"In no volume of '{name}', such as {tiles[0].path}, does the signal fall with depth "
            "below a surface. Check 'values' and 'depth_axis', and save the air before the tissue."
        )
    sections = _stitched(name, layer.fit, list(zip(placements, shapes, paths, strict=True)))
    size = fit.pixel_size[0] * n, fit.pixel_size[1] * n
    return [Series(name=name, sections=sections, pixel_size_nm=size, spacing_nm=spacing)]


def _calibrated(name: str, tiles: Sequence[_Tile], fit: Fit, workshop: Workshop) -> Optics:
    task = Task(
        partial(_optics, name, tiles, fit), workshop.folder("optics", fit, tiles) / "record"
    )
    if not task.done:
        [optics] = workshop.run(f"Calibrating {name}", [task])
        focus, rayleigh = 1e3 * optics.focus_mm[0], 1e3 * optics.rayleigh_mm
        workshop.say(f"{name}: focus {focus:.0f} um deep, Rayleigh range {rayleigh:.0f} um")
    return task()


def _stitched(
    name: str, fit: Fit, fitted: Sequence[tuple[Placement, tuple[int, int], Path]]
) -> dict[int, Mosaic]:
    placed: dict[int, list[tuple[Box, Path]]] = {}
    for placement, (rows, columns), path in fitted:
        left, top = (-(-at // fit.average) for at in placement.xy)
        box = Box(top, left, top + rows, left + columns)
        placed.setdefault(placement.section, []).append((box, path))
    boxes = [box for tiles in placed.values() for box, _ in tiles]
    shape = max(box.bottom for box in boxes), max(box.right for box in boxes), 1
    return {
        number: Mosaic(
            shape=shape,
            dtype=np.dtype(np.float32),
            stamp=fingerprint(fit.coefficient, shape, [(b, p.parts[-2:]) for b, p in tiles]),
            origin=f"{name}, section {number}",
            tiles=tuple(tiles),
            channel=int(fit.coefficient == "backscattering"),
        )
        for number, tiles in sorted(placed.items())
    }


def _planes(tile: _Tile, fit: Fit) -> Sequence[Section]:
    planes = open_stack(tile.path, tile.request).planes
    rows, columns, channels = planes[0].shape
    sides = {"z": len(planes), "y": rows, "x": columns}
    depth = sides.pop(fit.depth_axis)
    if channels > 1 or min(sides.values()) < fit.average + max(tile.skip_xy) or depth == 1:
        raise InputError(
            f"{tile.path} has {len(planes)} planes of {columns} × {rows} pixels in {channels} "
            "channels, which is no OCT volume. A ready-made map needs no 'fit'."
        )
    if len(planes) * rows * columns > _MOST_SAMPLES * fit.average**2:
        raise InputError(
            f"{tile.path} holds over {_MOST_SAMPLES:,} samples even when averaged. "
            "Give the tiles as they were recorded, with 'positions'."
        )
    return planes


def _read(tile: _Tile, fit: Fit) -> Scan:
    pages = (plane.read()[..., 0] for plane in _planes(tile, fit))
    return read_scan(pages, fit, tile.skip_xy, str(tile.path))


def _optics(name: str, tiles: Sequence[_Tile], fit: Fit) -> Optics:
    focus, rayleigh = (nm and nm / 1e6 for nm in (fit.focus, fit.rayleigh_range))
    if focus and rayleigh:
        return Optics((focus,), rayleigh)
    profiles = []
    # In this order the first few tiles are spread over the whole block.
    for index in np.argsort((np.arange(len(tiles)) * _GOLDEN + 0.5) % 1):
        profiles += profiles_of(_read(tiles[index], fit), fit)
        if len(profiles) >= _ENOUGH_PROFILES:
            break
    if not profiles:
        raise InputError(
            f"No volume of '{name}', such as {tiles[0].path}, shows a surface with "
            f"{format_length(fit.depth)} of tissue beneath it. Check 'values', 'depth_axis', "
            "'depth_step' and 'depth'."
        )
    optics = calibrate(profiles, focus, rayleigh)
    if optics.doubt > _MOST_DOUBT:
        raise InputError(
            f"The volumes of '{name}' do not show their focus clearly: every map could be off by "
            f"{optics.doubt:.1f} per mm. Give 'focus' and 'rayleigh_range' within 'fit', if "
            "'values' and 'depth_axis' are right."
        )
    return optics


def _fit_tile(tile: _Tile, fit: Fit, optics: Optics, path: Path) -> tuple[tuple[int, int], float]:
    """Write a tile's maps, and give their shape and the scattering of its densest hundredth."""
    maps = fit_scan(_read(tile, fit), fit, optics)
    with replacing(path) as unfinished:
        np.save(unfinished, maps)
    return (maps.shape[0], maps.shape[1]), float(np.percentile(maps[..., 0], 99))
