import cv2
import numpy as np
import tifffile

from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.specimens.olfactory import OlfactorySpecimen
from benchmarks.large_sections import write_large_sections


def test_enlarged_sections_reduce_to_the_specimen(tmp_path):
    path = write_large_sections(tmp_path, 1, shape_yx=(448 * 10, 384 * 10), pixel_um=4)
    recipe = read_recipe(path)
    assert not recipe.labels
    small = OlfactorySpecimen(sections=1).slide(1).pixels
    for layer, expected in zip(recipe.images.values(), small, strict=True):
        large = tifffile.imread(layer.source / "section_0001.tif")
        reduced = cv2.resize(large, (384, 448), interpolation=cv2.INTER_AREA)
        assert np.corrcoef(reduced.ravel(), expected.ravel())[0, 1] > 0.99
        assert abs(reduced.mean() - expected.mean()) < 0.5
