from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.transforms import Transform, read_transform, write_transforms
from atlaspress.conversion.registration import warping
from atlaspress.conversion.registration.framing import frame
from atlaspress.conversion.registration.grids import unfolded
from atlaspress.conversion.registration.pictures import lattice, shift, turn, zoom
from atlaspress.conversion.registration.portraits import portrait_of_pixels
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.sections import Box
from benchmarks.mismounting import mismount, specimen
from tests.registering import in_atlas, registered
from tests.series import section_of, series_of

RANDOM = np.random.default_rng(0)
BENT = Transform(
    shift(np.array([150, -300])) @ turn(0.4),
    RANDOM.normal(0, 4, (12, 20, 2)).astype(np.float32),
    70.0,
    np.array([33.0, -20.0]),
)
PIXEL_NM = (2.0, 3.0)
PLANE = Box(0, 0, 300, 700)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32"])
def test_pixels_are_those_that_scipy_interpolates(dtype):
    scan = RANDOM.uniform(0, 200, (280, 600, 5)).astype(dtype)
    warped = warping.warp(section_of(scan), BENT, PLANE, PIXEL_NM, (1, 2, 3, 4, 5))
    index = BENT.to_section((lattice(*PLANE.shape) + 0.5) * PIXEL_NM) / PIXEL_NM - 0.5
    for channel in (0, 4):
        expected = ndimage.map_coordinates(
            scan[..., channel].astype(float),
            index.T[::-1],
            order=1,
            mode="grid-constant",
            cval=channel + 1,
        ).T
        # OpenCV 4 rounds positions to 1/32 of a pixel.
        assert np.abs(warped[..., channel] - expected).max() < 7
        assert np.abs(warped[..., channel] - expected).mean() < 1.2


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint16", 1), ("float32", 2)])
def test_any_box_and_any_memory_give_the_same_bytes(monkeypatch, dtype, channels):
    scan = section_of(RANDOM.uniform(0, 250, (280, 600, channels)).astype(dtype))
    whole = warping.warp(scan, BENT, PLANE, PIXEL_NM, (7,) * channels)
    monkeypatch.setattr(warping, "_SOURCE_BYTES", 1000)
    for box in (PLANE, *PLANE.tiles(113, 271)):
        assert np.array_equal(
            warping.warp(scan, BENT, box, PIXEL_NM, (7,) * channels), whole[box.slices]
        )


@pytest.mark.parametrize("dtype", ["uint8", "uint32", "uint64"])
def test_labels_keep_their_exact_ids(dtype):
    ids = np.iinfo(dtype).max - RANDOM.integers(0, 3, (280, 600)).astype(dtype)
    warped = warping.warp(section_of(ids), BENT, PLANE, PIXEL_NM, (0,), labels=True)
    assert set(np.unique(warped)) == {0, *np.unique(ids)}


def test_a_field_that_folds_is_eased_until_it_can_be_inverted():
    wild = Transform(
        turn(2.0, mirrored=True), unfolded(RANDOM.normal(0, 9, (20, 20, 2)).astype("f4"), 10), 10
    )
    points = RANDOM.uniform(-30, 230, (5000, 2))
    assert np.abs(wild.grid_nm).max() > 3
    assert np.abs(wild.to_atlas(wild.to_section(points)) - points).max() < 1e-3


def test_stored_transforms_serve_missing_sections_and_refuse_later_versions(tmp_path):
    write_transforms(tmp_path, {4: BENT, 9: Transform()})
    assert np.array_equal(
        read_transform(tmp_path, 5).to_section([80, 90]), BENT.to_section([80, 90])
    )
    assert read_transform(tmp_path, 50).to_section([80, 90]).tolist() == [80, 90]
    (tmp_path / "later").mkdir()
    (tmp_path / "later" / "info").write_text('{"version": 2}')
    with pytest.raises(InputError, match="Update Atlaspress"):
        read_transform(tmp_path / "later", 1)


@pytest.mark.parametrize("affine", [shift(np.array([1e9, 0])), zoom(1e-5), zoom(np.nan)])
def test_an_implausible_transform_is_refused_before_a_plane_is_sized_for_it(affine):
    sketch = portrait_of_pixels(specimen(1, 64)[0])[0].sketch
    with pytest.raises(InputError, match=r"exclude = \[2\]"):
        frame(
            {1: Transform(), 2: replace(Transform(), affine=affine)}, {1: sketch, 2: sketch}, (1, 1)
        )


def test_unregistered_sections_are_only_padded_flipped_or_left_out(workshop):
    scans = {n: RANDOM.integers(1, 60_000, (20 + n, 30 - n), np.uint16) for n in (1, 2, 3)}
    registration = registered(scans, workshop, register="none", flip=[2], exclude=[3])
    aligned = registration.align(series_of(scans)).sections
    assert list(aligned) == [1, 2]
    assert np.array_equal(aligned[1].read()[..., 0], np.pad(scans[1], ((0, 2), (0, 0))))
    assert np.array_equal(aligned[2].read()[..., 0], np.pad(scans[2][:, ::-1], ((0, 1), (0, 1))))
    assert in_atlas(registration, 2, [0, 5]) == pytest.approx([27, 5])


def test_layers_of_other_pixel_sizes_move_together(workshop):
    scans = mismount(specimen(4, 128)).scans
    coarse = {n: (scan[1::2, 1::2] > 0).astype(np.uint8) for n, scan in scans.items()}
    masks = series_of(coarse, "masks", (2000.0, 2000.0), labels=True)
    registration = registered(scans, workshop, [masks])
    image, mask = (
        registration.align(s).sections[2].read()[..., 0] for s in (series_of(scans), masks)
    )
    centres = [np.add(ndimage.center_of_mass(plane), 0.5) for plane in (image > 20, mask)]
    assert centres[0] == pytest.approx(2 * centres[1], abs=1)


def test_staining_is_evened_without_flattening_the_anatomy(workshop):
    trend = np.linspace(0.6, 1, 30)
    gains = trend * np.exp(RANDOM.uniform(-0.3, 0.3, 30))
    scans = (specimen(30, 64) * 20.0 * gains[:, None, None]).astype(np.uint16)
    series = series_of(scans)
    curves = registered(scans, workshop, register="rigid").tones(series)
    evened = np.array([np.interp(s[s > 0], *curves[n][0]).mean() for n, s in enumerate(scans)])
    assert np.abs(np.diff(np.log(evened))).max() < 0.05
    assert evened[-5:].mean() > 1.2 * evened[:5].mean()
    assert registered(scans, workshop, register="rigid", even_staining=False).tones(series) == {}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"exclude": ["9-3"]}, "rising range"),
        ({"exclude": [3], "keep": ["1-4"]}, "Section 3 is in both"),
        ({"guides": "vessels"}, "does nothing"),
    ],
)
def test_contradictory_settings_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        RegistrationSettings.model_validate(table)
