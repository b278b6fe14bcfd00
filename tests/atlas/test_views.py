from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from atlaspress.atlas.first_view import PANEL_AXES, FirstView, shown_whole
from atlaspress.atlas.geometry import apply_affine, index_to_nm
from atlaspress.atlas.manifest import Channel, Layer, Manifest, Sections, Structure
from atlaspress.atlas.views import extra_points, frame_to_world, layer_to_frame, view_to_world_nm

VOXEL_NM = 100.0, 200.0, 700.0
SIZE = 30, 20, 10
SWAPS_AND_FLIPS = [
    np.eye(3)[:, order] * signs
    for order in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
OBLIQUE = Rotation.from_euler("xyz", (12, -20, 31), degrees=True).as_matrix()


def layer(name="scan", axes=None, kind="image", **more):
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) if axes is None else axes) * VOXEL_NM
    matrix[:3, 3] = -5000, 300, 42
    channel = Channel(name=name, color="#ffffff", window=(0, 1), limits=(0, 1))
    return Layer(
        name=name,
        kind=kind,
        data="layers/x",
        dtype="uint8",
        size_xyz=SIZE,
        voxel_size_nm=VOXEL_NM,
        voxel_to_world_nm=matrix.tolist(),
        channels=[channel] if kind == "image" else [],
        **more,
    )


def manifest(*layers, **more):
    return Manifest(id="a", title="A", layers=layers, **more)


def structure(id, low=0, high=1000, **more):
    return Structure(id=id, name=str(id), bounds_nm=((low,) * 3, (high,) * 3), **more)


@pytest.mark.parametrize("axes", [*SWAPS_AND_FLIPS[::5], OBLIQUE, OBLIQUE * [1, -1, 1]])
def test_every_layer_keeps_its_place_in_a_right_handed_frame(axes):
    atlas = manifest(layer(axes=axes), layer("other", OBLIQUE.T))
    rotation = frame_to_world(atlas)[:3, :3]
    assert rotation.T @ rotation == pytest.approx(np.eye(3))
    assert np.linalg.det(rotation) == pytest.approx(1)
    for one in atlas.layers:
        in_frame = apply_affine(layer_to_frame(atlas, one), index_to_nm((3, 4, 5), VOXEL_NM))
        world = apply_affine(view_to_world_nm(atlas), in_frame / VOXEL_NM)
        assert world == pytest.approx(apply_affine(one.voxel_to_world_nm, (3, 4, 5)), abs=0.01)
    assert FirstView.of(manifest(atlas.layers[0])).bounds == pytest.approx(
        np.array([(0, 0, 0), np.multiply(SIZE, VOXEL_NM)]), abs=0.01
    )


@pytest.mark.parametrize("on_sections", [False, True])
def test_the_panels_are_coronal_sagittal_and_axial_with_the_head_up(on_sections):
    for axes in SWAPS_AND_FLIPS:
        atlas = manifest(layer(axes=axes, on_sections=on_sections), oriented=True)
        view = FirstView.of(atlas)
        first = frame_to_world(atlas)[:3, :3] @ view.section_axes
        assert np.linalg.det(first) == pytest.approx(1)
        assert [np.abs((first @ a)[:, 2]).argmax() for a in PANEL_AXES.values()] == [1, 2, 0]
        assert first[:, 1] == pytest.approx([0, 0, -1])
        inward = (view.section_axes @ PANEL_AXES[view.native_panel])[2, 2]
        assert inward == 1 if on_sections and view.native_panel != "xz" else abs(inward) == 1


def test_the_first_section_is_one_that_was_scanned():
    sections = Sections(
        first=11,
        last=20,
        missing=(15, 16),
        excluded={17: "torn"},
        pixel_size_nm=(1, 1),
        spacing_nm=1,
    )
    view = FirstView.of(manifest(layer(on_sections=True), sections=sections))
    assert 11 + view.position[2] // VOXEL_NM[2] in (14, 18)


def test_a_large_hierarchy_opens_on_at_most_fifty_structures():
    tree = [
        structure(i, parent=(i - 2) // 4 + 1 if i > 1 else None, voxels=i > 341)
        for i in range(1, 1366)
    ]
    view = FirstView.of(manifest(layer(kind="labels", structures=tree)))
    shown = shown_whole(tree, view.opened["scan"])
    assert 40 < len(shown) <= 50

    def leaves(id):
        return 1 if id > 341 else sum(leaves(4 * id - 2 + k) for k in range(4))

    assert sum(leaves(one.id) for one in shown) == 1024


def test_a_skin_starts_faded_and_stray_ids_hidden():
    parts = [
        structure(1),
        structure(2, 100, 300),
        structure(3, 400, 900),
        structure(4, unnamed=True),
    ]
    view = FirstView.of(manifest(layer(kind="labels", structures=parts)))
    assert view.looks == {"scan": {1: "faded", 4: "hidden"}}


def test_a_models_version_of_a_drawn_structure_starts_hidden():
    drawn = layer("drawn", kind="labels", structures=[structure(1)])
    found = layer("found", kind="labels", computed=True, structures=[structure(1), structure(2)])
    assert FirstView.of(manifest(drawn, found)).looks == {"drawn": {}, "found": {1: "hidden"}}


def test_observed_images_come_first_and_only_fluorescence_blends():
    computed = layer("stain", computed=True)
    assert FirstView.of(manifest(computed, layer("a"), layer("b"))).images == ("a", "b")
    assert FirstView.of(manifest(layer("a", brightfield=True), layer("b"))).images == ("a",)
    assert FirstView.of(manifest(computed)).images == ("stain",)


def test_the_points_of_pins_rulers_and_cuts_are_found():
    extras = {"pins": [{"point": 1}, None], "rulers": [{"start": 2, "end": 3}], "cut": {"point": 4}}
    assert [holder[key] for holder, key in extra_points({"atlaspress": extras})] == [1, 2, 3, 4]
    assert list(extra_points({"atlaspress": {"cut": None, "pins": "x"}})) == []
