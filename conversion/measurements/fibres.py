"""The length and diameter of each profile in the sections: of myelinated fibres, or of vessels.

A profile is taken for a ribbon with round ends, which may bend and branch. Its outline then gives
its length, and its area its mean diameter. That is ill-conditioned for a nearly round profile,
which gets the axes of its best ellipse.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.conversion.measurements import plots, spreads
from atlaspress.conversion.measurements.pieces import number_pieces
from atlaspress.conversion.measurements.results import Plot, Result, Table
from atlaspress.conversion.measurements.tallies import scanned_planes
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Found = dict[tuple[int, str], spreads.Spread]  # by id and quantity

_QUANTITIES = ("length", "diameter")
_TILE, _LONGEST_PIXELS = 3072, 1024  # a longer profile may be cut short in a large section
_FEWEST_PIXELS = 5
_ROUND = 1.3  # squared outline over that of a disk: about 2.5 times as long as wide


def fibre_reports(
    atlas: AtlasFolder,
    chosen: Sequence[tuple[Layer, Structure]],
    scanned: Mapping[str, Series],
    workshop: Workshop,
) -> Iterator[Result]:
    """On the sections as scanned."""
    layers = {layer.name: layer for layer, _ in chosen}
    found = {name: _measure(atlas, la, scanned[name], workshop) for name, la in layers.items()}
    rows: list[tuple[object, ...]] = []
    for quantity in _QUANTITIES:
        boxes = []
        for layer, structure in chosen:
            if spread := found[layer.name][structure.id, quantity]:
                boxes.append(plots.Marks.of(structure, spreads.summary_um(spread)))
                where = layer.name, structure.id, structure.name, quantity
                rows.append((*where, spread.total(), *boxes[-1].values))
        if boxes:
            content = spreads.box_plots(boxes, quantity.capitalize())
            yield Plot(f"fibres-{quantity}.svg", f"Profiles: {quantity}", spreads.WHISKERS, content)
    header = ("layer", "id", "name", "quantity", "profiles", *spreads.COLUMNS)
    note = f"Each connected profile of {_FEWEST_PIXELS} pixels or more, in each section."
    yield Table("fibres.csv", "Fibres and vessels in the sections", note, header, rows)


def ribbon(mask: Array, pixel_xy: tuple[float, float]) -> tuple[float, float]:
    """The length and diameter of one connected profile."""
    import cv2

    mask, pixel = np.pad(mask, 1), math.sqrt(pixel_xy[0] * pixel_xy[1])
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    # Straightening removes the steps. The contour runs through the centres of the border's pixels.
    outline = cv2.approxPolyDP(contours[0], 0.95, closed=True) * np.array(pixel_xy)
    perimeter = cv2.arcLength(outline.astype(np.float32), closed=True) + math.pi * pixel
    area = float(mask.sum()) * pixel**2
    if perimeter**2 < _ROUND * 4 * math.pi * area:
        moments = np.cov((np.argwhere(mask) * pixel_xy[::-1]).T, bias=True)
        minor, major = 4 * np.sqrt(np.linalg.eigvalsh(moments) + pixel**2 / 12)
        return major, minor
    diameter = (perimeter - math.sqrt(perimeter**2 - 4 * math.pi * area)) / math.pi
    return perimeter / 2 - (math.pi / 2 - 1) * diameter, diameter


def _measure(atlas: AtlasFolder, layer: Layer, series: Series, workshop: Workshop) -> Found:
    folder = workshop.folder("fibres", series)
    total: Found = defaultdict(Counter)
    tasks = (
        Task(partial(_in_section, series.sections[n], series.pixel_size_nm), folder / str(n))
        for n in scanned_planes(atlas, layer, series).values()
    )
    for found in workshop.run(f"Profiles of {layer.name}", tasks):
        for key, spread in found.items():
            total[key].update(spread)
    return total


def _in_section(section: Section, pixel_nm: tuple[float, float]) -> Found:
    from scipy.ndimage import find_objects

    sizes = defaultdict(list)
    for tile in section.box.tiles(_TILE, _TILE):
        around = tile.grown(_LONGEST_PIXELS).clipped(section.box)
        ids, own = section.read(around)[..., 0], tile.within(around)
        pieces, _ = number_pieces(ids)
        for number, (rows, columns) in enumerate(find_objects(pieces), 1):
            if own.top <= rows.start < own.bottom and own.left <= columns.start < own.right:
                mask = pieces[rows, columns] == number
                if mask.sum() >= _FEWEST_PIXELS:
                    sizes[int(ids[rows, columns][mask][0])].append(ribbon(mask, pixel_nm))
    return {
        (structure, quantity): spreads.spread_of(values)
        for structure, pairs in sizes.items()
        for quantity, values in zip(_QUANTITIES, np.transpose(pairs), strict=True)
    }
