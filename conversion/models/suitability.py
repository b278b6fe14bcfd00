"""Whether images are what a model was trained on, in channels, pixel size and scale of values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import format_length
from atlaspress.conversion.models.card import Card, Scaling
from atlaspress.conversion.sections import Box, Section

PixelSize = tuple[float, float]

_SAME_SIZE = 0.02  # resampling by less would blur more than it corrects
_MOST_ENLARGED, _MOST_REDUCED = 4, 64
_MOST_BRIGHTER = 4
_SAMPLED_SECTIONS, _SAMPLED_BANDS, _BAND_ROWS, _SAMPLED_COLUMNS = 5, 8, 32, 1024


def check_channels(path: Path, card: Card, names: Sequence[str], channels: int, what: str) -> None:
    """Stop unless `what`, with these channels, has the model's, in its order."""
    wanted = f" ({', '.join(card.channel_names)})" if card.channel_names else ""
    turned_grey = not isinstance(card.normalisation, Scaling) and channels in (3, 4)
    if channels != card.channels and not turned_grey:
        raise InputError(
            f"{path} takes {card.channels} channel{'s' * (card.channels > 1)}{wanted}, but got "
            f"{channels} from {what}. Give it the channels that it was trained on, in that order."
        )
    given, known = ([name.casefold() for name in group] for group in (names, card.channel_names))
    if given != known and sorted(given) == sorted(known):
        raise InputError(
            f"{path} takes its channels in one order{wanted}, but got another "
            f"({', '.join(names)}). List them in the model's order."
        )


def shrink_for(path: Path, card: Card, pixel_size_nm: PixelSize | None, what: str) -> PixelSize:
    """How many of the pixels of `what` make one of the model's, across and down."""
    if card.pixel_size_nm is None:
        return 1.0, 1.0
    trained = f"{path} was trained on pixels of {format_length(card.pixel_size_nm[0])}"
    if pixel_size_nm is None:
        raise InputError(f"{trained}, but {what} states no pixel size. Give it with --pixel-size.")
    across, down = np.divide(card.pixel_size_nm, pixel_size_nm).tolist()
    if min(across, down) * _MOST_ENLARGED < 1 - _SAME_SIZE or max(across, down) > _MOST_REDUCED:
        raise InputError(
            f"{trained}, and those of {what} are {format_length(pixel_size_nm[0])}: too unlike to "
            "resample. Check the pixel size and its unit, or train a model on these images."
        )
    return (1.0, 1.0) if same_size(card.pixel_size_nm, pixel_size_nm) else (across, down)


def same_size(one: PixelSize, other: PixelSize) -> bool:
    """Whether two sizes are too close to be worth resampling."""
    return bool(np.allclose(one, other, rtol=_SAME_SIZE, atol=0))


def check_values(path: Path, card: Card, sections: Sequence[Section]) -> str | None:
    """Stop if values are on another scale than in training; give a warning if they may be.

    Dim images of the trained type may simply hold little tissue, so they are not refused.
    """
    scaling = card.normalisation
    if not isinstance(scaling, Scaling) or scaling.bright is None:
        return None
    chosen = np.unique(np.linspace(0, len(sections) - 1, _SAMPLED_SECTIONS).astype(int))
    bright = np.max([brightness(sample_pixels(sections[index])) for index in chosen], axis=0)
    trained = np.maximum(np.abs(scaling.bright), scaling.scale)
    ratios, dtype = np.abs(bright) / trained, sections[0].dtype.name
    problem = (
        f"{path} was trained on {scaling.dtype} images with values up to about {trained.max():.4g},"
        f" but {sections[0].origin} and its series are {dtype} and reach {bright.max():.4g}."
    )
    dim = ratios.max() < 1 / _MOST_BRIGHTER
    if np.abs(bright).max() > _MOST_BRIGHTER * trained.max() or (dim and dtype != scaling.dtype):
        raise InputError(f"{problem} Save them as the training images were, or train on these.")
    return f"{problem} Check its results closely." if dim else None


def sample_pixels(section: Section) -> Array:
    """`(pixels, channels)` finite values from bands all over a section, without reading it all."""
    rows, columns, channels = section.shape
    bands = [section.box]
    if rows * columns > 4 * _SAMPLED_COLUMNS**2:
        tops = np.linspace(0, max(0, rows - _BAND_ROWS), _SAMPLED_BANDS + 2)[1:-1].astype(int)
        bands = [Box(t, 0, t + _BAND_ROWS, columns).clipped(section.box) for t in tops.tolist()]
    step = max(1, sum(band.shape[0] for band in bands) * columns // 100_000) | 1
    values = np.concatenate([section.read(band).reshape(-1, channels)[::step] for band in bands])
    return np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)


def brightness(values: Array) -> Array:
    """The value of each channel that a card records as bright."""
    return np.percentile(values, 99.9, axis=0)
