"""Small pictures that know where they lie, and the filters that make them comparable.

Positions are x, y in nanometres from the outer corner of a section, as in `atlas.geometry`.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, index_to_nm

TISSUE = 0.15  # of the strongest stain
_QUIET = 0.4  # texture below this share of the tissue's usual strength is not amplified


@dataclass(frozen=True, eq=False)
class Picture:
    """`(rows, columns[, channels])` values on square pixels."""

    pixels: Array
    corner_nm: Floats
    pixel_nm: float

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows, as OpenCV wants them."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def to_nm(self) -> Floats:
        """The 3×3 matrix from pixel indices to positions."""
        return shift(self.corner_nm + index_to_nm(0, self.pixel_nm)) @ zoom(self.pixel_nm)

    def showing(self, pixels: Array) -> Self:
        """Other values on the same pixels."""
        return replace(self, pixels=pixels)

    def resampled(self, pixel_nm: float) -> Self:
        """The same field of view on pixels of another size."""
        factor = self.pixel_nm / pixel_nm
        if abs(factor - 1) < 1e-9:
            return self
        pixels = self.pixels
        if (least := int(np.ceil(2 / factor))) > min(self.size):
            pixels = padded(pixels, least, least)
        order = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        planes = [
            cv2.resize(plane, None, fx=factor, fy=factor, interpolation=order)
            for plane in np.moveaxis(np.atleast_3d(pixels), 2, 0)
        ]
        pixels = np.dstack(planes) if pixels.ndim == 3 else planes[0]
        return replace(self, pixels=pixels, pixel_nm=pixel_nm)

    def at(self, points_nm: Array) -> Array:
        """The values at a `(rows, columns, xy)` array of positions; zero outside."""
        index = ((points_nm - self.corner_nm) / self.pixel_nm - 0.5).astype(np.float32)
        return remapped(self.pixels, index)

    def centres(self) -> Floats:
        """The `(rows, columns, xy)` positions of its pixels."""
        return self.corner_nm + index_to_nm(lattice(*self.pixels.shape[:2]), self.pixel_nm)


def lattice(rows: int, columns: int) -> Array:
    """The `(rows, columns, xy)` indices of a grid."""
    indices = np.empty((rows, columns, 2), np.float32)
    indices[..., 0], indices[..., 1] = np.arange(columns), np.arange(rows)[:, None]
    return indices


def nodes_of(corner_nm: Floats, cell_nm: float, shape: tuple[int, ...]) -> Floats:
    """The `(rows, columns, xy)` positions of a grid's nodes."""
    nodes: Floats = corner_nm + lattice(shape[0], shape[1]).astype(float) * cell_nm
    return nodes


def shift(by: Array) -> Floats:
    """The 3×3 matrix that adds an x, y."""
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]], float)


def zoom(factor: float) -> Floats:
    """The 3×3 matrix that scales about the origin."""
    return np.diag([factor, factor, 1.0])


def turn(radians: float, *, mirrored: bool = False) -> Floats:
    """The 3×3 matrix that negates x if `mirrored`, and then turns x towards y."""
    cos, sin, sign = np.cos(radians), np.sin(radians), -1 if mirrored else 1
    return np.array([[sign * cos, -sin, 0], [sign * sin, cos, 0], [0, 0, 1]], float)


def angle_of(matrix: Floats) -> float:
    """The angle of a `turn`, whether or not it mirrors."""
    return float(np.arctan2(-matrix[0, 1], matrix[1, 1]))


def is_mirrored(matrix: Floats) -> bool:
    return bool(matrix[0, 0] * matrix[1, 1] < matrix[0, 1] * matrix[1, 0])


def fit_rigid(source: Array, target: Array, weights: Array, *, mirrored: bool = False) -> Floats:
    """The turn and shift that best take `(..., xy)` points to others, by weighted least squares."""
    source, target = source.reshape(-1, 2), target.reshape(-1, 2)
    weights = weights.ravel().astype(float) + 1e-12
    start, end = (weights @ points / weights.sum() for points in (source, target))
    moments = ((source - start) * weights[:, None]).T @ (target - end)
    moments[0] *= -1 if mirrored else 1
    angle = np.arctan2(moments[0, 1] - moments[1, 0], moments[0, 0] + moments[1, 1])
    return shift(end) @ turn(angle, mirrored=mirrored) @ shift(-start)


def bump(points_nm: Floats, values: Floats, nodes_nm: Floats) -> Array:
    """A field on nodes that has these values at the points, and fades away from them."""
    width_nm = 0.15 * float(np.ptp(nodes_nm, axis=(0, 1)).max())

    def nearness(at: Floats) -> Floats:
        distance = np.linalg.norm(at[..., None, :] - points_nm, axis=-1) / width_nm
        return np.asarray((1 + 2 * distance) * np.exp(-2 * distance))

    weights = np.linalg.solve(nearness(points_nm) + 1e-3 * np.eye(len(points_nm)), values)
    return np.array([nearness(row) @ weights for row in nodes_nm], np.float32)


def padded(pixels: Array, rows: int, columns: int) -> Array:
    """Pixels with zeros at the bottom and right, to have at least this size."""
    have = pixels.shape
    grown = np.zeros((max(rows, have[0]), max(columns, have[1]), *have[2:]), pixels.dtype)
    grown[: have[0], : have[1]] = pixels
    return grown


def remapped(pixels: Array, index: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
    """Pixels interpolated at `(rows, columns, xy)` float32 indices."""
    values: Array = cv2.remap(pixels, index, None, cv2.INTER_LINEAR, borderMode=border)
    return values.reshape(*index.shape[:2], *pixels.shape[2:])


def blurred(pixels: Array, sigma: float) -> Array:
    """A Gaussian blur, cut off at 2.5 σ."""
    width = 2 * int(np.ceil(2.5 * sigma)) + 1
    return cv2.GaussianBlur(pixels, (width, width), sigma).reshape(pixels.shape)


def band_pass(pixels: Array, widest: float) -> Array:
    """What lies between pixel noise and shading of σ = `widest` pixels."""
    passed: Array = blurred(pixels, 0.7) - blurred(pixels, widest)
    return passed


def edges(pixels: Array) -> Array:
    """The strength of edges in one plane, which two stains share even if contrast is reversed."""
    smooth = blurred(pixels, 0.8)
    slopes = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    strength: Array = np.sqrt(np.sqrt(slopes[0] ** 2 + slopes[1] ** 2))
    return strength


def inside(stain: Array) -> Array:
    """The shading within the tissue, without the outline, which changes most between sections."""
    tissue = (stain > TISSUE).astype(np.float32)
    width = max(stain.shape) / 9
    shade = blurred(stain * tissue, width) / (blurred(tissue, width) + 0.01)
    within = blurred((stain - shade) * (blurred(tissue, 1.0) > 0.9), 0.7)
    return within / np.float32(math.sqrt(dot(within, within) / (tissue.sum() + 1)) + 1e-6)


def levelled(passed: Array, sigma: float) -> Array:
    """A band-passed plane with its contrast made even over σ pixels: about ±1 on tissue."""
    energy = blurred(passed * passed, sigma)
    strength = np.sqrt(energy[::2, ::2])
    textured = strength[strength > 0.3 * strength.mean()]
    usual = float(np.median(textured)) if textured.size else 0.0
    even: Array = passed / np.sqrt(energy + np.float32((_QUIET * usual) ** 2 + 1e-12))
    return even


def texture(pixels: Array, widest: float = 3.0) -> Array:
    """What is matched: one plane's structure, free of shading and of the strength of its stain."""
    return levelled(band_pass(pixels, widest), 1.5 * widest)


def correlation(first: Array, second: Array) -> float:
    """The agreement of two textures, from -1 to 1."""
    return dot(first, second) / (math.sqrt(dot(first, first) * dot(second, second)) + 1e-12)


def dot(first: Array, second: Array) -> float:
    """A sum of products that, unlike BLAS's, does not depend on the number of threads."""
    return float(np.einsum("i,i->", first.ravel(), second.ravel()))


def local_correlation(first: Array, second: Array, sigma: float) -> Array:
    """The agreement of two textures around each pixel, from 0 to 1; low where either is faint."""
    energies = blurred(first * first, sigma) * blurred(second * second, sigma)
    agreement: Array = np.maximum(blurred(first * second, sigma), 0) / np.sqrt(energies + 0.01)
    return agreement
