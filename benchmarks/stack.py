"""The generated stack on which pyramids and meshes are timed: half a gigavoxel, 55% empty."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array

SHAPE_ZYX = (129, 1811, 2171)
VOXEL_SIZE_NM = (1000, 1000, 10_000)
REGIONS = 116
_COARSE = 6  # regions are laid out on a grid this much coarser, and their borders smoothed


def write_images(folder: Path, shape_zyx: tuple[int, int, int] = SHAPE_ZYX, seed: int = 0) -> Path:
    """Zlib TIFF sections of 8-bit texture that compresses as poorly as tissue does."""
    rng = np.random.default_rng(seed)
    depth, rows, columns = shape_zyx
    grain = cv2.GaussianBlur(rng.standard_normal((rows, columns), np.float32), (0, 0), 0.7)
    shading = cv2.resize(rng.random((24, 24), np.float32), grain.shape[::-1], None, 0, 0, 2)
    texture = np.clip(70 + 110 * shading + 45 * grain, 1, 255).astype(np.uint8)
    for z in range(depth):
        _save(folder, z, np.roll(texture, (211 * z, 397 * z), (0, 1)) * _tissue(z, shape_zyx))
    return folder


def write_labels(folder: Path, shape_zyx: tuple[int, int, int] = SHAPE_ZYX, seed: int = 0) -> Path:
    """Zlib TIFF sections in which the tissue is divided into regions with wavy borders."""
    rng = np.random.default_rng(seed)
    depth, rows, columns = shape_zyx
    centres = rng.uniform(-1, 1, (20 * REGIONS, 3))
    centres = centres[(centres[:, 1:] ** 2).sum(axis=1) < 0.45][:REGIONS].astype(np.float32)
    y, x = (np.linspace(-1, 1, n // _COARSE, dtype=np.float32) for n in (rows, columns))
    y, x = y[:, None], x[None, :]
    for z, w in enumerate(np.linspace(-1, 1, depth, dtype=np.float32)):
        v, u = y + 0.05 * np.sin(9 * x + 5 * w), x + 0.05 * np.sin(11 * y - 4 * w)
        near = np.argsort(abs(centres[:, 0] - w))[:48]
        gaps = [0.4 * (w - a) ** 2 + (v - b) ** 2 + (u - c) ** 2 for a, b, c in centres[near]]
        ids = (near[np.argmin(gaps, axis=0)] + 1).astype(np.uint8)
        ids = cv2.medianBlur(cv2.resize(ids, (columns, rows), None, 0, 0, cv2.INTER_NEAREST), 5)
        _save(folder, z, ids * _tissue(z, shape_zyx))
    return folder


def _tissue(z: int, shape_zyx: tuple[int, int, int]) -> Array:
    depth, rows, columns = shape_zyx
    share = 0.42 * (1 - 0.55 * (2 * z / max(depth - 1, 1) - 1) ** 2) ** 0.5
    inside = np.zeros((rows, columns), np.uint8)
    radii = round(share * columns), round(share * rows)
    return cv2.ellipse(inside, (columns // 2, rows // 2), radii, 0, 0, 360, (1,), -1)


def _save(folder: Path, z: int, plane: Array) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(folder / f"{z:04d}.tif", plane, compression="zlib")
