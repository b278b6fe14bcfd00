"""Whether images are what a model was trained on, in channels, pixel size and scale of values."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.units import format_length
from atlaspress.conversion.models.card import Card, Scaling
from atlaspress.conversion.models.exposure import (
    MOST_GAIN,
    brightness,
    exposure_change,
    sample_pixels,
)
from atlaspress.conversion.sections import Section

PixelSize = tuple[float, float]

_SAME_SIZE = 0.02  # resampling by less would blur more than it corrects
_MOST_ENLARGED, _MOST_REDUCED = 4, 64
_DOUBTFUL_GAIN = 2
_SAMPLED_SECTIONS = 5


def check_channels(path: Path, card: Card, names: Sequence[str], channels: int, what: str) -> None:
    """Stop unless `what`, with these channels, has the model's, in its order."""
    wanted = f" ({', '.join(card.channel_names)})" if card.channel_names else ""
    turned_grey = not isinstance(card.normalisation, Scaling) and channels == 3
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

    Dim images of the trained type may simply hold little tissue, so they are not refused. Each data
    type is checked on its own, so that one file saved otherwise is not missed.
    """
    scaling = card.normalisation
    if not isinstance(scaling, Scaling) or scaling.dtype is None:
        return None
    kinds = dict.fromkeys(section.dtype for section in sections)
    warnings = [_check_series(path, scaling, [s for s in sections if s.dtype == k]) for k in kinds]
    return next(filter(None, warnings), None)


def _check_series(path: Path, scaling: Scaling, sections: Sequence[Section]) -> str | None:
    chosen = np.unique(np.linspace(0, len(sections) - 1, _SAMPLED_SECTIONS).astype(int))
    bright, corrected = np.max([_bright(sections[index], scaling) for index in chosen], axis=0)
    first, trained = sections[0], np.maximum(np.abs(scaling.bright or 0), scaling.scale)
    wanted, found = (", ".join(f"{value:.5g}" for value in row) for row in (trained, bright))
    problem = (
        f"{path} was trained on {scaling.dtype} images with values up to about {wanted}, but "
        f"{first.origin} and its series are {first.dtype} and reach {found}."
    )
    dim = (corrected < trained / MOST_GAIN).all() and first.dtype.name != scaling.dtype
    if dim or corrected.max() > MOST_GAIN * trained.max():
        raise InputError(f"{problem} Save them as the training images were, or train on these.")
    if scaling.bright is None or _within(bright, trained, _DOUBTFUL_GAIN):
        return None
    if _within(np.sort(bright), np.sort(trained), _DOUBTFUL_GAIN**0.5):
        raise InputError(f"{problem} Give the channels in the model's order.")
    doubtful = not _within(corrected, trained, _DOUBTFUL_GAIN)
    return f"{problem} Check its results closely, or draw on some of these." if doubtful else None


def _bright(section: Section, scaling: Scaling) -> Array:
    """The size of each channel's bright values: as they are, and with exposure made up for."""
    sample = sample_pixels(section)
    bright, (gain, shift) = brightness(sample), exposure_change(sample, scaling)
    return np.abs([bright, (bright - shift) / gain])


def _within(one: Array, other: Array, factor: float) -> bool:
    return bool(((one < factor * other) & (other < factor * one)).all())
