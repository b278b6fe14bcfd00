from dataclasses import replace

import numpy as np
import pytest
import tifffile

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.scattering.export import fit_maps
from atlaspress.conversion.scattering.stage import fit_layer
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.files import stated_pixel_size_nm
from benchmarks.oct_phantom import image_phantom

RECIPE = """
title = "Tiles"
[sections]
spacing = "150 um"
[images.oct]
source = "oct"
[images.oct.fit]
pixel_size = "3 um"
depth_step = "3 um"
values = "amplitude"
positions = "tiles.csv"
"""
OPTICS = 'focus = "130 um"\nrayleigh_range = "70 um"\n'
TABLE = "file,section,x,y\na.tif,7,-100,50\nb.tif,7,-31,50\n"


@pytest.fixture
def folder(tmp_path):
    """Two tiles of one slab, 69 A-lines apart; the second is twice as bright and holds a step."""
    truth = np.tile(np.where(np.arange(165) < 120, 8, 16).astype(np.float32), (96, 1))
    (tmp_path / "oct").mkdir()
    for name, left, gain in (("a", 0, 1), ("b", 69, 2**0.5)):
        volume = gain * image_phantom(truth[:, left : left + 96], np.random.default_rng(left))
        tifffile.imwrite(tmp_path / "oct" / f"{name}.tif", volume)
    return tmp_path


def layer(folder, workshop, table=TABLE, more=OPTICS):
    (folder / "tiles.csv").write_text(table, encoding="utf-8")
    (folder / "atlas.toml").write_text(RECIPE + more)
    recipe = read_recipe(folder)
    [series] = fit_layer("oct", recipe.images["oct"], recipe.sections, workshop)
    return series


def test_tiles_land_at_their_positions(folder, workshop):
    series = layer(folder, workshop, more="")
    assert (list(series.sections), series.pixel_size_nm) == ([7], (12_000, 12_000))
    profile = np.median(series.first.read()[..., 0], axis=0)
    np.testing.assert_allclose(profile, np.where(np.arange(42) < 30, 8, 16), atol=1.0)
    box = Box(3, 10, 20, 33)
    np.testing.assert_array_equal(series.first.read(box), series.first.read()[box.slices])


def test_tiles_of_unlike_brightness_fade_into_each_other_and_share_their_fit(folder, workshop):
    layer(folder, workshop)
    cached = set(workshop.used)
    series = layer(folder, workshop, more=OPTICS + 'coefficient = "backscattering"')
    profile = series.first.read()[..., 0].mean(axis=0)
    assert profile[26:29].mean() / profile[:15].mean() == pytest.approx(2, rel=0.05)
    assert np.abs(np.diff(profile[:29])).max() < 0.3 * profile[:15].mean()
    assert workshop.used == cached


def test_positions_may_be_lengths_in_a_european_table(folder, workshop):
    table = "Tiles\n\nTile;Slice;X (µm);Y (µm)\nC:\\oct\\A.TIF;7;0,0;0\nb;7;207,2;0\n"
    assert layer(folder, workshop, table).first.stamp == layer(folder, workshop).first.stamp


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,section,x,y\na.tif,7,0,0\n", "no row for .*b.tif"),
        (TABLE + "c.tif,7,0,0\n", "'c.tif'.* none of the files"),
        (TABLE + "b.tif,8,0,0\n", "listed twice"),
        (TABLE.replace("-31", "9e9"), "A-lines apart"),
    ],
)
def test_a_table_that_does_not_fit_the_files_is_refused(folder, workshop, table, message):
    with pytest.raises(InputError, match=message):
        layer(folder, workshop, table)


def test_a_changed_tile_leaves_other_sections_as_they_were(folder, workshop):
    table = "file,section,x,y\na,1,0,0\nb,2,0,0\n"
    before = layer(folder, workshop, table).sections
    tifffile.imwrite(path := folder / "oct" / "b.tif", tifffile.imread(path)[:, ::-1])
    after = layer(folder, workshop, table).sections
    assert [before[n].stamp == after[n].stamp for n in (1, 2)] == [True, False]


def test_a_tile_that_cannot_fit_into_the_budget_is_refused(folder, workshop):
    with pytest.raises(InputError, match="fit of 'oct' needs more memory"):
        layer(folder, replace(workshop, pool_memory=500_000))


def test_a_ready_made_map_is_not_taken_for_a_volume(folder, workshop):
    tifffile.imwrite(folder / "oct" / "b.tif", np.ones((96, 96), np.float32))
    with pytest.raises(InputError, match="needs no 'fit'"):
        layer(folder, workshop)


def test_volumes_that_are_upside_down_are_refused(folder, workshop):
    for path in (folder / "oct").iterdir():
        tifffile.imwrite(path, tifffile.imread(path)[::-1])
    with pytest.raises(InputError, match="does the signal fall with depth"):
        layer(folder, workshop)


def test_a_lone_volume_keeps_its_section_number(folder):
    (folder / "oct" / "a.tif").unlink()
    (folder / "oct" / "b.tif").rename(folder / "oct" / "s12.tif")
    (folder / "atlas.toml").write_text(RECIPE.replace('positions = "tiles.csv"', OPTICS))
    assert fit_maps(folder, folder / "maps", workers=1, quiet=True)[0].name == "section_0012.tif"


def test_a_focus_that_the_volumes_do_not_show_is_asked_for(folder, workshop):
    rng = np.random.default_rng(0)
    for name in "ab":
        far = image_phantom(np.full((96, 96), 8, np.float32), rng, focus_mm=0.6, decibels=60)
        tifffile.imwrite(folder / "oct" / f"{name}.tif", far[:80])
    with pytest.raises(InputError, match="Give 'focus'"):
        layer(folder, workshop, more="")


def test_maps_are_written_with_their_pixel_size_and_never_over_others(folder, workshop):
    series = layer(folder, workshop)
    [path] = fit_maps(folder, folder / "maps", workers=1, quiet=True)
    np.testing.assert_allclose(tifffile.imread(path), series.first.read()[..., 0], rtol=1e-5)
    assert stated_pixel_size_nm(path) == pytest.approx((12_000, 12_000))
    with pytest.raises(InputError, match="not empty"):
        fit_maps(folder, folder / "maps")
