"""Small drawn sections: bright discs in one channel, and bars that cross them in another."""

import cv2
import numpy as np
import tifffile
from PIL import Image

SHAPE = (72, 88)


def section(number):
    """`(rows, columns, 2)` uint16 pixels, and the true masks."""
    random = np.random.default_rng(number)
    masks = {"bar": np.zeros(SHAPE, np.uint8), "disc": np.zeros(SHAPE, np.uint8)}
    for x, y in random.integers(12, 60, (2, 2)).tolist():
        cv2.circle(masks["disc"], (x, y), 10, 1, -1)
        masks["bar"][y - 3 : y + 3] = 1
    pixels = np.dstack([masks["disc"], masks["bar"]]) * 1500.0 + random.normal(
        900, 150, (*SHAPE, 2)
    )
    return pixels.astype(np.uint16), {name: mask > 0 for name, mask in masks.items()}


def save_mask(path, mask):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask.astype(np.uint8) * 255).save(path)


def write_sections(folder, numbers=range(1, 9), drawn=range(1, 7)):
    """Writes `dapi/`, `omp/` and `masks/`, and gives the folders of images and of masks."""
    images = [folder / "dapi", folder / "omp"]
    for number in numbers:
        pixels, masks = section(number)
        for channel, target in enumerate(images):
            target.mkdir(parents=True, exist_ok=True)
            resolution = {"resolution": (5000, 5000), "resolutionunit": "CENTIMETER"}
            tifffile.imwrite(target / f"s{number}.tif", pixels[..., channel], **resolution)
        for name, mask in masks.items() if number in drawn else ():
            save_mask(folder / "masks" / name / f"s{number}.png", mask)
    return images, folder / "masks"


def dice(one, other):
    return 2 * np.sum(one & other) / (one.sum() + other.sum())
