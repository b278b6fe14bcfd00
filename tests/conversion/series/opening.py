"""Opening sources as a recipe would, and the pictures that tests of readers write."""

import numpy as np
import tifffile
from PIL import Image

from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.series.sources import open_sources

SIZES = {"pixel_size": "2 um", "spacing": "10 um"}


def opened(workshop, images=None, labels=None, **sections):
    """Layers are given as a source, or as a dict of their keys."""

    def parsed(layers):
        return {
            name: SourceSettings.model_validate(
                keys if isinstance(keys, dict) else {"source": keys}
            )
            for name, keys in (layers or {}).items()
        }

    return open_sources(parsed(images), parsed(labels), GeometrySettings(**sections), workshop)


def image(workshop, source, sections=SIZES, **keys):
    return opened(workshop, {"layer": {"source": source, **keys}}, **sections)["layer"]


def label(workshop, source, sections=SIZES, **keys):
    return opened(workshop, labels={"layer": {"source": source, **keys}}, **sections)["layer"]


def voxels(series):
    """A series as one (z, y, x, channel) array."""
    return np.stack([section.read() for section in series.sections.values()])


def noise(*shape, dtype="uint8"):
    values = np.random.default_rng(sum(shape)).random(shape)
    return (values * (1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max)).astype(dtype)


def write(folder, pictures):
    """Save pictures by name, and give their folder."""
    for name, pixels in pictures.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() in (".tif", ".tiff"):
            tifffile.imwrite(path, pixels)
        else:
            Image.fromarray(pixels).save(path)
    return folder
