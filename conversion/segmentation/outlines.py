"""Masks as QuPath annotations, which can be corrected with its brush."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from atlaspress.atlas.files import write_json
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box, Section

_TILE = 4096  # a larger structure comes in several pieces


def write_geojson(path: Path, masks: Mapping[str, Section]) -> None:
    """One annotation for each piece of each structure, with the structure as its class."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": rings},
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for name, mask in masks.items()
        for tile in mask.box.tiles(_TILE, _TILE)
        for rings in _polygons(mask.read(tile)[..., 0] > 0, tile)
    ]
    write_json(path, {"type": "FeatureCollection", "features": features})


def _polygons(mask: Array, tile: Box) -> Iterator[list[list[list[float]]]]:
    """Outer ring and holes of each piece, around exactly the centres of its pixels."""
    # OpenCV traces through the centres of pixels, so it is given their corners and edges as well.
    lattice = np.zeros((2 * mask.shape[0] + 1, 2 * mask.shape[1] + 1), np.uint8)
    lattice[1::2, 1::2] = mask
    lattice = cv2.dilate(lattice, np.ones((3, 3), np.uint8))
    contours, family = cv2.findContours(lattice, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    polygons: dict[int, list[list[list[float]]]] = {}
    for index, contour in enumerate(contours):
        ring = (contour[[*range(len(contour)), 0], 0] / 2 + (tile.left, tile.top)).tolist()
        parent = int(family[0, index, 3])
        if parent < 0:
            polygons.setdefault(index, []).insert(0, ring)
        else:
            polygons.setdefault(parent, []).append(ring)
    yield from polygons.values()
