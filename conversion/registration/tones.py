"""Evens out staining: each section's tones are led to those of the sections around it."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.registration.portraits import Tone

_LARGEST_GAIN = 3.0
_BEYOND_THE_SLIDE = (
    0.1  # the gain of what is brighter than a brightfield slide: a scanner's padding
)
_FAR = 100.0  # the curves go on straight to this many times the range of their tones


def tone_curves(tones: Mapping[int, Tone]) -> dict[int, Array]:
    """For each section, `(channels, 2, knots)`: rising data values, and what they become."""
    backgrounds = np.array([tone.background for tone in tones.values()])[..., None]
    contrasts = np.array([tone.quantiles for tone in tones.values()]) - backgrounds
    slide, wanted = _along_the_series(backgrounds), _along_the_series(contrasts)
    return {
        number: np.stack(
            [
                _curve(*channel)
                for channel in zip(backgrounds[z], contrasts[z], slide[z], wanted[z], strict=True)
            ]
        )
        for z, number in enumerate(tones)
    }


def _along_the_series(values: Floats) -> Floats:
    """What changes as slowly as anatomy does. Single odd sections have no say."""
    sigma = float(np.clip(len(values) / 30, 3, 25))

    def smooth(series: Array) -> Floats:
        return np.asarray(ndimage.gaussian_filter1d(series, sigma, axis=0, mode="reflect"))

    misses = values - smooth(values)
    bound = 3 * smooth(np.abs(misses))
    return smooth(values - misses + np.clip(misses, -bound, bound))


def _curve(background: Floats, contrasts: Floats, slide: Floats, wanted: Floats) -> Floats:
    """One channel's curve through the empty slide and the quantiles of the tissue."""
    own, target = (np.sort(np.append(c, 0)) for c in (contrasts, wanted))
    span = max(np.ptp(own), np.ptp(target)) or 1.0
    # Tones that lie close together say little, and move together.
    steps, aims = (np.diff(c) + 0.003 * span for c in (own, target))
    aims = np.clip(aims, steps / _LARGEST_GAIN, steps * _LARGEST_GAIN)
    gains = np.full(2, aims.sum() / steps.sum())
    if contrasts.max() < 0 and wanted.max() < 0:
        gains[1] = _BEYOND_THE_SLIDE
    anchor = int(np.abs(own).argmin())
    far = _FAR * max(span, abs(background[0]))
    before = np.cumsum([0, far, *steps, far])
    after = np.cumsum([0, gains[0] * far, *aims, gains[1] * far])
    before += background + own[anchor] - before[anchor + 1]
    after += slide + target[anchor] - after[anchor + 1]
    return np.stack([before, after])
