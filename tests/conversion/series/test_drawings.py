import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from skimage.measure import points_in_poly

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.drawings.outlines import Outline
from atlaspress.conversion.series.truth import holds_drawings, open_truth
from tests.conversion.series.opening import SIZES, noise, opened, voxels, write


@pytest.fixture
def scans(tmp_path):
    return write(tmp_path / "scans", {f"s{n}.png": noise(20, 30) for n in (1, 2, 3)})


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def write_geojson(path, *areas):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": rings},
            "properties": {"classification": {"name": name, "color": [200, 0, 0]}},
        }
        for name, *rings in areas
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def drawn(workshop, scans, source):
    return opened(workshop, {"scans": scans}, {"drawn": source}, **SIZES)


@given(st.integers(0, 10**6), st.integers(-5, 15), st.integers(-5, 15))
def test_a_pixel_is_enclosed_when_its_centre_is(seed, top, left):
    corners = np.random.default_rng(seed).uniform(-3, 25, (7, 2))
    box = Box(top, left, top + 12, left + 15)
    rows, columns = np.mgrid[box.slices] + 0.5
    expected = points_in_poly(np.column_stack([columns.ravel(), rows.ravel()]), corners)
    np.testing.assert_array_equal(Outline((corners,)).enclosed(box).ravel(), expected)


def test_qupath_classes_that_only_touch_make_one_layer(scans, workshop):
    folder = scans.parent / "drawings"
    write_geojson(
        folder / "s3.geojson",
        ("bone", ring(2, 1, 10, 9), ring(4, 4, 6, 6)),
        ("fat", ring(10, 1, 12, 3)),
    )
    series = drawn(workshop, scans, folder)["drawn"]
    expected = np.zeros((20, 30))
    expected[1:9, 2:10], expected[4:6, 4:6], expected[1:3, 10:12] = 1, 0, 2
    np.testing.assert_array_equal(series.sections[3].read()[..., 0], expected)
    assert [(s.id, s.name, s.color) for s in series.structures] == [
        (1, "bone", "#c80000"),
        (2, "fat", "#c80000"),
    ]
    assert (list(series.sections), series.pixel_size_nm) == ([3], (2000, 2000))


def test_classes_that_overlap_each_keep_their_whole_area(scans, workshop):
    file = write_geojson(
        scans.parent / "s2.geojson", ("bone", ring(0, 0, 10, 10)), ("artery", ring(8, 8, 12, 12))
    )
    found = drawn(workshop, scans, file)
    assert [voxels(found[f"drawn/{name}"]).sum() for name in ("bone", "artery")] == [100, 16]


def test_a_drawing_at_another_scale_is_refused_until_that_is_stated(scans, workshop):
    file = write_geojson(scans.parent / "s2.geojson", ("bone", ring(40, 0, 80, 40)))
    with pytest.raises(InputError, match="far outside the 30 × 20 pixels"):
        drawn(workshop, scans, file)
    assert (
        voxels(drawn(workshop, scans, {"source": file, "pixel_size": "0.5 um"})["drawn"]).sum()
        == 100
    )


def test_an_imagej_set_covers_a_stack_by_position(scans, workshop):
    bounds = {"left": 4, "top": 2, "right": 24, "bottom": 18}
    rois = [
        ImagejRoi(roitype=ROI_TYPE.RECT, name="eye", position=1, **bounds),
        ImagejRoi(roitype=ROI_TYPE.OVAL, name="eye-1", position=3, **bounds),
        ImagejRoi(roitype=ROI_TYPE.LINE, name="ruler", position=2, x2=9.0, y2=9.0),
    ]
    roiwrite(scans.parent / "RoiSet.zip", rois)
    series = drawn(workshop, scans, scans.parent / "RoiSet.zip")["drawn"]
    rectangle, nothing, oval = voxels(series)[..., 0]
    y, x = np.mgrid[:20, :30] + 0.5
    assert ([s.name for s in series.structures], rectangle.sum(), nothing.sum()) == (
        ["eye"],
        320,
        0,
    )
    np.testing.assert_array_equal(oval, ((x - 14) / 10) ** 2 + ((y - 10) / 8) ** 2 < 1)


@pytest.mark.parametrize(
    ("name", "text"), [("s1.geojson", '[{"type": "Fea'), ("s1.zip", "PK"), ("s1.roi", "Iout")]
)
def test_a_damaged_drawing_is_refused_by_name(scans, workshop, name, text):
    (scans.parent / name).write_text(text)
    with pytest.raises(InputError, match=name):
        drawn(workshop, scans, scans.parent / name)


def test_drawings_serve_as_truth_on_the_images_that_have_one(scans):
    folder = scans.parent / "drawings"
    write_geojson(folder / "draft1.geojson", ("bone", ring(0, 0, 5, 5)))
    write_geojson(folder / "draft3.geojson", ("fat", ring(0, 0, 2, 2)))
    truth = open_truth(folder, sorted(scans.iterdir()))
    areas = {
        name: {p.name: s.read().sum() for p, s in masks.items()} for name, masks in truth.items()
    }
    assert areas == {"bone": {"s1.png": 25, "s3.png": 0}, "fat": {"s1.png": 0, "s3.png": 4}}
    assert (holds_drawings(folder), holds_drawings(scans)) == (True, False)


def test_a_label_volume_serves_as_truth_where_it_is_not_empty(scans):
    ids = np.zeros((5, 20, 30), np.uint8)
    ids[1, :2], ids[1, 5, 5] = 4, 9
    write(scans, {"s5.png": noise(20, 30)})
    write(scans.parent, {"ids.tif": ids})
    (scans.parent / "t.csv").write_text("id,name\n4,bone\n5,absent\n")
    truth = open_truth(scans.parent / "ids.tif", sorted(scans.iterdir()), scans.parent / "t.csv")
    assert {n: {p.name: s.read().sum() for p, s in m.items()} for n, m in truth.items()} == {
        "bone": {"s2.png": 60}
    }


def test_a_class_is_one_structure_however_its_spaces_were_typed(scans, workshop):
    areas = ("left eye", ring(0, 0, 5, 5)), ("left\xa0eye ", ring(10, 10, 15, 15))
    series = drawn(workshop, scans, write_geojson(scans.parent / "s1.geojson", *areas))["drawn"]
    assert [structure.name for structure in series.structures] == ["left eye"]
