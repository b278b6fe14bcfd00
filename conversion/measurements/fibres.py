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
from atlaspress.atlas.manifest import Layer
from atlaspress.conversion.connected import find_pieces
from atlaspress.conversion.measurements import spreads
from atlaspress.conversion.measurements.choices import Choice, Merged, merge
from atlaspress.conversion.measurements.results import Plot, Result, Table
from atlaspress.conversion.measurements.tallies import scanned_planes
from atlaspress.conversion.reports import plots
from atlaspress.conversion.sections import Box, Section, Series
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop

Found = dict[tuple[int, str], spreads.Spread]  # by id and quantity

_QUANTITIES = ("length", "diameter")
_TILE, _LONGEST_PIXELS = 2048, 1024  # a longer profile may be cut short in a large section
_TILE_BYTES = 200_000_000
_FEWEST_PIXELS = 5
_ROUND = 1.3  # squared outline over that of a disk: about 2.5 times as long as wide


def fibre_reports(
    atlas: AtlasFolder,
    chosen: Sequence[Choice],
    scanned: Mapping[str, Series],
    workshop: Workshop,
) -> Iterator[Result]:
    """On the sections as scanned."""
    found = {
        (name, merged): _measure(atlas, layer, scanned[name], merged, workshop)
        for (name, merged), layer in {choice.source: choice.layer for choice in chosen}.items()
    }
    rows: list[tuple[object, ...]] = []
    for quantity in _QUANTITIES:
        boxes = []
        for choice in chosen:
            layer, structure, _ = choice
            if spread := found[choice.source][choice.label, quantity]:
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


def _measure(
    atlas: AtlasFolder, layer: Layer, series: Series, merged: Merged, workshop: Workshop
) -> Found:
    folder = workshop.folder("fibres", series, merged)
    total: Found = defaultdict(Counter)
    work = partial(_in_section, merged, series.pixel_size_nm)
    tasks = (
        Task(partial(work, series.sections[n]), folder / str(n))
        for n in scanned_planes(atlas, layer, series).values()
    )
    for found in workshop.run(f"Profiles of {layer.name}", tasks, memory=_TILE_BYTES):
        for key, spread in found.items():
            total[key].update(spread)
    return total


def _in_section(merged: Merged, pixel_nm: tuple[float, float], section: Section) -> Found:
    found: Found = defaultdict(Counter)
    for tile in section.box.tiles(_TILE, _TILE):
        sizes = defaultdict(list)
        for label, mask in _profiles(section, merged, tile):
            sizes[label].append(ribbon(mask, pixel_nm))
        for label, pairs in sizes.items():
            for quantity, values in zip(_QUANTITIES, np.transpose(pairs), strict=True):
                found[label, quantity].update(spreads.spread_of(values))
    return dict(found)


def _profiles(section: Section, merged: Merged, tile: Box) -> Iterator[tuple[int, Array]]:
    """The id and mask of each profile whose bounding box has its first corner in a tile."""
    from scipy.ndimage import find_objects

    ends = tile.bottom + _LONGEST_PIXELS, tile.right + _LONGEST_PIXELS
    around = Box(tile.top - 1, tile.left - 1, *ends).clipped(section.box)
    pieces, own = find_pieces(merge(section.read(around)[..., 0], merged)), tile.within(around)
    numbers, labels = pieces.painted(), pieces.ids
    numbers += 1
    boxes = find_objects(numbers, len(labels)) if len(labels) else []
    pixels = np.bincount(pieces.of_run, pieces.runs.stop - pieces.runs.start)
    for piece in np.flatnonzero(pixels >= _FEWEST_PIXELS).tolist():
        rows, columns = boxes[piece]
        if own.top <= rows.start < own.bottom and own.left <= columns.start < own.right:
            yield int(labels[piece]), numbers[rows, columns] == piece + 1
