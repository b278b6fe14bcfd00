import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy import ndimage

from atlaspress.atlas.precomputed import Volume
from atlaspress.atlas.transforms import Transform
from atlaspress.atlas.voxels import Grid
from atlaspress.conversion.measurements import fibres, pieces, spheres, tallies, thickness
from atlaspress.conversion.measurements.dividers import Curves, Plane
from atlaspress.conversion.measurements.fibres import ribbon
from atlaspress.conversion.measurements.spheres import local_thickness
from atlaspress.conversion.measurements.spreads import summary_um
from atlaspress.conversion.pyramids.stage import build_labels
from tests.labels import ball, centres
from tests.series import section_of, series_of


def grid_of(labels, workshop):
    stored = build_labels(series_of(labels.astype(np.uint8), labels=True), workshop, display=False)
    return Grid(Volume.open(workshop.root / stored.data), 0, np.eye(4))


@pytest.mark.parametrize("normal", [(1, 0, 0), (0, 0, 1), (2, 1, 0), (1, 1, 1), (1, 0, 3)])
@pytest.mark.parametrize("spacing", [1, 5])
def test_a_slab_has_its_thickness_within_a_pixel_in_any_direction(normal, spacing):
    x, y, z = centres((80 // spacing, 60, 60), (1, 1, spacing))
    height = (normal[0] * (x - 30) + normal[1] * (y - 30) + normal[2] * (z - 40)) / np.linalg.norm(
        normal
    )
    slab = abs(height) < 10
    measured = local_thickness(slab, np.array([spacing, 1.0, 1.0]))
    middle = measured[slab & (abs(x - 30) < 12) & (abs(y - 30) < 12) & (abs(z - 40) < 15)]
    assert np.percentile(middle, (5, 95)) == pytest.approx((20, 20), abs=1)


def test_thickness_is_that_of_the_largest_disk_that_holds_a_pixel():
    x, y, _ = centres((1, 100, 200))
    mask = ((np.hypot(x - 50, y - 50) < 30) | ((abs(y - 50) < 4) & (x > 50) & (x < 190)))[0]
    measured = local_thickness(mask, np.array([2.0, 2.0]))
    assert measured[[22, 50, 47], [50, 50, 150]] == pytest.approx((120, 120, 16), abs=2)


@pytest.mark.parametrize("in_plane", [False, True])
def test_blocks_leave_no_mark_on_thickness(workshop, monkeypatch, in_plane):
    x, y, z = centres((60, 60, 120))
    grid = grid_of(abs(y - 30 - (z - 30) / 2) < 3 + x / 40, workshop)
    bounds = np.array([(0, 0, 0), (120e3, 60e3, 60e3)])
    survey, summaries = thickness.Survey(grid, {1: [1]}, bounds, None, in_plane, []), []
    for most in (10**7, 220_000):
        monkeypatch.setattr(thickness, "_VOXELS_AT_ONCE", most)
        _, blocks = thickness.measure_thickness(
            survey, "", replace(workshop, cache=workshop.cache / str(most))
        )
        spread = sum((b.spreads[1, thickness.WHOLE] for b in blocks[1:]), blocks[0].spreads[1, -1])
        summaries.append((len(blocks) > 1, spread.total(), *summary_um(spread)))
    assert summaries[0][2] == pytest.approx(9 if in_plane else 9 / 1.25**0.5, abs=1)
    assert [summary[0] for summary in summaries] == [False, True]
    assert summaries[1][1:] == pytest.approx(summaries[0][1:], abs=0.1)


@pytest.mark.parametrize("memory", [25_000, 10**9])
def test_pieces_in_blocks_are_those_of_the_whole(workshop, monkeypatch, memory):
    monkeypatch.setattr(pieces, "_BLOCK_SIDE", 9)
    workshop = replace(workshop, task_memory=memory)
    labels = np.random.default_rng(0).choice(3, (16, 28, 30), p=(0.8, 0.1, 0.1))
    found = pieces._piece_volumes(grid_of(labels, workshop), "noise", (), workshop)
    for label in (1, 2):
        sizes = np.bincount(ndimage.label(labels == label, np.ones((3, 3, 3)))[0].ravel())[1:]
        assert np.sort(found[label]) * 1e9 == pytest.approx(np.sort(sizes))


@pytest.mark.parametrize("band_pixels", [2000, 10**6])
def test_sides_hold_the_pixels_whose_centres_lie_on_them(band_pixels):
    ids = np.random.default_rng(0).integers(0, 4, (60, 70), np.uint8).repeat(5, 0).repeat(9, 1)
    upright, slanting = Plane(np.array([1, 0, 0, -200.5])), Plane(np.array([-0.7, 1, 2, 13.123]))
    sides = [(), ((upright, 1),), ((upright, -1), (slanting, 1)), ((upright, 1), (slanting, -1))]
    found = tallies._tally(sides, (1, 1, 1), band_pixels, [(section_of(ids), 7, Transform())])
    x, y, _ = centres((1, *ids.shape))
    right, below = x[0] >= 200.5, (y - 0.7 * x)[0] + 15 + 13.123 > 0
    for rows, kept in zip(found, (True, right, ~right & below, right & ~below), strict=True):
        counts = np.bincount((ids * kept).ravel())
        assert rows.tolist() == [[7, label, counts[label]] for label in (1, 2, 3)]


def test_each_profile_is_measured_once_and_whole_in_tiles(monkeypatch):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 170)), 2)
    section = section_of((noise > 0.15).astype(np.uint8) + 2 * (noise < -0.15).view(np.uint8))
    whole = fibres._in_section((), (1.0, 1.0), section)
    monkeypatch.setattr(fibres, "_TILE", 40)
    monkeypatch.setattr(fibres, "_LONGEST_PIXELS", 60)
    assert fibres._in_section((), (1.0, 1.0), section) == whole
    sizes = np.bincount(ndimage.label(noise > 0.15, np.ones((3, 3)))[0].ravel())[1:]
    assert whole[1, "length"].total() == (sizes >= 5).sum()


def test_a_block_of_thickness_keeps_to_its_memory(monkeypatch):
    monkeypatch.setattr(spheres, "_AT_ONCE", 30_000)  # in proportion to a real block
    mask = ball((120, 120, 120), (60, 60, 60), 58)
    tracemalloc.start()
    measured = local_thickness(mask, np.ones(3))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.median(measured[mask]) == pytest.approx(116, rel=0.015)
    assert peak < thickness._BYTES_PER_VOXEL * mask.size


@pytest.mark.parametrize("degrees", [0, 20, 45])
@pytest.mark.parametrize(("length", "diameter"), [(100, 4), (60, 12), (20, 20)])
def test_a_profile_has_its_length_and_diameter(degrees, length, diameter):
    x, y, _ = centres((1, 120, 120))
    turned = ((x - 60) + 1j * (y - 60))[0] * np.exp(1j * np.radians(degrees))
    half = (length - diameter) / 2
    mask = abs(turned - turned.real.clip(-half, half)) < diameter / 2
    assert ribbon(mask, (3.0, 3.0)) == pytest.approx((3 * length, 3 * diameter), rel=0.03, abs=1.5)


def test_a_bent_fibre_has_the_length_of_its_arc():
    mask = cv2.ellipse(np.zeros((120, 120), np.uint8), (60, 60), (50, 50), 0, 0, 180, 1, 4) > 0
    assert ribbon(mask, (1.0, 1.0))[0] == pytest.approx(50 * np.pi + 5, rel=0.03)


def test_a_curve_divides_the_whole_plane_even_where_it_doubles_back():
    hook = np.array([(0, -10), (0, 10), (10, 10), (10, 0), (20, 0), (20, 30.0)])
    points = np.array([(-3, -500), (4, -500), (5, 8), (15, 4), (15, -1), (26, 900), (19, 900)])
    distances = Curves(np.zeros(1), (hook,)).distances(np.c_[points, np.zeros(7)])
    assert distances == pytest.approx([-3, 4, 2, -4, 1, 6, -1])
