from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from atlaspress.atlas.precomputed import Volume
from atlaspress.conversion.meshes.census import count_voxels
from atlaspress.conversion.pyramids.contrast import measure_contrast
from atlaspress.conversion.pyramids.stage import build_image, build_labels
from tests.readers import read_with_cloud_volume, read_with_tensorstore
from tests.series import series_of


def noise(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def ball(shape_zyx, centre_zyx, radii_zyx):
    grids = np.ogrid[tuple(slice(n) for n in shape_zyx)]
    return sum(((g - c) / r) ** 2 for g, c, r in zip(grids, centre_zyx, radii_zyx, strict=True)) < 1


def test_300_sections_in_several_shards_read_back_exactly_in_other_readers(workshop):
    source = noise((300, 451, 523, 1), np.uint8) & 15
    source[:, :200, :260] = 0
    folder = workshop.root / build_image(series_of(source), workshop).data
    assert len(list((folder / "0").iterdir())) > 2
    volume = Volume.open(folder)
    assert np.array_equal(volume.read(), source)
    for level in range(len(volume.levels)):
        ours = volume.read(level=level)
        assert np.array_equal(read_with_tensorstore(folder, level), ours)
        assert np.array_equal(read_with_cloud_volume(folder, level), ours)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    shape=st.tuples(
        st.integers(1, 70), st.integers(1, 140), st.integers(1, 140), st.integers(1, 5)
    ),
    dtype=st.sampled_from(["u1", "u2", "u4", "i1", "i2", "i4", "f4"]),
    spacing=st.sampled_from([300.0, 1000.0, 9000.0]),
)
def test_any_shape_and_type_is_stored_exactly(workshop, shape, dtype, spacing):
    source = noise(shape, dtype)
    stored = build_image(series_of(source, spacing_nm=spacing), workshop)
    assert np.array_equal(read_with_tensorstore(workshop.root / stored.data), source)


def test_coarse_levels_are_means_and_tend_to_isotropy(workshop):
    source = noise((32, 512, 512, 1), np.float32)
    stored = build_image(series_of(source, spacing_nm=4000.0), workshop)
    volume = Volume.open(workshop.root / stored.data)
    assert [level.voxel_size_nm for level in volume.levels] == [
        (1000, 1000, 4000),
        (2000, 2000, 4000),
        (4000, 4000, 4000),
        (8000, 8000, 8000),
    ]
    means = source.reshape(16, 2, 64, 8, 64, 8, 1).mean(axis=(1, 3, 5))
    assert np.allclose(volume.read(level=3), means, atol=1e-6)


@pytest.mark.parametrize("background", [0, 9])
def test_a_spheres_centre_stays_within_half_a_voxel_at_every_level(workshop, background):
    centre = np.array([61.3, 140.8, 133.1])
    inside = ball((131, 277, 301), centre, (45, 90, 90))
    ids = series_of(np.where(inside, 3, background).astype(np.uint8), spacing_nm=2000.0)
    for address in (build_labels(ids, workshop).data, build_image(ids, workshop).data):
        volume = Volume.open(workshop.root / address)
        for index, level in enumerate(volume.levels):
            values = volume.read(level=index)[..., 0].astype(int)
            found = np.argwhere(abs(values - 3) < abs(values - background)).mean(axis=0)
            expected = (centre + 0.5) * (2000, 1000, 1000) / level.voxel_size_nm[::-1] - 0.5
            assert np.abs(found - expected).max() < 0.5


def test_thin_lines_keep_their_area_in_the_coverage_at_16_times(workshop):
    mask = np.zeros((4, 1024, 1024), np.uint8)
    mask[:, 5::67] = mask[:, 6::67] = 1
    stored = build_labels(series_of(mask, spacing_nm=50_000.0), workshop)
    coarse = read_with_tensorstore(workshop.root / stored.coverage, 4)
    assert coarse.shape == (4, 64, 64, 1)
    assert coarse.mean() / 255 == pytest.approx(mask.mean(), rel=0.05)
    assert coarse.max() >= 30


def test_labels_keep_large_ids_and_are_counted(workshop):
    ids = np.zeros((40, 90, 150), np.uint32)
    ids[3:9, 10:30, 100:150], ids[20:, 50:, :7] = 614_454_277, 2
    stored = build_labels(series_of(ids), workshop)
    counts = count_voxels("ids", Volume.open(workshop.root / stored.data), workshop)
    assert counts.voxels == {2: 20 * 40 * 7, 614_454_277: 6 * 20 * 50}
    by_plane = np.bincount(counts.by_plane[:, 0].astype(int), counts.by_plane[:, 2].astype(int))
    assert by_plane.tolist() == np.count_nonzero(ids, axis=(1, 2)).tolist()
    assert np.array_equal(read_with_cloud_volume(workshop.root / stored.data)[..., 0], ids)
    coarse = read_with_tensorstore(workshop.root / stored.data, 2)
    assert set(np.unique(coarse)) == {0, 2, 614_454_277}


def test_the_memory_budget_changes_no_byte(workshop, tmp_path):
    planes = dict(enumerate(noise((70, 600, 700, 2), np.uint16) >> 4))
    del planes[15], planes[16], planes[40]
    image = series_of(planes, spacing_nm=3000.0)
    labels = series_of({z: (p[..., 0] > 2000).astype(np.uint8) for z, p in planes.items()})
    limits = ((0.0, 4095.0),) * 2
    tight = replace(workshop, cache=tmp_path / "tight", task_memory=1, workers=5)
    assert build_image(image, tight, limits=limits) == build_image(image, workshop, limits=limits)
    assert build_labels(labels, tight) == build_labels(labels, workshop)


def test_a_gap_is_empty_in_the_data_and_faded_across_in_the_display_copy(workshop):
    planes = {0: np.full((64, 64), 1000, np.uint16), 40: np.full((64, 64), 3000, np.uint16)}
    stored = build_image(series_of(planes, spacing_nm=9e3), workshop, limits=((0.0, 5100.0),))
    assert not read_with_tensorstore(workshop.root / stored.data)[1:40].any()
    for address in (stored.display[0].blocks, stored.display[0].planes):
        shown = read_with_tensorstore(workshop.root / address)[:, 30, 30, 0]
        assert np.abs(shown - np.linspace(50, 150, 41)).max() < 2


def test_tones_change_the_display_copy_alone(workshop):
    planes = np.full((2, 32, 32, 3), (200, 100, 40), np.uint8)
    halve = np.tile([[0.0, 255.0], [0.0, 127.5]], (3, 1, 1))
    limits = ((0.0, 255.0),) * 3
    stored = build_image(series_of(planes, rgb=True), workshop, limits=limits, tones={1: halve})
    assert np.array_equal(read_with_tensorstore(workshop.root / stored.data), planes)
    shown = read_with_tensorstore(workshop.root / stored.display[0].planes)[:, 9, 9]
    assert np.abs(shown - np.array([(200, 100, 40), (100, 50, 20)])).max() <= 2


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("u2", 100, 4095), ("f4", 0, 0.008), ("i2", -1000, 1500)]
)
def test_the_window_follows_the_data_and_ignores_hot_pixels(workshop, dtype, low, high):
    values = np.random.default_rng(0).uniform(low, high, (6, 100, 100)).astype(dtype)
    values[:, 50, 50] = 30_000
    contrast = measure_contrast(series_of(values), workshop)
    assert contrast.windows[0] == pytest.approx((low, high), abs=0.02 * (high - low))
    assert contrast.limits[0][1] < low + 4 * (high - low)
    assert not contrast.brightfield


def test_dark_tissue_on_a_light_slide_is_brightfield(workshop):
    pixels = np.full((3, 80, 80, 3), 240, np.uint8)
    pixels[:, 20:60, 20:60] = (120, 80, 160)
    contrast = measure_contrast(series_of(pixels, rgb=True), workshop)
    assert contrast.brightfield
    assert contrast.windows == ((80, 240),) * 3
