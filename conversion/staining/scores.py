"""Scores of a computed stain. Pictures are uint8 RGB of one shape, and `tissue` is their mask."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.staining.slides import to_lab

_BAND = (1.5, 6.0)  # pixels: detail coarser than speckle, and finer than anatomy
_WINDOW = 4.0


class Likeness(NamedTuple):
    """How like two aligned pictures are, over the tissue."""

    ssim: float  # Wang et al. (2004), the mean of the three colours
    pearson: float  # of lightness
    colour_difference: float  # the mean CIE76 ΔE


def likeness(stained: Array, truth: Array, tissue: Array) -> Likeness:
    """Compare a computed stain with a physical one that lies exactly on it."""
    from skimage.metrics import structural_similarity

    similar = [
        structural_similarity(  # type: ignore[no-untyped-call]
            *(picture[..., channel].astype(np.float32) for picture in (stained, truth)),
            data_range=255,
            gaussian_weights=True,
            use_sample_covariance=False,
            full=True,
        )[1][tissue].mean(dtype=float)
        for channel in range(3)
    ]
    ours, theirs = to_lab(stained)[tissue], to_lab(truth)[tissue]
    a, b = (lab[:, 0] - lab[:, 0].mean(dtype=float) for lab in (ours, theirs))
    return Likeness(
        float(np.mean(similar)),
        float(np.mean(a * b) / (a.std() * b.std() or 1.0)),
        float(np.linalg.norm(ours - theirs, axis=1).mean(dtype=float)),
    )


def fidelity(stained: Array, grey: Array, tissue: Array) -> tuple[float, Array]:
    """The share of the stain's detail that its input explains, and a map of what is left.

    Within each small window the stain's lightness is regressed on the input, both band-passed.
    Any smooth change of tone scores near 1, and detail that the input lacks scores 0. The map
    holds the deviation left over, in units of lightness.
    """
    ours, theirs = _detail(to_lab(stained)[..., 0]), _detail(grey / (grey.std() or 1.0))
    power = _blur(ours * ours, _WINDOW)
    explained = _blur(ours * theirs, _WINDOW) ** 2 / (_blur(theirs * theirs, _WINDOW) + 1e-9)
    left = np.maximum(power - explained, 0)
    return float(1 - left[tissue].sum() / (power[tissue].sum() or 1.0)), np.sqrt(left)


def mean_colour(picture: Array, tissue: Array) -> Array:
    """The tissue's mean L, a and b."""
    return np.asarray(to_lab(picture)[tissue].mean(axis=0, dtype=float))


def unevenness(colours: Sequence[Array]) -> float:
    """The root-mean-square ΔE of sections' mean colours from their common mean."""
    return float(np.sqrt(np.var(colours, axis=0).sum()))


def _blur(picture: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)


def _detail(picture: Array) -> Array:
    return np.asarray(_blur(picture, _BAND[0]) - _blur(picture, _BAND[1]))
