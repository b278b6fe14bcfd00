import tomllib

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.cli import main
from atlaspress.conversion.making import read_layers
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.starter.init import init
from tests.conversion.series.opening import SIZES, noise, write
from tests.conversion.series.test_drawings import ring, write_geojson

SCAN = noise(40, 50)
IDS = np.kron(np.array([[0, 3], [8, 0]], np.uint8), np.ones((20, 25), np.uint8))


@pytest.fixture
def start(tmp_path, workshop):
    """Runs init, and gives the recipe's tables and the series that a build would open."""

    def run(*sources, **options):
        recipe = init(sources, tmp_path / "project" / "atlas.toml", **options).recipe
        return tomllib.loads(recipe.read_text("utf-8")), read_layers(read_recipe(recipe), workshop)

    return run


@pytest.mark.parametrize(
    ("names", "layers"),
    [
        (["s{n}.tif"], ["Coupes é"]),
        (["s{n}_ch0.tif", "s{n}_ch1.tif"], ["ch0", "ch1"]),
        (["ch0000{n}.tif", "ch1000{n}.tif"], ["ch0", "ch1"]),
        (["C1-s{n}.tif", "C2-s{n}.tif"], ["c1", "c2"]),
        (["s{n} DAPI.TIF", "s{n} GFP.png"], ["dapi", "gfp"]),
        (["s{n}_405.tif", "s{n}_488.tif"], ["405", "488"]),
        (["s_z00{n}_c001.tif", "s_z00{n}_c002.tif"], ["c001", "c002"]),
        (["s_channel000_z{n}.tif", "s_channel001_z{n}.tif"], ["channel000", "channel001"]),
        (["s{n}_Cy3.tif", "s{n}_Cy5.tif", "s{n}_DAPI.tif"], ["cy3", "cy5", "dapi"]),
        (["s{n}_UEA1.tif", "s{n}_VGLUT2.tif"], ["uea1", "vglut2"]),
        (["dapi/{n}.png", "gfp/{n}.png"], ["dapi", "gfp"]),
        (["ch0/{n}.png", "ch1/{n}.png"], ["ch0", "ch1"]),
        (["section{n}/dapi.png", "section{n}/gfp.png"], ["dapi", "gfp"]),
    ],
)
def test_channels_are_found_in_names_and_folders(tmp_path, start, names, layers):
    folder = write(
        tmp_path / "Coupes é", {name.format(n=n): SCAN for name in names for n in (1, 3)}
    )
    (folder / "Thumbs.db").write_text("stray")
    recipe, series = start(folder, **SIZES)
    assert list(recipe["images"]) == layers
    assert [list(each.sections) for each in series.values()] == [[1, 3]] * len(layers)
    assert all(layer["source"].startswith("../Coupes é") for layer in recipe["images"].values())


def test_a_c_before_each_section_number_is_no_channel(tmp_path, start):
    folder = write(tmp_path / "scans", {f"brain1_c{n:02}.png": SCAN for n in range(1, 7)})
    _, series = start(folder, **SIZES)
    assert [list(each.sections) for each in series.values()] == [[1, 2, 3, 4, 5, 6]]


def test_numbered_stacks_of_masks_are_a_layer_each(tmp_path, start):
    masks = {f"mask{n}.tif": np.stack([IDS] * 6) for n in (1, 2, 3)}
    recipe, _ = start(write(tmp_path / "data", {"scan.tif": noise(6, 40, 50), **masks}), **SIZES)
    assert list(recipe["images"]) == ["scan"]
    assert list(recipe["labels"]) == ["mask1", "mask2", "mask3"]


def test_files_that_a_shell_listed_become_a_pattern(tmp_path, start):
    folder = write(
        tmp_path / "scans", {f"s{n}{end}.png": SCAN for n in (1, 2) for end in ("", "_old")}
    )
    recipe, series = start(folder / "s1.png", folder / "s2.png", **SIZES)
    assert recipe["images"]["scans"]["source"] == "../scans/s*[0-9].png"
    assert list(series["scans"].sections) == [1, 2]


def test_labels_are_told_from_images_and_find_their_table(tmp_path, start):
    layers = {"scans": SCAN, "organs": IDS, "bone": (IDS == 3).astype(np.uint8) * 255}
    data = write(tmp_path / "data", {f"{k}/{n}.png": v for k, v in layers.items() for n in (1, 2)})
    (data / "animals.csv").write_text("id,name\n1,Rex\n2,Bo\n")
    (data / "names.csv").write_text("ID;Name\n3;heart\n8;lung\n255;other\n")
    recipe, series = start(data, **SIZES)
    assert (list(recipe["images"]), list(recipe["labels"])) == (["scans"], ["bone", "organs"])
    assert [s.name for s in series["organs"].structures][:2] == ["heart", "lung"]
    assert series["bone"].structures == ()


def test_masks_and_drawings_beside_their_images_are_layers_of_their_own(tmp_path, start):
    folder = write(
        tmp_path / "scans", {f"s{n}.png": SCAN for n in (1, 2, 3)} | {"s2_mask.png": IDS}
    )
    write(folder, {"overview.png": SCAN})
    for n in (1, 3):
        write_geojson(folder / f"s{n}.geojson", ("bone", ring(0, 0, 5, 5)))
    recipe, series = start(folder, **SIZES)
    assert [list(series[name].sections) for name in recipe["images"]] == [[1, 2, 3]]
    assert sorted(list(series[name].sections) for name in recipe["labels"]) == [[1, 3], [2]]


def test_the_user_may_overrule_the_guess(tmp_path, start):
    folder = write(tmp_path / "speckle", {"1.png": SCAN})
    assert list(start(labels=folder, **SIZES)[0]["labels"]) == ["1"]


def test_a_second_scan_of_a_section_is_refused_by_name(tmp_path, start):
    folder = write(
        tmp_path / "scans", dict.fromkeys(["s1.png", "s2.png", "s3.png", "s2 copy.png"], SCAN)
    )
    with pytest.raises(InputError, match=r"s2.png and .*s2 copy.png are both section 2"):
        start(folder, **SIZES)


def test_a_table_of_positions_gives_order_and_spacing(tmp_path, start):
    folder = write(tmp_path / "scans", {"front.png": SCAN, "back.png": SCAN})
    (folder / "cuts.csv").write_text("file,position (um)\nback.png,80\nfront.png,30\n")
    [series] = start(folder, pixel_size="1 um")[1].values()
    assert [s.origin.endswith("front.png") for s in series.sections.values()] == [True, False]
    assert series.spacing_nm == 50_000


def test_only_what_the_files_do_not_state_is_asked_for(tmp_path, start):
    for n in (1, 2):
        tifffile.imwrite(tmp_path / f"s{n}.ome.tif", SCAN, metadata={"PhysicalSizeX": 0.5})
    questions, replies = [], iter(["20", "20 µm"])
    recipe, series = start(tmp_path / "*.tif", ask=lambda q: questions.append(q) or next(replies))
    assert recipe["sections"] == {"spacing": "20 um", "register": "none"}
    assert ["How far is it" in q for q in questions] == [True, True]
    assert "'20' must be a positive number and a unit" in questions[1]
    assert [each.pixel_size_nm for each in series.values()] == [(500, 500)]


def test_volumes_that_state_their_geometry_need_no_sections_table(tmp_path, start):
    nibabel.save(nibabel.Nifti1Image(noise(50, 40, 6), np.eye(4)), tmp_path / "t1.nii.gz")
    nrrd.write(str(tmp_path / "parts.nrrd"), np.stack([IDS] * 6).T, {"spacings": [1, 1, 1]})
    recipe, series = start(tmp_path / "t1.nii.gz", tmp_path / "parts.nrrd")
    assert ("sections" in recipe, list(recipe["labels"])) == (False, ["parts"])
    assert series["parts"].spacing_nm == 1e6


@pytest.mark.parametrize(("jolt", "method"), [(0, "none"), (7, "elastic")])
def test_registration_is_proposed_by_measurement(tmp_path, start, jolt, method):
    tissue = ndimage.gaussian_filter(noise(96, 96, dtype="float32"), 2) - 0.4
    section = np.pad(np.clip(tissue * 1200, 30, 255).astype(np.uint8), 16)
    folder = write(
        tmp_path / "scans", {f"{n}.png": np.roll(section, jolt * (n % 2), 1) for n in range(3)}
    )
    assert start(folder, **SIZES)[0]["sections"]["register"] == method


def test_the_command_names_every_missing_option_and_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"scans/1.png": SCAN, "scans/2.png": SCAN}))

    def run(*options):
        return CliRunner().invoke(main, ["init", "scans", *options])

    refused = run()
    assert (refused.exit_code, (tmp_path / "atlas.toml").exists()) == (2, False)
    assert "--pixel-size 2um --spacing 20um" in refused.output
    assert (
        run("--pixel-size", "2x3µm", "--spacing", "0,02 mm", "--title", 'A "b" \\').exit_code == 0
    )
    recipe = read_recipe(tmp_path)
    assert (recipe.title, recipe.id, recipe.sections.pixel_size) == (
        'A "b" \\',
        "a-b",
        (2000, 3000),
    )
    again = ["--pixel-size", "1", "--spacing", "1", "--unit", "micron"]
    assert "--force" in run(*again).output
    assert read_recipe(tmp_path) == recipe
    assert run(*again, "--force").exit_code == 0
    assert read_recipe(tmp_path).sections.spacing == 1000


@pytest.mark.parametrize("mark", ["atlas.json", "CACHEDIR.TAG", "atlaspress-files.json"])
def test_what_atlaspress_made_is_not_taken_for_a_source(tmp_path, start, mark):
    names = ["scans/s1.png", "scans/s2.png", "made/s/1.png", "made/s/2.png"]
    folder = write(tmp_path / "lab", dict.fromkeys(names, SCAN))
    (folder / "made" / mark).touch()
    assert list(start(folder, **SIZES)[1]) == ["scans"]


@pytest.mark.parametrize("name", ["slide{0}_{1}.png", "slide{0}/{1}.png", "slide{0}{2}.png"])
def test_sections_that_are_counted_within_slides_are_not_taken_for_channels(tmp_path, start, name):
    names = [name.format(slide, n, "ab"[n]) for n in (0, 1) for slide in (2, 1)]
    folder = write(tmp_path / "scans", dict.fromkeys(names, SCAN))
    with pytest.raises(InputError, match=r"both section .* list the files in a table"):
        start(folder, **SIZES)
    (tmp_path / "order.csv").write_text("\n".join(["file", *names]))
    [series] = start(folder, tmp_path / "order.csv", **SIZES)[1].values()
    assert [s.origin.partition("scans/")[2] for s in series.sections.values()] == names


def test_each_pattern_is_a_layer_of_its_own(tmp_path, start):
    folder = write(tmp_path / "scans", {f"Tbr{k}_{n}.png": SCAN for k in (1, 2) for n in (4, 5)})
    _, series = start(folder / "Tbr1*", folder / "Tbr2*", **SIZES)
    assert {n: list(s.sections) for n, s in series.items()} == {"tbr1": [4, 5], "tbr2": [4, 5]}


def test_a_single_section_may_have_its_mask_beside_it(tmp_path, start):
    recipe, _ = start(write(tmp_path / "scans", {"s7.png": SCAN, "s7_mask.png": IDS}), **SIZES)
    assert (list(recipe["images"]), list(recipe["labels"])) == (["s7"], ["s7_mask"])


def test_the_summary_says_how_far_apart_every_fourth_section_is(tmp_path):
    folder = write(tmp_path / "scans", {f"s{n}.png": SCAN for n in (1, 5, 9, 17)})
    [line] = init(folder, tmp_path, pixel_size="2 um/px", spacing="10 um").summary
    assert line.endswith("steps of 4, and so 40 um apart; missing: 13")


def test_a_name_that_no_recipe_can_hold_is_refused(tmp_path, start):
    with pytest.raises(InputError, match="not UTF-8"):
        start(write(tmp_path / "caf\udce9", {"1.png": SCAN, "2.png": SCAN}), **SIZES)


def test_a_mask_saved_in_colour_is_labels_whatever_its_name(tmp_path, start):
    layers = {"scans": noise(40, 50, 3), "bone": (IDS == 3)[..., None] * np.uint8([255, 0, 0])}
    data = write(tmp_path / "data", {f"{k}/{n}.png": v for k, v in layers.items() for n in (1, 2)})
    recipe, series = start(data, **SIZES)
    assert (list(recipe["images"]), list(recipe["labels"])) == (["scans"], ["bone"])
    assert [(s.name, s.color) for s in series["bone"].structures] == [("bone", "#ff0000")]


@pytest.mark.parametrize(("side_mm", "sizes_nm"), [(1, (2000, 10_000)), (0.5, (5e5, 5e5))])
def test_given_sizes_go_to_a_volume_that_states_none(tmp_path, start, side_mm, sizes_nm):
    affine = np.diag([side_mm] * 3 + [1])
    nibabel.save(nibabel.Nifti1Image(noise(50, 40, 6), affine), tmp_path / "t1.nii")
    _, series = start(tmp_path / "t1.nii", **SIZES)
    assert (series["t1"].pixel_size_nm[0], series["t1"].spacing_nm) == sizes_nm
