"""The search over every rotation, face up and face down, by correlating thumbnails."""

import math

import cv2
import numpy as np
from scipy import fft, ndimage

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.conversion.registration.pictures import Picture, dot, shift, turn, zoom

THUMBNAIL_PX = 48  # across the larger tissue
_SIDE = 64
_ANGLES = 60
_TURNS = np.array([turn(2 * math.pi * step / _ANGLES) for step in range(_ANGLES)])
_APART = 3  # steps of angle within which two peaks are one


def search_rotations(fixed: Picture, moving: Picture) -> list[list[tuple[float, Floats]]]:
    """Likely matrices from `fixed` to `moving`, with their correlations, the best first.

    Both pictures are textures on the same pixel size. There is one list for matrices that do not
    mirror and another for those that do.
    """
    turned = _placed(moving, _TURNS[: _ANGLES // 2])
    spectra = fft.rfft2(turned)
    # Half a turn about the origin conjugates a spectrum.
    spectra = np.concatenate([spectra, spectra.conj()])
    found = []
    for mirrored in (False, True):
        facing = turn(0, mirrored=mirrored)
        still = _placed(fixed, facing[None])[0]
        surfaces = fft.irfft2(spectra * fft.rfft2(still).conj(), (_SIDE, _SIDE), overwrite_x=True)
        surfaces = surfaces.reshape(_ANGLES, -1)
        scale = math.sqrt(dot(still, still) * dot(turned[0], turned[0])) + 1e-9
        heights = surfaces.max(axis=1) / scale
        back = np.linalg.inv(_from_thumbnail(fixed) @ facing)
        found.append(
            [
                (float(heights[i]), _from_thumbnail(moving) @ _TURNS[i] @ _peak(surfaces[i]) @ back)
                for i in _peaks(heights)
            ]
        )
    return found


def _from_thumbnail(picture: Picture) -> Floats:
    """From pixels about a thumbnail's origin to positions about the picture's middle."""
    middle = picture.corner_nm + np.array(picture.size) * picture.pixel_nm / 2
    return shift(middle) @ zoom(picture.pixel_nm)


def _placed(picture: Picture, turns: Floats) -> Array:
    """Turned thumbnails with the middle at index (0, 0), wrapping around as a spectrum takes it."""
    to_pixels = np.linalg.inv(picture.to_nm) @ _from_thumbnail(picture)
    matrices = (to_pixels @ turns @ shift(np.full(2, -_SIDE // 2)))[:, :2]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turned = [cv2.warpAffine(picture.pixels, m, (_SIDE, _SIDE), flags=flags) for m in matrices]
    return np.fft.ifftshift(np.stack(turned), axes=(1, 2))


def _peak(surface: Array) -> Floats:
    row, column = divmod(int(surface.argmax()), _SIDE)
    return shift((np.array([column, row]) + _SIDE // 2) % _SIDE - _SIDE // 2)


def _peaks(heights: Array) -> list[int]:
    around = ndimage.maximum_filter1d(heights, 2 * _APART + 1, mode="wrap")
    order = np.argsort(-heights, kind="stable")
    return [int(i) for i in order if heights[i] >= around[i]]
