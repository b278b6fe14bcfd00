"""The search over every rotation, face up and face down, by correlating thumbnails."""

import math

import cv2
import numpy as np
from scipy import fft

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.registration.pictures import Picture, dot, shift, turn, zoom

THUMBNAIL_PX = 48  # across the larger tissue
_SIDE = 64
_ANGLES = 60
_APART = 3  # steps of angle within which two peaks are one


def search_rotations(fixed: Picture, moving: Picture) -> list[list[tuple[float, Floats]]]:
    """Likely matrices from `fixed` to `moving`, with their correlations, the best first.

    Both pictures are textures on the same pixel size. There is one list for matrices that do not
    mirror and another for those that do.
    """
    turned = np.stack([_placed(moving, _angle(i)) for i in range(_ANGLES // 2)])
    spectra = fft.rfft2(turned)
    # Half a turn about the origin conjugates a spectrum.
    spectra = np.concatenate([spectra, spectra.conj()])
    found = []
    for mirrored in (False, True):
        still = _placed(fixed, 0.0, mirrored=mirrored)
        surfaces = fft.irfft2(spectra * fft.rfft2(still).conj(), (_SIDE, _SIDE), overwrite_x=True)
        surfaces = surfaces.reshape(_ANGLES, -1)
        scale = math.sqrt(dot(still, still) * dot(turned[0], turned[0])) + 1e-9
        heights = surfaces.max(axis=1) / scale
        back = np.linalg.inv(_from_thumbnail(fixed, 0.0, mirrored))
        found.append(
            [
                (float(heights[i]), _from_thumbnail(moving, _angle(i)) @ _peak(surfaces[i]) @ back)
                for i in _peaks(heights)
            ]
        )
    return found


def _angle(step: int) -> float:
    return 2 * math.pi * step / _ANGLES


def _from_thumbnail(picture: Picture, angle: float, mirrored: bool = False) -> Floats:
    """From pixels about a thumbnail's origin to positions about the picture's middle."""
    middle = picture.corner_nm + np.array(picture.size) * picture.pixel_nm / 2
    return shift(middle) @ zoom(picture.pixel_nm) @ turn(angle, mirrored=mirrored)


def _placed(picture: Picture, angle: float, *, mirrored: bool = False) -> Array:
    """A thumbnail whose middle is at index (0, 0), wrapping around as a spectrum takes it."""
    to_pixels = np.linalg.inv(picture.to_nm) @ _from_thumbnail(picture, angle, mirrored)
    matrix = (to_pixels @ shift(np.full(2, -_SIDE // 2)))[:2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.fft.ifftshift(cv2.warpAffine(picture.pixels, matrix, (_SIDE, _SIDE), flags=flags))


def _peak(surface: Array) -> Floats:
    row, column = divmod(int(surface.argmax()), _SIDE)
    return shift((np.array([column, row]) + _SIDE // 2) % _SIDE - _SIDE // 2)


def _peaks(heights: Array) -> list[int]:
    around = np.max([np.roll(heights, step) for step in range(-_APART, _APART + 1)], axis=0)
    order = np.argsort(-heights, kind="stable")
    return [int(i) for i in order if heights[i] >= around[i]]
