"""Kinds of layer that the plain phantom lacks."""

import importlib.util
import json
import shutil
from itertools import product

import numpy as np
import pytest
import tifffile
from scipy.spatial.transform import Rotation

import atlaspress
from tests.browser import PHONE, centre_of, hued
from tests.phantom import BALL, CENTRE, build_phantom
from tests.serving import serving

pytestmark = pytest.mark.browser

GEOMETRY = '[sections]\npixel_size = "10 um"\nspacing = "20 um"\nregister = "none"\n'


@pytest.fixture(scope="module")
def altered(phantom, tmp_path_factory):
    """The phantom with "vessels" called computed, and "organs" mirrored and turned by 30°."""
    folder = tmp_path_factory.mktemp("altered")
    atlas = shutil.copytree(phantom, folder / "atlas")
    manifest = json.loads((atlas / "atlas.json").read_text())
    layers = {layer["name"]: layer for layer in manifest["layers"]}
    layers["vessels"] |= {"computed": True, "made_from": ["nuclei"]}
    move = np.eye(4)
    move[:3, :3] = Rotation.from_euler("z", 30, degrees=True).as_matrix() * [-1, 1, 1]
    move[:3, 3] = CENTRE - 0.5 - move[:3, :3] @ (CENTRE - 0.5)
    layers["organs"]["voxel_to_world_nm"] = (layers["organs"]["voxel_to_world_nm"] @ move).tolist()
    (atlas / "atlas.json").write_text(json.dumps(manifest))
    with serving(atlas, state=folder / "state") as server:
        yield f"{server.url}/v/phantom/"


def test_a_layer_is_drawn_where_its_own_affine_puts_it(visitor, altered):
    dark = {"fibres": {"visible": False}, "nuclei": {"visible": False}}
    visit = visitor().open(altered).show({"atlaspress": {"images": dark, "tint": 1}})
    ball = CENTRE - (BALL - CENTRE)[0] * np.array([np.cos(np.pi / 6), np.sin(np.pi / 6), 0])
    for panel in ("xy", "3d"):
        corner = visit.pane(panel).bounding_box()
        expected = np.subtract(visit.where(ball, panel), (corner["x"], corner["y"]))
        assert centre_of(hued(visit.pixels(panel), "magenta")) == pytest.approx(expected, abs=4)


@pytest.mark.parametrize("device", [{}, {"device": PHONE}], ids=["desktop", "phone"])
def test_a_computed_stain_is_marked_and_compared_with_its_input(visitor, altered, device):
    visit = visitor(**device).open(altered).show({"layout": "xy", "atlaspress": {"tint": 0}})
    assert not any("Computed" in text for text in visit.marks("xy"))
    visit.use("Images").press(visit.page.get_by_label("Compare with nuclei"))
    assert "Computed: vessels" in visit.marks("xy")
    visit.slide("Divider", 0.45)
    pixels = visit.pixels("xy")
    edge = 0.45 * pixels.shape[1]
    assert hued(pixels, "blue").nonzero()[1].max() == pytest.approx(edge, abs=2)
    assert hued(pixels, "green").nonzero()[1].min() == pytest.approx(edge, abs=2)


@pytest.mark.skipif(not importlib.util.find_spec("igneous"), reason="needs the extra 'skeletons'")
def test_centre_lines_run_within_their_faded_structures(visitor, tmp_path):
    organs = '[labels.organs]\nsource = "organs"\ntable = "organs.csv"\nskeletons = true\n'
    atlas = build_phantom(tmp_path, f'title = "Lines"\n{GEOMETRY}{organs}')
    with serving(atlas, state=tmp_path / "state") as server:
        visit = visitor().open(f"{server.url}/v/atlas/")
        visit.show({"layout": "3d", "projectionOrientation": [0.7071068, 0, 0, 0.7071068]})
        rod = np.argwhere(hued(visit.pixels("3d"), "cyan"))
        visit.press(visit.page.get_by_label("Centre lines of organs"))
        line = np.argwhere(hued(visit.pixels("3d"), "cyan", least=180))
    assert np.ptp(line[:, 0]) > 0.5 * np.ptp(rod[:, 0])
    assert len(line) < 0.2 * len(rod)
    assert np.median(line[:, 1]) == pytest.approx(np.median(rod[:, 1]), abs=6)


def test_a_large_hierarchy_opens_merged_and_can_be_searched_and_taken_apart(visitor, tmp_path):
    """256 cubes, in 16 rows, in 4 blocks: cubes are green, and whatever merges them is red."""
    ids = 2**63 + np.arange(256, dtype=np.uint64)  # as doubles, these would all be one id
    cubes = ids.reshape(1, 16, 16).repeat(3, 0).repeat(6, 1)
    tifffile.imwrite(tmp_path / "cubes.tif", cubes.repeat(6, 2), photometric="minisblack")
    rows = [f"{ids[i]},Cube {i + 1},#00ff00,{1000 + i // 16}" for i in range(256)]
    rows += [f"{1000 + i},Row {i},#ff0000,{2000 + i // 4}" for i in range(16)]
    rows += [f"{2000 + i},Block {i},#ff0000," for i in range(4)]
    (tmp_path / "cubes.csv").write_text("\n".join(["id,name,color,parent", *rows]))
    recipe = f'title = "Cubes"\n{GEOMETRY}[labels.cubes]\nsource = "cubes.tif"\ntable = "cubes.csv"'
    (tmp_path / "atlas.toml").write_text(recipe)
    atlas = atlaspress.build(tmp_path, tmp_path / "atlas", workers=1, quiet=True).path
    with serving(atlas, state=tmp_path / "state") as server:
        visit = visitor().open(f"{server.url}/v/atlas/")
        assert hued(visit.pixels("xy"), "green").mean() > 0.3
        assert 4 <= len({url for url in visit.requests if ".index" in url}) <= 50
        assert hued(visit.pixels("3d"), "red").sum() > 2 * hued(visit.pixels("3d"), "green").sum()

        visit.page.mouse.move(*visit.where([51, 45, 1.5], "xy"))
        assert visit.pane("xy").locator(".tip").get_by_text("Cube").inner_text() == "Cube 121"

        visit.page.get_by_role("searchbox").fill("cube 25")
        found = visit.page.locator(".entry:visible .name").all_inner_texts()
        assert (found[0], len(found)) == ("Cube 25\nRow 1", 10)  # 25, 125, 225 and 250 to 256
        visit.page.get_by_role("searchbox").fill("row 15")
        visit.page.keyboard.press("Enter")
        visit.use("Isolate")
        assert not hued(visit.pixels("3d"), "green").any()
        visit.use("Parts")
        assert hued(visit.pixels("3d"), "green").any()
        assert not hued(visit.pixels("3d"), "red").any()


def test_every_kind_of_value_shows_contrast_as_copy_and_as_data(visitor, tmp_path):
    y, x = np.indices((64, 64))
    ramp = np.where(np.hypot(x - 32, y - 32) < 24, x / 64, 0)
    stacks = {
        "faint": (0.008 * ramp).astype(np.float32),
        "ct": (2000 * ramp - 1000).astype(np.int16),
        "slide": (245 - ramp[..., None] * [160, 230, 120]).astype(np.uint8),
    }
    recipe = f'title = "Values"\n{GEOMETRY}'
    for name, plane in stacks.items():
        (tmp_path / name).mkdir()
        for number in range(8):
            tifffile.imwrite(tmp_path / name / f"{number}.tif", plane)
        recipe += f'[images.{name}]\nsource = "{name}"\n'
    (tmp_path / "atlas.toml").write_text(recipe)
    atlas = atlaspress.build(tmp_path, tmp_path / "atlas", workers=1, quiet=True).path
    with serving(atlas, state=tmp_path / "state") as server:
        visit = visitor().open(f"{server.url}/v/atlas/")
        assert visit.pixels("3d").max() > 100  # with no structures, it shows the sections
        for name, exact in product(stacks, (False, True)):
            images = {other: {"visible": other == name} for other in stacks}
            visit.show({"layout": "xy", "atlaspress": {"images": images, "exact": exact}})
            pixels, corner = visit.pixels("xy").astype(int), visit.pane().bounding_box()
            left, right = (
                pixels[len(pixels) // 2, round(visit.where([at, 32, 4.5], "xy")[0] - corner["x"])]
                for at in (16.5, 48.5)
            )
            assert ((left - right) if name == "slide" else (right - left)).max() > 70, (name, exact)
            assert (pixels[2, 2] == (255 if name == "slide" else 0)).all()  # beyond the image
