"""The one tiler. Any box of a prediction equals that part of the whole image's prediction.

The whole image is the section, mirrored at its bottom and right to the network's size multiple.
A box is computed from a window that starts on that multiple and reaches a halo beyond the box, or
to the edge of the whole image, where the network's own padding then acts as it would untiled.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.fingerprints import fingerprint
from atlaspress.conversion.models.card import Card, Scaling, read_card
from atlaspress.conversion.models.exposure import scaling_for
from atlaspress.conversion.models.inputs import buffered, scaled
from atlaspress.conversion.models.outline import tiles_outside_tissue
from atlaspress.conversion.models.resampling import exceeds, resampled, scaled_shape
from atlaspress.conversion.models.runtime import Network
from atlaspress.conversion.models.seams import check_seamless, round_up
from atlaspress.conversion.models.suitability import PixelSize, shrink_for
from atlaspress.conversion.sections import Box, Section

TILE_MULTIPLE = 256
_LARGEST_TILE = 2048
_FEWEST_TILES_TO_SKIP = 5  # with fewer, finding the outline costs more than it saves


class Model:
    """A network with its card. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.card = read_card(path)
        self.network = Network(path, self.card.layout)
        scaled_channels = self.card.channels if isinstance(self.card.normalisation, Scaling) else 1
        self.channels = self.network.channels or scaled_channels  # that the network takes

    def check(self) -> None:
        """Stop unless the network does what its card says, and leaves no seams."""
        card, channels = self.card, self.channels
        if isinstance(card.normalisation, Scaling) and card.channels != channels:
            raise InputError(
                f"{self.path} takes {channels} channels, but its card says {card.channels}. "
                "Give it a new card with atlaspress import-model."
            )
        check_seamless(self.network, channels, card.halo, card.size_multiple)
        side = round_up(64, card.size_multiple)
        given = self.network(np.zeros((side, side, channels), np.float32)).shape[2]
        needed = max((head.output + 1 for head in card.structures), default=len(card.background))
        if given < needed or (card.kind == "stain" and given != needed):
            raise InputError(
                f"{self.path} gives {given} channels, but its card describes {needed}. "
                "Give it a new card with atlaspress import-model."
            )

    def predict(
        self,
        section: Section,
        pixel_size_nm: PixelSize | None,
        *,
        read_ahead: int = 0,
        black: bool = False,
    ) -> "Prediction":
        """The model's answer on the section's own pixels, computed as it is read.

        Away from the tissue, a stain has its card's background colour, or is `black`. Up to
        `read_ahead` bytes of the section are held, so that files are decoded less often.
        """
        card, size = self.card, section.shape[:2]
        shrink = shrink_for(self.path, card, pixel_size_nm, section.origin)
        if shrink == (1, 1):
            source = buffered(section, read_ahead)
        else:  # held again once resampled, or each halo would be resampled for every tile
            source = resampled(buffered(section, read_ahead // 2), scaled_shape(section, shrink))
            source = buffered(source, read_ahead // 2)
        seen, foreground = _prepare(source, card)
        channels = len(card.structures or card.background)
        stamp = fingerprint(section, card, pixel_size_nm, black)
        scores = _Scores.like(
            seen, model=self, seen=seen, shape=(*seen.shape[:2], channels), stamp=stamp
        )
        side = tile_side(card, shrink)
        return Prediction(
            card=card.model_copy(update={"background": (0,) * channels}) if black else card,
            source=source,
            scores=resampled(scores, size),
            foreground=resampled(foreground, size) if foreground else None,
            tiles=tuple(section.box.tiles(side, side)),
            shape=(*size, channels),
            dtype=np.dtype(np.uint8),
            stamp=stamp,
            origin=section.origin,
        )


def tile_side(card: Card, shrink: PixelSize) -> int:
    """In the section's pixels. No budget changes it, so that none changes any rounding."""
    return min(round_up(int(card.tile * min(shrink)), TILE_MULTIPLE), _LARGEST_TILE)


@dataclass(frozen=True, kw_only=True)
class Prediction(Section):
    """A stain's uint8 colours, or one channel of 0 and 1 for each structure."""

    card: Card
    source: Section  # on the model's pixels
    scores: Section  # float32 from 0 to 1: colours or probabilities
    foreground: Section | None
    tiles: tuple[Box, ...]  # the boxes in which it is best read

    def read_inside(self, box: Box) -> Array:
        if self.card.kind == "stain":
            return self._colors(box)
        thresholds = np.array([head.threshold for head in self.card.structures], np.float32)
        return exceeds(self.scores, box, thresholds).view(np.uint8)

    def needed_tiles(self) -> list[Box]:
        """The tiles that may hold a structure; for a stain, all."""
        if self.card.kind == "stain" or len(self.tiles) < _FEWEST_TILES_TO_SKIP:
            return list(self.tiles)
        outside = tiles_outside_tissue(self.source, self.tiles, self.box)
        # A model may have been taught to find the slide itself, or something that looks like it.
        if outside and self.read(min(outside).tiles(TILE_MULTIPLE, TILE_MULTIPLE)[0]).any():
            return list(self.tiles)
        return [tile for tile in self.tiles if tile not in outside]

    def _colors(self, box: Box) -> Array:
        background = np.array(self.card.background, np.uint8)
        tissue = self.foreground.read(box) > 0.5 if self.foreground else None
        if tissue is not None and not tissue.any():
            return np.full((*box.shape, len(background)), background)
        levels = self.scores.read(box) * np.float32(255)
        levels += 0.5
        colors: Array = np.clip(levels, 0, 255, out=levels).astype(np.uint8)
        return colors if tissue is None else np.where(tissue, colors, background)


@dataclass(frozen=True, kw_only=True)
class _Scores(Section):
    """The network's output, on its own grid of pixels."""

    model: Model
    seen: Section

    def read_inside(self, box: Box) -> Array:
        card = self.model.card
        window = self._window(box)
        pixels = self.seen.read(window.clipped(self.box))
        lacking = np.subtract(window.shape, pixels.shape[:2])
        if lacking.any():
            planes = pixels.transpose(2, 0, 1)
            padding = ((0, 0), (0, lacking[0]), (0, lacking[1]))
            pixels = np.pad(planes, padding, "reflect").transpose(1, 2, 0)
        output = self.model.network(pixels)[box.within(window).slices]
        wanted = [head.output for head in card.structures]
        if wanted and wanted != list(range(output.shape[2])):
            output = output[..., wanted]
        return 0.5 + 0.5 * np.tanh(output / 2) if card.logits else output

    def _window(self, box: Box) -> Box:
        multiple = self.model.card.size_multiple
        halo = round_up(self.model.card.halo, multiple)

        def span(start: int, stop: int, size: int) -> tuple[int, int]:
            end = min(round_up(stop, multiple) + halo, round_up(size, multiple))
            # What is mirrored past the edge must lie within the window.
            first = min(start // multiple * multiple - halo, end - 2 * multiple)
            return max(0, first), end

        top, bottom = span(box.top, box.bottom, self.shape[0])
        left, right = span(box.left, box.right, self.shape[1])
        return Box(top, left, bottom, right)


def _prepare(section: Section, card: Card) -> tuple[Section, Section | None]:
    """What the network sees, and where a stain's preparation finds tissue."""
    if isinstance(card.normalisation, Scaling):
        return scaled(section, scaling_for(section, card.normalisation)), None
    from atlaspress.conversion.staining.preparation import prepare

    return prepare(section, card.normalisation.options)
