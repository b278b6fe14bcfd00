"""The memory that running a model takes, and how much work fits into a budget at once.

Another size of tile might round differently, so a budget decides only how many tiles and sections
are in progress, and how far files are read ahead.
"""

import json
import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atlaspress.conversion.models.runtime import open_session
from atlaspress.conversion.models.seams import round_up
from atlaspress.conversion.models.suitability import PixelSize, shrink_for
from atlaspress.conversion.models.tiffs import LARGEST_IN_STRIPS
from atlaspress.conversion.models.tiler import Model, tile_side
from atlaspress.conversion.sections import Section

_GAPS = 2.5  # times the largest array, once tiles of several sizes have passed
_WEIGHT_COPIES = 3  # as read, as parsed, and as packed for the processor
_SURVEY_BYTES_A_PIXEL = 40  # while a section's outline or preparation is worked out
_RESAMPLING_BYTES = 64_000_000
_MOST_READ_AHEAD = 700_000_000  # of all sections together; more gains nothing


class Allowance(NamedTuple):
    """What may be in progress at once."""

    threads: int  # each computes one tile
    sections: int
    read_ahead: int  # bytes for each section


@dataclass(frozen=True)
class Demand:
    """The bytes for the weights, and for each section and tile in progress."""

    weights: int
    section: int
    tile: int

    @property
    def least(self) -> int:
        return self.weights + self.section + self.tile

    def within(self, memory: int, cores: int, sections: int = 1) -> Allowance:
        """The most that fits into `memory` bytes, which are no fewer than `least`."""
        spare = memory - self.least
        # A further thread may have to work on a further section.
        threads = min(cores, 1 + spare // (self.tile + self.section * (sections > 1)))
        sections = min(sections, threads)
        spare -= (threads - 1) * self.tile + (sections - 1) * self.section
        return Allowance(threads, sections, min(spare, _MOST_READ_AHEAD) // sections)


def demand_of(model: Model, sections: Iterable[tuple[Section, PixelSize | None]]) -> Demand:
    """What the most demanding of some sections takes, each with its pixel size."""
    card, network = model.card, _network_bytes_a_pixel(model)
    margin = 2 * round_up(card.halo, card.size_multiple) + card.size_multiple
    outputs = len(card.structures or card.background)
    most_section = most_tile = 0
    for section, size in sections:
        rows, columns, channels = section.shape
        shrink = shrink_for(model.path, card, size, section.origin)
        side = tile_side(card, shrink)
        window = math.prod(
            min(side / factor + margin, length / factor + card.size_multiple)
            for length, factor in zip((columns, rows), shrink, strict=True)
        )
        tile = window * (network + 8 * channels + 4 * outputs)
        if shrink != (1, 1):
            tile += min(_RESAMPLING_BYTES, 8 * rows * columns * channels)
            tile += min(side, rows) * min(side, columns) * 8 * outputs
        # A survey works in bands, and is over before the prediction is gathered.
        held = min(LARGEST_IN_STRIPS, rows * columns * max(_SURVEY_BYTES_A_PIXEL, outputs))
        most_section, most_tile = max(most_section, held), max(most_tile, int(tile))
    return Demand(_WEIGHT_COPIES * model.path.stat().st_size, most_section, most_tile)


def _network_bytes_a_pixel(model: Model) -> float:
    """From ONNX Runtime's profile of a small trial: the busiest layer, and gaps in its arena."""
    side = round_up(64, model.card.size_multiple)
    feed = model.network.feed(np.zeros((side, side, model.channels)))
    with tempfile.TemporaryDirectory() as scratch:
        session = open_session(model.path, profile=Path(scratch) / "trial")
        session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    layers = [event["args"] for event in events if "output_size" in event.get("args", ())]
    taken, given = np.array([(e["activation_size"], e["output_size"]) for e in layers], float).T
    return float((taken + given).max() + _GAPS * given.max()) / side**2
