"""What OME-NGFF allows beyond the usual layout."""

import json

import numpy as np
import pytest
import tensorstore

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.starter.init import init
from tests.conversion.series.opening import image, noise, voxels

ZYX = noise(5, 6, 7)
MICRONS = {"type": "space", "unit": "micrometer"}
AXES = [{"name": name, **MICRONS} for name in "zyx"]


def write_image(path, data=ZYX, axes=AXES, step=None, **attributes):
    spec = {"driver": "zarr", "kvstore": f"file://{path.as_posix()}/0/"}
    spec["metadata"] = {"dimension_separator": "/", "chunks": [4] * data.ndim}
    array = tensorstore.open(spec, create=True, dtype=data.dtype, shape=data.shape).result()
    array.write(data).result()
    steps = [{"type": "scale", **(step or {"scale": [5, 3, 2]})}]
    scales = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    (path / ".zattrs").write_text(json.dumps({"multiscales": [scales], **attributes}))
    return path


def test_axes_of_space_may_have_any_names(tmp_path, workshop):
    axes = [{"name": name, **MICRONS} for name in ("plane", "row", "column")]
    series = image(workshop, write_image(tmp_path / "a.zarr", axes=axes), {})
    np.testing.assert_array_equal(voxels(series)[..., 0], ZYX)
    assert (*series.pixel_size_nm, series.spacing_nm) == (2000, 3000, 5000)


def test_nested_chunks_are_read_though_the_array_does_not_declare_them(tmp_path, workshop):
    header = write_image(tmp_path / "a.zarr") / "0" / ".zarray"
    stated = json.loads(header.read_text())
    del stated["dimension_separator"]
    header.write_text(json.dumps(stated))
    np.testing.assert_array_equal(voxels(image(workshop, tmp_path / "a.zarr"))[..., 0], ZYX)


@pytest.mark.parametrize(
    ("axes", "step", "asked"),
    [
        (AXES, {"path": "scale"}, "pixel_size"),
        ([AXES[0], {"name": "y"}, {"name": "x"}], None, "pixel_size"),
        ([{"name": "z"}, *AXES[1:]], None, "spacing"),
        ([{"name": name} for name in "zyx"], {"scale": [1, 3, 2]}, "spacing"),
    ],
)
def test_a_size_that_is_not_stated_is_asked_for(tmp_path, workshop, axes, step, asked):
    path = write_image(tmp_path / "a.zarr", axes=axes, step=step)
    with pytest.raises(InputError, match=f"such as {asked} ="):
        image(workshop, path, {"unit": "um"})


def test_the_images_of_a_plate_or_collection_are_offered_in_order(tmp_path, workshop):
    names = ["A/1/0", "A/2/0", "A/10/0"]
    for value, name in enumerate(names):
        write_image(tmp_path / "a.zarr" / name, np.full((1, 6, 7), value, np.uint8))
    (tmp_path / "a.zarr" / ".zattrs").write_text("{}")
    with pytest.raises(InputError, match=", ".join(names)):
        image(workshop, tmp_path / "a.zarr")
    assert list(voxels(image(workshop, tmp_path / "a.zarr", dataset="all"))[:, 0, 0, 0]) == [
        0,
        1,
        2,
    ]


def test_init_takes_the_labels_that_an_image_holds(tmp_path):
    path = write_image(tmp_path / "a.zarr")
    write_image(path / "labels" / "cells", ZYX // 100)
    (path / "labels" / ".zattrs").write_text(json.dumps({"labels": ["cells"]}))
    recipe = read_recipe(init(path, tmp_path).recipe)
    assert (list(recipe.images), list(recipe.labels)) == (["a"], ["cells"])
