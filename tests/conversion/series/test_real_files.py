"""Files as real software writes them, each against a reader other than the one in use."""

import json
import struct
import zipfile
import zlib

import cv2
import imagecodecs
import nrrd
import numpy as np
import pytest
import pyvips
from PIL import Image
from skimage.measure import points_in_poly

from atlaspress.atlas.errors import InputError
from tests.conversion.series.opening import SIZES, image, label, opened, voxels

SPACING = {"spacing": "1 um"}


@pytest.fixture
def formats(real_data):
    return real_data / "formats"


def by_libtiff(path):
    """All pages, as (page, y, x, sample)."""
    count = pyvips.Image.tiffload(str(path)).get("n-pages")
    return np.stack(
        [np.atleast_3d(pyvips.Image.tiffload(str(path), page=n).numpy()) for n in range(count)]
    )


def sizes_um(series):
    return pytest.approx([nm / 1000 for nm in (*series.pixel_size_nm, series.spacing_nm)], 1e-4)


@pytest.mark.parametrize(
    "name", ["hyper", "jpg", "lzw_palette", "lzw_tiled_planar", "multi_size", "zstd"]
)
def test_tiff_variants(formats, workshop, name):
    path = formats / "tiff-variants" / f"shapes_{name}.tif"
    expected = (
        np.asarray(Image.open(path)) if name in ("zstd", "lzw_tiled_planar") else by_page(path)
    )
    np.testing.assert_array_equal(image(workshop, path).first.read(), expected)


def by_page(path):
    return pyvips.Image.tiffload(str(path)).numpy()


def test_twelve_packed_bits(formats, workshop):
    path = formats / "tiff-variants" / "shapes_lzw_12bps.tif"
    widened = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., ::-1]
    np.testing.assert_array_equal(image(workshop, path).first.read(), widened >> 4)


@pytest.mark.parametrize(
    ("name", "channels", "sizes"),
    [
        ("xyc_16bit__cell_dna_mts_actin", 3, [0.13249, 0.13249, 0.5]),
        ("xyc_16bit__hela-cells", 3, [0.051493] * 3),
        ("xyzc_16bit__spots", 2, [0.094134, 0.094134, 0.4]),
    ],
)
def test_imagej_hyperstacks(formats, workshop, name, channels, sizes):
    path = formats / "imagej" / f"{name}.tif"
    series, pages = image(workshop, path, sections={}), by_libtiff(path)
    planes = np.moveaxis(pages, 3, 1).reshape(-1, channels, *pages.shape[1:3])
    np.testing.assert_array_equal(voxels(series), np.moveaxis(planes, 1, 3))
    assert (sizes_um(series), series.rgb) == (sizes, False)


@pytest.mark.parametrize(
    ("name", "channels"), [("multi-channel", 3), ("z-series", 1), ("multi-channel-z-series", 3)]
)
def test_ome_tiffs(formats, workshop, name, channels):
    path = formats / "ome-tiff" / "singles" / f"{name}.ome.tif"
    planes = by_libtiff(path).reshape(channels, -1, 167, 439)  # their order is XYZCT
    np.testing.assert_array_equal(voxels(image(workshop, path)), np.moveaxis(planes, 0, 3))


@pytest.mark.parametrize("source", ["", "multifile-Z1.ome.tiff", "multifile-Z4.ome.tiff"])
def test_an_ome_tiff_in_several_files(formats, workshop, source):
    folder = formats / "ome-tiff" / "multiples" / "master"
    planes = np.concatenate([by_libtiff(path) for path in sorted(folder.iterdir())])
    np.testing.assert_array_equal(voxels(image(workshop, folder / source)), planes)


def test_a_slide_leaves_out_its_label_and_thumbnail(formats, workshop):
    path = formats / "slides" / "cmu-1-small-region.svs"
    series = image(workshop, path, SPACING)
    np.testing.assert_array_equal(series.first.read(), by_page(path))
    assert (sizes_um(series), series.rgb) == ([0.499, 0.499, 1], True)


def test_qupaths_label_image_keeps_its_indices(formats, workshop):
    path = formats / "qupath" / "qupath_s229_thumbnail.ome.tif"
    with Image.open(path) as picture:
        assert np.array_equal(label(workshop, path).first.read()[..., 0], picture)


@pytest.mark.parametrize(
    ("name", "scene", "pixel_um"),
    [
        ("RGB-multichannel", None, 2.95849),
        ("s_1_t_1_c_1_z_1", None, 1.08333),
        ("tiles", None, 0.830266),
        ("xyz__multiple_images", 1, 0.195644),
        ("xyz__multiple_images", 2, 0.195644),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_czi(formats, workshop, name, scene, pixel_um):
    czifile = pytest.importorskip("czifile")
    path = formats / "czi" / f"{name}.czi"
    with czifile.CziFile(path) as file:
        array, axes = file.asarray(max_workers=1), file.axes
    array = array.take([scene - 1], axes.index("S")) if scene else array
    array = array.transpose(sorted(range(array.ndim), key=lambda i: "ZYXC0".find(axes[i])))
    series = image(workshop, path, {}, dataset=scene)
    np.testing.assert_array_equal(voxels(series), array.reshape(voxels(series).shape))
    assert series.pixel_size_nm == pytest.approx([1000 * pixel_um] * 2, 1e-5)


def test_nd2(formats, workshop):
    path = formats / "nd2" / "cluster.nd2"
    data, frames = path.read_bytes(), []
    for number in range(10, 20):  # the second time point
        start = data.index(f"ImageDataSeq|{number}!".encode())
        name_length = struct.unpack_from("<I", data, start - 12)[0]
        frames.append(np.frombuffer(data, "<u2", 31 * 38 * 2, start + name_length + 8))
    series = image(workshop, path, {}, timepoint=2)
    np.testing.assert_array_equal(voxels(series), np.reshape(frames, (10, 31, 38, 2)))
    assert sizes_um(series) == [0.167809, 0.167809, 0.5]
    assert series.channel_names == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")


def test_ome_zarr(formats, workshop):
    folder = formats / "ome-zarr" / "image-02.zarr"

    def chunk(row, column):
        plain = imagecodecs.blosc_decode((folder / "0" / row / column).read_bytes())
        return np.frombuffer(plain, "<f8").reshape(100, 100).astype(np.float32)

    series = image(workshop, folder, {})
    expected = np.block([[chunk(row, column) for column in "01"] for row in "01"])
    np.testing.assert_array_equal(series.first.read()[..., 0], expected)
    chunkless = image(workshop, folder.with_name("image-04.zarr"), {})
    np.testing.assert_array_equal(voxels(chunkless), np.zeros((2, 64, 64, 1)))
    assert sizes_um(series) == sizes_um(chunkless).expected == [1, 1, 1]


def test_matlab(formats, workshop):
    series = image(workshop, formats / "matlab" / "test3dmatrix_7.4_GLNX86.mat")
    shown = np.arange(1, 25).reshape((2, 3, 4), order="F")  # reshape(1:24, [2 3 4])
    np.testing.assert_array_equal(voxels(series)[..., 0], shown.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("nd2/cluster.nd2", "a time series of 3 time points"),
        ("czi/xyz__multiple_images.czi", "holds 2 scenes"),
        ("matlab/ABALabelIDs.mat", r"no picture or volume, only ABALabelIDs \(1305 × 2\)"),
        ("matlab/testhdf5_7.4_GLNX86.mat", "no picture or volume, only testdouble"),
    ],
)
def test_what_is_no_single_volume_is_refused(formats, workshop, name, reason):
    with pytest.raises(InputError, match=reason):
        image(workshop, formats / name)


def test_amira_agrees_with_its_twins(formats, workshop):
    def read(name):
        return label(workshop, formats / "amira" / name, {"unit": "um"})

    for names in (
        ("VerySmallLabelField.am", "VerySmallLabelField.nrrd"),
        ("LHMask.Labels.rle.am", "LHMask.zip.am"),
    ):
        one, other = map(read, names)
        np.testing.assert_array_equal(voxels(one), voxels(other))
        np.testing.assert_allclose(one.voxel_to_world_nm, other.voxel_to_world_nm)
    np.testing.assert_allclose(
        one.voxel_to_world_nm @ (49, 49, 49, 1), (164_300, 129_300, 69_300, 1)
    )
    assert [s.name for s in read("test9.am").structures] == ["Inside", "molecule"]
    packed = (formats / "amira" / "AL-a_M.am").read_bytes().partition(b"\n@1\n")[2]
    assert voxels(read("AL-a_M.am")).tobytes() == zlib.decompressobj().decompress(packed)


def test_slicer(formats, workshop):
    paths = {
        n: formats / "slicer" / f"{n}.seg.nrrd" for n in ("Segmentation", "SegmentationOverlapping")
    }
    found = opened(workshop, {"ct": formats / "slicer" / "CTChest4.nrrd"}, paths, unit="mm")
    for name, path in {
        "ct": formats / "slicer" / "CTChest4.nrrd",
        "Segmentation": paths["Segmentation"],
    }.items():
        np.testing.assert_array_equal(voxels(found[name])[..., 0], nrrd.read(str(path))[0].T)
        np.testing.assert_allclose(
            found[name].voxel_to_world_nm[:3, 3], (-193.096e6, -216.396e6, -340.25e6), 1e-6
        )
    layers, header = nrrd.read(str(paths["SegmentationOverlapping"]))
    for n in range(8):
        name, layer, value = (
            header[f"Segment{n}_{key}"] for key in ("Name", "Layer", "LabelValue")
        )
        mask = voxels(found[f"SegmentationOverlapping/{name}"])[..., 0]
        np.testing.assert_array_equal(mask, int(value) == layers[int(layer)].T)


def assert_encloses(mask, polygons):
    rows, columns = np.mgrid[3 : mask.shape[0] : 17, 5 : mask.shape[1] : 17].reshape(2, -1)
    centres = np.column_stack([columns + 0.500001, rows + 0.5])  # off the edges through centres
    expected = np.any([points_in_poly(centres, polygon) for polygon in polygons], axis=0)
    assert expected.any()
    np.testing.assert_array_equal(mask[rows, columns, 0], expected)


def test_qupath_polygons(formats, workshop):
    path = formats / "qupath" / "polygons.geojson"
    polygons = [feature["geometry"]["coordinates"][0] for feature in json.loads(path.read_text())]
    assert_encloses(label(workshop, path).first.read(), polygons)


def test_imagej_roi_sets(formats, workshop):
    found = opened(workshop, labels={"rois": formats / "imagej-roi"}, **SIZES)
    for number in (1, 2, 30):
        with zipfile.ZipFile(formats / "imagej-roi" / f"ref-{number:02}.zip") as archive:
            data = archive.read("hp.roi")
        top, left, _, _, count = struct.unpack_from(">5h", data, 8)
        polygon = np.frombuffer(data, ">i2", 2 * count, 64).reshape(2, -1).T + np.array([left, top])
        assert_encloses(found["rois/hp"].sections[number].read(), [polygon])


def test_the_mouse_sections_are_in_the_order_of_their_own_list(real_data, workshop):
    folder = real_data / "mouse-nissl" / "sections"
    series = image(workshop, folder)
    assert set(range(1, 669)) - set(series.sections) == {6, 7, 23, 25, 27, 421, 422, 423}
    assert series.stamp == image(workshop, folder, order=folder / "samples.tsv").stamp


def test_the_frogs_organs_lie_on_its_sections(real_data, workshop):
    folder = real_data / "frog"
    found = opened(
        workshop, {"s": folder / "sections"}, {"o": folder / "frogtissue.mhd"}, unit="mm"
    )
    ids = np.frombuffer(zlib.decompress((folder / "frogtissue.zraw").read_bytes()), np.uint8)
    np.testing.assert_array_equal(found["o"].sections[70].read().ravel(), ids.reshape(136, -1)[69])
    np.testing.assert_array_equal(
        found["s"].sections[70].read()[..., 0], Image.open(folder / "sections" / "frog.70")
    )
    assert found["s"].spacing_nm == 1.5e6


def test_left_structures_are_on_the_left_under_permuted_axes(real_data, workshop):
    series = label(workshop, real_data / "spl-brain" / "hncma-atlas.nrrd", {"unit": "mm"})
    ids = voxels(series)[..., 0]
    left, right = (
        series.voxel_to_world_nm @ (*np.argwhere(ids == putamen).mean(0)[::-1], 1)
        for putamen in (12, 51)
    )
    assert right[0] - left[0] > 30e6
