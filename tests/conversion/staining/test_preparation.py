import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage.filters import threshold_triangle

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.staining.levels import EMPTY, histogram, triangle_threshold
from atlaspress.conversion.staining.preparation import (
    Preparation,
    prepare_map,
    repair_vessel_edges,
    repair_zeros,
)
from atlaspress.conversion.staining.slides import (
    colour_statistics,
    density_levels,
    prepare_slide,
    transfer_colour,
)
from tests.series import section_of

TRAINED = Preparation(
    limits=(0, 20), dtype="float32", table=tuple(np.linspace(0, 1, 256)), background=235
)


def radius(side):
    y, x = np.indices((side, side)) - (side - 1) / 2
    return np.hypot(y, x) / side


def disc_map(side=200):
    """Speckled tissue of 10 within 0.4 of the side, on a faint ground."""
    speckle = np.random.default_rng(0).gamma(30, 1 / 30, (side, side))
    return (np.where(radius(side) < 0.4, 10, 0.4) * speckle).astype(np.float32)


def disc_slide(colour=(150, 90, 60), light=(0.9, 0.8, 0.85)):
    grain = np.random.default_rng(0).uniform(0.8, 1.2, (200, 200, 1))
    return (np.where(radius(200)[..., None] < 0.35, grain * colour, 255) * light).astype(np.uint8)


def test_the_published_preparation_inverts_and_equalises_as_pillow_does():
    pixels = np.random.default_rng(0).binomial(255, 0.4, (90, 120)).astype(np.uint8)
    pixels[:4, :4], pixels[-20:, -20:] = 255, 0
    prepared = prepare_map(section_of(pixels), Preparation(background=EMPTY))
    expected = np.asarray(ImageOps.equalize(Image.fromarray(repair_zeros(255 - pixels))))
    np.testing.assert_array_equal(np.rint(255 * prepared.read()[..., 0]), expected)


def test_the_triangle_threshold_is_that_of_scikit_image():
    rng = np.random.default_rng(0)
    levels = np.concatenate([rng.normal(240, 4, 400_000), rng.normal(120, 30, 200_000)])
    levels = np.clip(levels, 0, 255).astype(np.uint8)
    assert triangle_threshold(histogram(levels)) == pytest.approx(threshold_triangle(levels), abs=1)


def test_tissue_that_fills_the_picture_is_not_taken_for_background():
    levels = np.clip(np.random.default_rng(0).normal(150, 25, 100_000), 0, 255).astype(np.uint8)
    assert triangle_threshold(histogram(levels)) == EMPTY


def test_background_and_dust_go_while_holes_in_the_tissue_stay():
    pixels = disc_map()
    pixels[5, 5], pixels[95:105, 95:105], pixels[70, 70] = 8, 0, np.nan
    prepared = prepare_map(section_of(pixels), Preparation())
    tissue = prepared.tissue(prepared.box)
    assert tissue[radius(200) < 0.4].all()
    assert not tissue[radius(200) > 0.42].any()
    assert (prepared.read()[~tissue] == 1).all()
    assert prepared.read()[70, 70] < 0.6  # repaired


@pytest.mark.parametrize("repair", [False, True])
def test_any_box_equals_that_part_of_the_whole(repair):
    pixels = disc_map(1100)
    pixels[radius(1100) % 0.1 < 0.005] = 0
    prepared = prepare_map(section_of(pixels), Preparation(repair_vessels=repair))
    whole = prepared.read()
    for box in prepared.box.tiles(333, 417):
        np.testing.assert_array_equal(prepared.read(box), whole[box.slices])


def test_the_rim_of_a_vessel_is_raised_and_a_boundary_between_tissues_is_not():
    signal = np.where(np.arange(80) < 60, 200, 120) * np.ones((80, 1))
    distance = np.hypot(*(np.indices((80, 80)) - 30))
    signal[distance < 5], signal[distance < 3] = 130, 0
    repaired = 255 - repair_vessel_edges((255 - signal).astype(np.uint8))
    assert (repaired[(distance >= 3) & (distance < 5)] > 180).all()
    np.testing.assert_array_equal(repaired[distance < 3], 0)
    np.testing.assert_array_equal(repaired[distance > 7], signal[distance > 7])


@pytest.mark.parametrize("wrong", [disc_map() / 30, (disc_map() * 12).astype(np.uint8)])
def test_maps_on_another_scale_are_refused(wrong):
    with pytest.raises(InputError, match="trained on float32 values from 0 to 20"):
        prepare_map(section_of(wrong), TRAINED)


@pytest.mark.parametrize("preparation", [TRAINED, Preparation()])
def test_a_blank_section_has_no_tissue(preparation):
    prepared = prepare_map(section_of(np.zeros((40, 50), np.float32)), preparation)
    assert not prepared.tissue(prepared.box).any()


def test_a_slide_is_balanced_on_its_glass_despite_padding():
    pixels = disc_slide()
    pixels[:6], pixels[-12:] = 255, 0
    slide = prepare_slide(pixels)
    assert (slide.pixels[radius(200) > 0.38] == 255).all()
    np.testing.assert_allclose(slide.pixels[radius(200) < 0.3].mean(axis=0), (150, 90, 60), atol=1)


def test_reinhard_transfer_gives_the_reference_colour_and_leaves_holes_white():
    pixels = disc_slide((170, 140, 90))
    cv2.circle(pixels, (100, 100), 4, pixels[0, 0].tolist(), cv2.FILLED)
    wanted = colour_statistics(prepare_slide(disc_slide()).sample())
    moved = transfer_colour(prepare_slide(pixels), wanted)
    np.testing.assert_allclose(colour_statistics(moved.sample())[0], wanted[0], atol=1.5)
    assert (moved.pixels[100, 100] >= 254).all()


def test_optical_density_is_equation_4_of_the_paper():
    pixels = np.array([[[255, 255, 255], [128, 64, 200], [0, 0, 0]]], np.uint8)
    density = -np.log10(pixels[0, 1] / 255).mean()
    assert density_levels(pixels).tolist() == [[255, round(255 * (1 - density)), 0]]
