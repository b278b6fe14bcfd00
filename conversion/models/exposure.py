"""How bright a section is, and making up for an exposure that a model has not been trained on.

What a section holds moves only one end of its values: bare slide is no darker than the slide
around tissue, and a full section no brighter than its stain. Exposure and haze move both alike.
"""

from collections.abc import Sequence

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.models.card import Exposure, Scaling
from atlaspress.conversion.sections import Box, Section, measured

MOST_GAIN = 4  # beyond it, values are taken to be on another scale

_GAINS = (0.15, np.log(MOST_GAIN))  # logarithms; training itself varies the contrast by less
_SHIFTS = (0.3, MOST_GAIN)  # times the range from dark to bright
_ALIKE = 0.35  # the logarithm of the ratio between two moves
_ENDS = (5, 99.9)  # percentiles
_SAMPLED_BANDS, _BAND_ROWS, _SAMPLED_COLUMNS = 8, 32, 1024


def sample_pixels(section: Section) -> Array:
    """`(pixels, channels)` finite values from bands all over a section, without reading it all."""
    rows, columns, channels = section.shape
    bands = [section.box]
    if rows * columns > 4 * _SAMPLED_COLUMNS**2:
        tops = np.linspace(0, max(0, rows - _BAND_ROWS), _SAMPLED_BANDS + 2)[1:-1].astype(int)
        bands = [Box(t, 0, t + _BAND_ROWS, columns).clipped(section.box) for t in tops.tolist()]
    step = max(1, sum(band.shape[0] for band in bands) * columns // 100_000) | 1
    values = np.concatenate([section.read(band).reshape(-1, channels)[::step] for band in bands])
    return measured(values.astype(np.float32), 0)


def brightness(sample: Array) -> Array:
    """The value of each channel that a card records as bright."""
    return np.percentile(sample, _ENDS[1], axis=0)


def measure_exposure(samples: Sequence[Array]) -> Exposure:
    """That of the training sections, from a sample of each."""
    ends = np.array([_ends(sample) for sample in samples])
    return Exposure(least=ends.min(axis=0).tolist(), most=ends.max(axis=0).tolist())


def exposure_change(sample: Array, scaling: Scaling) -> tuple[Floats, Floats]:
    """The gain and the shift of each channel, from the nearest training section to this one."""
    if scaling.exposure is None:
        return np.ones(sample.shape[1]), np.zeros(sample.shape[1])
    ends = _ends(sample)
    nearest = ends.clip(scaling.exposure.least, scaling.exposure.most)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs, spans = np.log(ends / nearest), np.ptp(nearest, axis=1)
        gain = np.exp(_shared(logs, *_GAINS))
        shift = spans * _shared((ends - nearest) / spans[:, None], *_SHIFTS)
    return gain, np.where(gain == 1, shift, 0)


def scaling_for(section: Section, scaling: Scaling) -> Scaling:
    """The scaling that also brings this section to the exposure of the training."""
    if scaling.exposure is None:
        return scaling
    gain, shift = exposure_change(sample_pixels(section), scaling)
    offset, scale = gain * scaling.offset + shift, gain * scaling.scale
    return Scaling(offset=offset.tolist(), scale=scale.tolist())


def _shared(moves: Floats, least: float, most: float) -> Floats:
    """How far each channel's bright end has moved, where its dark end has moved alike; else 0."""
    dark, bright = moves.T
    sure = np.abs(np.log(dark / bright)) < _ALIKE
    sure &= (least < np.abs(bright)) & (np.abs(bright) < most)
    # Channels that moved as a sure one did go with it, or colours would change their hue.
    along = np.abs(np.log(bright[:, None] / bright[sure])) < _ALIKE
    return np.where(along.any(axis=1), bright, 0)


def _ends(sample: Array) -> Floats:
    """`(channels, 2)` dark and bright values. Zeros are padding, which no exposure changes."""
    lit = (values[values != 0] for values in sample.T)
    return np.array([np.percentile(values, _ENDS) if len(values) else (0, 0) for values in lit])
