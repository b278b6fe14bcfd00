import cv2
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.settings import SourceSettings
from atlaspress.conversion.series.sources import source_state
from tests.conversion.series.opening import SIZES, image, label, noise, opened, voxels, write


@pytest.fixture
def scans(tmp_path):
    return write(tmp_path / "scans", {f"s{n}.png": noise(8, 12) + n for n in (2, 3, 5)})


def save_nifti(path, zyx, affine=None):
    affine = np.eye(4) if affine is None else affine
    nibabel.save(nibabel.Nifti1Image(zyx.T, affine, dtype=zyx.dtype), path)
    return path


def test_numbers_leave_gaps_and_sizes_may_differ(tmp_path, workshop):
    write(tmp_path / "a", {"s10.png": noise(4, 9), "s2.tif": noise(7, 5)})
    series = image(workshop, tmp_path / "a")
    assert {n: s.shape for n, s in series.sections.items()} == {2: (7, 5, 1), 10: (4, 9, 1)}
    assert list(series.sections) == [2, 10]
    assert (series.shape, series.voxel_to_world_nm) == ((7, 9), None)


def test_rgb_and_rgba_sections_may_be_mixed(tmp_path, workshop):
    pixels = noise(8, 8, 4)
    write(tmp_path / "a", {"1.tif": pixels, "2.png": pixels, "3.png": pixels[..., :3]})
    series = image(workshop, tmp_path / "a")
    assert series.rgb
    np.testing.assert_array_equal(voxels(series), [pixels[..., :3]] * 3)


def test_a_fourth_stain_is_not_lost_as_transparency(tmp_path, workshop):
    stains = noise(8, 8, 4, dtype="uint16")
    opaque = np.dstack([stains[..., :3], np.full((8, 8), 65535, np.uint16)])
    for name, pixels in (("stains", stains), ("opaque", opaque)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, photometric="rgb", extrasamples=[2])
    found = [image(workshop, tmp_path / f"{name}.tif") for name in ("stains", "opaque")]
    assert [(series.channels, series.rgb) for series in found] == [(4, False), (3, True)]


def test_sections_of_different_types_are_refused_by_name(scans, workshop):
    write(scans, {"s4.tif": noise(8, 12, dtype="uint16")})
    with pytest.raises(
        InputError, match=r"s2.png has 1 channel of uint8, but .*s4.tif has .*uint16"
    ):
        image(workshop, scans)


@pytest.mark.parametrize(
    ("sections", "key"), [({}, "pixel_size"), ({"pixel_size": "1um"}, "spacing")]
)
def test_an_unstated_size_is_asked_for(scans, workshop, sections, key):
    with pytest.raises(InputError, match=f"Add a line such as {key} ="):
        image(workshop, scans, sections)


def test_sections_that_state_different_pixel_sizes_are_refused(tmp_path, workshop):
    for n in (1, 2):
        tifffile.imwrite(
            tmp_path / f"{n}.tif", noise(4, 4), resolution=(n * 1e4,) * 2, resolutionunit=3
        )
    with pytest.raises(InputError, match=r"pixels of 1 um, but .*2.tif of 500 nm"):
        image(workshop, tmp_path / "*.tif", {"spacing": "5 um"})


@pytest.mark.parametrize(
    ("stored", "largest", "dtype"),
    [
        ("int16", 300, "uint16"),
        ("float32", 200, "uint8"),
        ("float64", 614454277, "uint32"),
        ("int64", 2**40 + 1, "uint64"),
    ],
)
def test_signed_and_float_labels_convert_exactly(tmp_path, workshop, stored, largest, dtype):
    ids = np.zeros((3, 4, 5), stored)
    ids[2, 1, 1] = largest
    series = label(workshop, save_nifti(tmp_path / "a.nii.gz", ids))
    assert voxels(series).dtype == series.dtype == dtype
    assert voxels(series).ravel().tolist() == ids.ravel().tolist()


@pytest.mark.parametrize(("stored", "value"), [("int8", -1), ("float32", 1.5), ("float64", np.nan)])
def test_a_label_that_is_no_id_is_refused_by_name(tmp_path, workshop, stored, value):
    ids = np.zeros((3, 4, 5), stored)
    ids[2, 1, 1] = value
    with pytest.raises(InputError, match=rf"plane 2 of .*a.nii has the label {value},"):
        label(workshop, save_nifti(tmp_path / "a.nii", ids))


def test_painted_labels_take_their_ids_from_the_tables_colours(tmp_path, workshop):
    painted = np.array([[(255, 255, 255), (255, 0, 0), (0, 0, 255)]], np.uint8)
    write(tmp_path, {"a.png": painted, "grey.png": painted[..., [0, 0, 0]], "a.jpg": painted})
    (tmp_path / "t.csv").write_text("id,name,color\n7,artery,red\n")
    series = label(workshop, tmp_path / "a.png", table=tmp_path / "t.csv")
    assert voxels(series).ravel().tolist() == [0, 7, 8]
    assert voxels(label(workshop, tmp_path / "grey.png")).ravel().tolist() == [255, 255, 0]
    with pytest.raises(InputError, match="compressed as JPEG"):
        label(workshop, tmp_path / "a.jpg")


@pytest.mark.parametrize(("depth", "numbers"), [(4, [2, 3, 4, 5]), (3, [2, 3, 5])])
def test_a_label_volume_lies_on_the_sections_in_voxel_order(scans, workshop, depth, numbers):
    ids = noise(depth, 8, 12)
    volume = save_nifti(scans.parent / "a.nii", ids, np.diag([-1.0, -1, 1, 1]))
    series = opened(workshop, {"scans": scans}, {"ids": volume}, **SIZES)["ids"]
    assert (list(series.sections), series.voxel_to_world_nm) == (numbers, None)
    assert (series.pixel_size_nm, series.spacing_nm) == ((2000, 2000), 10_000)
    np.testing.assert_array_equal(voxels(series)[..., 0], ids)


def test_a_label_volume_lends_the_sections_the_sizes_that_they_lack(scans, workshop):
    volume = save_nifti(scans.parent / "a.nii", noise(4, 8, 12), np.diag([0.5, 0.5, 2, 1]))
    series = opened(workshop, {"scans": scans}, {"ids": volume})["scans"]
    assert (series.pixel_size_nm, series.spacing_nm) == ((5e5, 5e5), 2e6)


def test_masks_may_be_coarser_if_the_recipe_says_so(scans, workshop):
    masks = write(scans.parent / "masks", {"m3.png": noise(4, 6)})
    layer = {"source": masks, "pixel_size": "4 um"}
    assert opened(workshop, {"scans": scans}, {"m": layer}, **SIZES)["m"].pixel_size_nm == (
        4000,
        4000,
    )
    with pytest.raises(
        InputError, match=r"m3.png has 6 × 4 pixels, which do not fit the 12 × 8 of .*s3.png"
    ):
        opened(workshop, {"scans": scans}, {"m": masks}, **SIZES)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("m1.png", (8, 12), "m1.png is section 1, but the sections of 'scans' run from 2 to 5"),
        ("m2.png", (8, 13), "13 × 8 pixels, which do not fit"),
        ("m.tif", (5, 8, 12), "5 planes of 12 × 8 pixels, which do not fit the 3 planes"),
        ("m.png", (8, 12), "1 plane of 12 × 8 pixels, which do not fit"),
    ],
)
def test_masks_that_do_not_fit_are_refused(scans, workshop, name, shape, message):
    mask = write(scans.parent, {name: noise(*shape)}) / name
    with pytest.raises(InputError, match=message):
        opened(workshop, {"scans": scans}, {"m": mask}, **SIZES)


def test_a_stack_of_labels_takes_the_place_of_its_image_volume(tmp_path, workshop):
    affine = np.diag([-2.0, 3, 4, 1])
    volume = save_nifti(tmp_path / "a.nii", noise(5, 6, 7), affine)
    stack = write(tmp_path, {"ids.tif": noise(5, 6, 7)}) / "ids.tif"
    series = opened(workshop, {"mri": volume}, {"ids": stack})["ids"]
    np.testing.assert_array_equal(series.voxel_to_world_nm[:3], 1e6 * affine[:3])


def test_labels_far_from_their_image_volume_are_refused(tmp_path, workshop):
    volume = save_nifti(tmp_path / "a.nii", noise(5, 6, 7))
    far = save_nifti(
        tmp_path / "b.nii", noise(5, 6, 7), nibabel.affines.from_matvec(np.eye(3), (50, 0, 0))
    )
    with pytest.raises(InputError, match="wholly outside the images of 'mri'"):
        opened(workshop, {"mri": volume}, {"ids": far})


def test_overlapping_slicer_segments_each_become_a_mask(tmp_path, workshop):
    layers = noise(3, 4, 5, 2) % 3
    header = {"kinds": ["list", "domain", "domain", "domain"], "spacings": [np.nan, 1, 1, 1]}
    for n, (name, layer, value) in enumerate([("ribs", 0, 2), ("Ribs", 1, 1)]):
        fields = {"ID": n, "Name": name, "Layer": layer, "LabelValue": value, "Color": "1 0 0"}
        header |= {f"Segment{n}_{key}": str(field) for key, field in fields.items()}
    nrrd.write(str(tmp_path / "a.seg.nrrd"), layers.T, header)
    found = opened(workshop, labels={"ct": tmp_path / "a.seg.nrrd"}, unit="mm")
    np.testing.assert_array_equal(voxels(found["ct/ribs"])[..., 0], layers[..., 0] == 2)
    np.testing.assert_array_equal(voxels(found["ct/Ribs-2"])[..., 0], layers[..., 1] == 1)


def test_a_packed_volume_is_unpacked_once_and_again_when_it_changes(tmp_path, workshop):
    def unpacked():
        return [(p.name, p.stat().st_mtime_ns) for p in workshop.cache.glob("stages/unpacked*/*")]

    path = save_nifti(tmp_path / "a.nii.gz", noise(5, 6, 7))
    stamp, before = image(workshop, path).stamp, unpacked()
    assert (image(workshop, path).stamp, unpacked()) == (stamp, before)
    changed = image(workshop, save_nifti(path, noise(6, 6, 7)))
    np.testing.assert_array_equal(voxels(changed)[..., 0], noise(6, 6, 7))
    assert changed.stamp != stamp
    assert len(unpacked()) == len(before) == 1


def test_reopening_notices_an_edited_or_added_section(scans, workshop):
    layers = {"scans": SourceSettings(source=scans)}
    state, before = source_state(layers, {}), image(workshop, scans)
    assert source_state(layers, {}) == state
    write(scans, {"s3.png": noise(9, 12), "s7.png": noise(8, 12)})
    after = image(workshop, scans)
    assert source_state(layers, {}) != state
    assert {n: s.shape[0] for n, s in after.sections.items()} == {2: 8, 3: 9, 5: 8, 7: 8}
    assert [after.sections[n].stamp == before.sections[n].stamp for n in (2, 3)] == [True, False]


def test_a_fourth_channel_that_is_mostly_blank_is_kept(tmp_path, workshop):
    stack = noise(8, 20, 30, 4)
    stack[1:, ..., 3] = 0
    folder = write(tmp_path / "scans", {f"s{n}.tif": plane for n, plane in enumerate(stack)})
    assert np.array_equal(voxels(image(workshop, folder)), stack)


def test_transparency_that_opencv_leaves_untagged_is_dropped(tmp_path, workshop):
    rgb = noise(20, 30, 3)
    folder = write(tmp_path / "scans", {"s1.tif": rgb})
    cv2.imwrite(str(folder / "s2.tif"), cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA))
    series = image(workshop, folder)
    assert series.rgb
    assert np.array_equal(voxels(series), [rgb, rgb])


def test_labels_that_a_nifti_stores_scaled_are_whole_again(tmp_path, workshop):
    ids = np.array([[[0, 10, 17, 116]]], float)
    nibabel.save(nibabel.Nifti1Image(ids.T, np.eye(4), dtype="int16"), tmp_path / "a.nii")
    assert not np.array_equal(nibabel.load(tmp_path / "a.nii").get_fdata().T, ids)
    assert voxels(label(workshop, tmp_path / "a.nii")).ravel().tolist() == [0, 10, 17, 116]


@pytest.mark.parametrize(("shift", "side"), [(6, 1), (50, -1)])
def test_an_identity_affine_is_believed_only_if_it_covers_the_image(
    tmp_path, workshop, shift, side
):
    flipped = nibabel.affines.from_matvec(np.diag([-1, 1, 1]), (shift, 0, 0))
    volume = save_nifti(tmp_path / "a.nii", noise(5, 6, 7), flipped)
    ids = save_nifti(tmp_path / "b.nii", noise(5, 6, 7))
    series = opened(workshop, {"mri": volume}, {"ids": ids})["ids"]
    assert series.voxel_to_world_nm[0, 0] == side * 1e6


SPOT = np.pad(np.ones((2, 3), np.uint8), 2)
BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 0, 255)


def painted(*colors, indices=SPOT):
    return Image.fromarray(np.array(colors, np.uint8)[indices])


def indexed(*colors, indices=SPOT):
    picture = Image.fromarray(indices)
    picture.putpalette(np.array(colors, np.uint8).tobytes())
    return picture


@pytest.mark.parametrize(
    "pictures",
    [
        [painted((*BLACK, 0), (*BLACK, 255))],
        [painted((*WHITE, 0), (*WHITE, 255))],
        [painted((*BLUE, 0), (*RED, 90))],
        [indexed(WHITE, BLACK, indices=1 - SPOT)],
        [indexed(WHITE, RED), indexed(RED, WHITE, indices=1 - SPOT)],
        [indexed(BLACK, RED), painted(BLACK, RED)],
        [Image.fromarray(SPOT > 0), Image.fromarray(SPOT * 255), painted(BLACK, WHITE)],
    ],
)
def test_a_mask_is_what_one_sees_however_it_was_saved(tmp_path, workshop, pictures):
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"{number}.png")
    ids = voxels(label(workshop, tmp_path))[..., 0]
    assert ids.max() > 0
    np.testing.assert_array_equal(ids, [SPOT * ids.max()] * len(pictures))


def test_black_is_a_structure_where_colours_are_painted_on_white(tmp_path, workshop):
    painted(WHITE, BLACK, RED, indices=np.vstack([SPOT, 2 * SPOT])).save(tmp_path / "a.png")
    series = label(workshop, tmp_path / "a.png")
    assert [structure.color for structure in series.structures] == ["#000000", "#ff0000"]
    np.testing.assert_array_equal(voxels(series)[0, ..., 0], np.vstack([SPOT, 2 * SPOT]))


def test_the_greys_round_a_smoothed_mask_do_not_become_structures(tmp_path, workshop):
    disk = cv2.circle(np.zeros((80, 80), np.uint8), (40, 40), 30, 255, -1, cv2.LINE_AA)
    with pytest.raises(InputError, match=r"a\.png is a mask with soft edges"):
        label(workshop, write(tmp_path, {"a.png": disk}) / "a.png")


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("channels", [2, 5])
def test_an_array_saved_with_its_channels_last_keeps_them(
    tmp_path, workshop, channels, compression
):
    sections = noise(2, 70, 90, channels, dtype="uint16")
    (tmp_path / "scans").mkdir()
    for number, section in enumerate(sections):
        tifffile.imwrite(tmp_path / "scans" / f"{number}.tif", section, compression=compression)
    tifffile.imwrite(tmp_path / "stack.tif", sections, compression=compression)
    for source in ("scans", "stack.tif"):
        np.testing.assert_array_equal(voxels(image(workshop, tmp_path / source)), sections)
