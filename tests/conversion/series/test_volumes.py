"""Each volume format keeps the values, and the place in the world, of a chiral phantom."""

import json
import zlib

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import scipy.io
import tensorstore
import tifffile
from scipy.spatial.transform import Rotation

from atlaspress.atlas.errors import InputError
from tests.conversion.series.opening import image, label, noise, voxels

ZYX = noise(5, 6, 7, dtype="uint16")
STEPS = np.array([0.2, 0.3, 0.5])
TURNS = {
    "flipped": np.diag([-1.0, 1, 1]),
    "permuted": np.eye(3)[[2, 0, 1]],
    "oblique": Rotation.from_euler("xyz", (20, 30, 40), degrees=True).as_matrix(),
}
ORIGIN = np.array([-4.0, 5, 6])
LPS = np.array([-1, -1, 1])


def write_nifti(path, turn):
    nibabel.save(
        nibabel.Nifti1Image(ZYX.T, nibabel.affines.from_matvec(turn * STEPS, ORIGIN)), path
    )


def write_nrrd(path, turn):
    header = {
        "space": "left-posterior-superior",
        "space directions": (turn * STEPS).T * LPS,
        "space origin": ORIGIN * LPS,
        "space units": ["mm"] * 3,
        "encoding": "raw" if path.suffix == ".nhdr" else "gzip",
    }
    nrrd.write(str(path), ZYX.T, header)


def write_metaimage(path, turn):
    def listed(numbers):
        return " ".join(map(str, np.ravel(numbers)))

    packed = path.suffix == ".mhd"
    header = (
        f"NDims = 3\nDimSize = 7 6 5\nElementSpacing = {listed(STEPS)}\nDistanceUnits = mm\n"
        f"TransformMatrix = {listed(turn.T * LPS)}\nOffset = {listed(ORIGIN * LPS)}\n"
        f"ElementType = MET_USHORT\nBinaryDataByteOrderMSB = True\nCompressedData = {packed}\n"
        f"ElementDataFile = {'a.zraw' if packed else 'LOCAL'}\n"
    )
    data = ZYX.astype(">u2").tobytes()
    path.with_name("a.zraw").write_bytes(zlib.compress(data))
    path.write_bytes(header.encode() + data * (not packed))


WRITERS = {
    **dict.fromkeys(("a.nii", "a.nii.gz"), write_nifti),
    **dict.fromkeys(("a.nrrd", "a.nhdr"), write_nrrd),
    **dict.fromkeys(("a.mha", "a.mhd"), write_metaimage),
}


@pytest.mark.parametrize("turn", TURNS)
@pytest.mark.parametrize("name", WRITERS)
def test_a_voxel_keeps_its_world_position(tmp_path, workshop, name, turn):
    WRITERS[name](tmp_path / name, TURNS[turn])
    series = image(workshop, tmp_path / name, sections={})
    np.testing.assert_array_equal(voxels(series)[..., 0], ZYX)
    expected_nm = 1e6 * (TURNS[turn] @ (STEPS * (6, 1, 3)) + ORIGIN)
    np.testing.assert_allclose((series.voxel_to_world_nm @ (6, 1, 3, 1))[:3], expected_nm, atol=5)
    assert (*series.pixel_size_nm, series.spacing_nm) == pytest.approx(1e6 * STEPS)
    assert series.oriented


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_volume_is_refused_on_opening(tmp_path, workshop, name):
    WRITERS[name](tmp_path / name, np.eye(3))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-50])
    with pytest.raises(InputError, match=f"{name} is damaged or truncated"):
        image(workshop, tmp_path / name)


def test_nifti_colours_scaling_and_units(tmp_path, workshop):
    colours = noise(7, 6, 5, 3)
    packed = colours.view([(name, "u1") for name in "RGB"])[..., 0]
    nibabel.save(nibabel.Nifti1Image(packed, np.eye(4)), tmp_path / "rgb.nii.gz")
    series = image(workshop, tmp_path / "rgb.nii.gz")
    assert series.rgb
    np.testing.assert_array_equal(voxels(series), colours.transpose(2, 1, 0, 3))

    scaled = nibabel.Nifti1Image(ZYX.T / 7 - 1000, np.diag([25.0, 25, 25, 1]), dtype="int16")
    scaled.header.set_xyzt_units("micron")
    nibabel.save(scaled, tmp_path / "ct.nii")
    series = image(workshop, tmp_path / "ct.nii")
    expected = nibabel.load(tmp_path / "ct.nii").get_fdata().T.astype(np.float32)
    np.testing.assert_array_equal(voxels(series)[..., 0], expected)
    assert series.spacing_nm == 25_000


def test_a_nifti_with_no_transform_is_in_millimetres_and_not_oriented(tmp_path, workshop):
    nibabel.save(nibabel.Nifti1Image(ZYX.T, None), tmp_path / "a.nii")
    series = image(workshop, tmp_path / "a.nii", sections={})
    assert not series.oriented
    np.testing.assert_array_equal(series.voxel_to_world_nm, np.diag([1e6, 1e6, 1e6, 1]))


def test_any_other_missing_unit_is_asked_for(tmp_path, workshop):
    nrrd.write(str(tmp_path / "a.nrrd"), ZYX.T, {"spacings": [25, 25, 50]})
    with pytest.raises(InputError, match=r'25 × 25 × 50, but not their unit.* unit = "um"'):
        image(workshop, tmp_path / "a.nrrd", sections={})
    assert image(workshop, tmp_path / "a.nrrd", sections={}, unit="µm").spacing_nm == 50_000


def test_a_time_series_needs_a_time_point(tmp_path, workshop):
    frames = noise(7, 6, 5, 3)
    nibabel.save(nibabel.Nifti1Image(frames, np.eye(4)), tmp_path / "a.nii")
    with pytest.raises(InputError, match="a time series of 3 time points"):
        image(workshop, tmp_path / "a.nii")
    second = image(workshop, tmp_path / "a.nii", timepoint=2)
    np.testing.assert_array_equal(voxels(second)[..., 0], frames[..., 1].T)
    assert image(workshop, tmp_path / "a.nii", axes="xyzc").channels == 3


def write_hyperstack(path, **kind):
    sizes = {"PhysicalSizeX": 0.2, "PhysicalSizeY": 0.3, "PhysicalSizeZ": 0.5}
    names = ["DAPI", "GFP"]
    stated = {"unit": "um", "spacing": 0.5, "Labels": names * 5}
    stated = stated if "imagej" in kind else {**sizes, "Channel": {"Name": names}}
    data = np.stack([ZYX, ZYX // 2], axis=1)
    tifffile.imwrite(
        path, data, resolution=(5, 1 / 0.3), metadata={"axes": "ZCYX", **stated}, **kind
    )


def write_zarr(path, version):
    data, driver = np.stack([ZYX, ZYX // 2]), "zarr3" if version == "0.5" else "zarr"
    store = {"driver": driver, "kvstore": f"file://{path.as_posix()}/0/"}
    layout = tensorstore.ChunkLayout(chunk_shape=(1, 4, 4, 4))
    array = tensorstore.open(
        store, create=True, dtype=data.dtype, shape=data.shape, chunk_layout=layout
    )
    array.result().write(data).result()
    axes = [{"name": "c", "type": "channel"}] + [{"name": a, "unit": "micrometer"} for a in "zyx"]
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "scale", "scale": [1, 0.5, 0.3, 0.2]}],
    }
    stated = {
        "multiscales": [{"axes": axes, "datasets": [level]}],
        "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]},
    }
    if version == "0.5":
        (path / "zarr.json").write_text(json.dumps({"attributes": {"ome": stated}}))
    else:
        (path / ".zattrs").write_text(json.dumps(stated))


@pytest.mark.parametrize(
    ("name", "writer", "options"),
    [
        ("a.tif", write_hyperstack, {"imagej": True}),
        ("a.ome.tif", write_hyperstack, {"ome": True, "compression": "zlib"}),
        ("a.ome.zarr", write_zarr, {"version": "0.4"}),
        ("a.zarr", write_zarr, {"version": "0.5"}),
    ],
)
def test_a_stack_states_its_sizes_and_channels(tmp_path, workshop, name, writer, options):
    writer(tmp_path / name, **options)
    series = image(workshop, tmp_path / name, sections={})
    np.testing.assert_array_equal(voxels(series), np.stack([ZYX, ZYX // 2], axis=-1))
    assert (*series.pixel_size_nm, series.spacing_nm) == pytest.approx((200, 300, 500))
    assert series.channel_names == ("DAPI", "GFP")
    green = image(workshop, tmp_path / name, use_channels="gfp")
    np.testing.assert_array_equal(voxels(green)[..., 0], ZYX // 2)


def test_precomputed_keeps_its_offset(tmp_path, workshop):
    scale = {"size": [7, 6, 5], "resolution": [2, 3, 5], "voxel_offset": [10, 0, -1]}
    spec = {
        "driver": "neuroglancer_precomputed",
        "kvstore": f"file://{tmp_path.as_posix()}/volume/",
        "multiscale_metadata": {"type": "segmentation", "data_type": "uint16", "num_channels": 1},
        "scale_metadata": {**scale, "encoding": "raw", "chunk_size": [4, 4, 4]},
    }
    tensorstore.open(spec, create=True).result().write(ZYX.T[..., None]).result()
    series = label(workshop, tmp_path / "volume")
    np.testing.assert_array_equal(voxels(series)[..., 0], ZYX)
    np.testing.assert_allclose(series.voxel_to_world_nm[:3, 3], (21, 1.5, -2.5))


def test_hdf5_datasets_are_chosen_by_name(tmp_path, workshop):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        raw = file.create_dataset("t0/raw", data=ZYX, chunks=(3, 4, 4), compression="gzip")
        raw.attrs["element_size_um"] = (0.5, 0.3, 0.2)
        file["other"], file["angles"] = ZYX // 2, np.arange(9)
    with pytest.raises(InputError, match=r"2 datasets \(other, t0/raw\)"):
        image(workshop, tmp_path / "a.h5")
    series = image(workshop, tmp_path / "a.h5", sections={}, dataset="/t0/raw")
    np.testing.assert_array_equal(voxels(series)[..., 0], ZYX)
    assert (*series.pixel_size_nm, series.spacing_nm) == (200, 300, 500)


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_a_matlab_array_is_rows_by_columns_by_planes(tmp_path, workshop, version):
    shown = ZYX.transpose(1, 2, 0)
    if version == "7":
        scipy.io.savemat(tmp_path / "a.mat", {"volume": shown, "note": "text"}, do_compression=True)
    else:
        with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
            file["volume"] = shown.T
        with (tmp_path / "a.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(voxels(image(workshop, tmp_path / "a.mat"))[..., 0], ZYX)


@pytest.mark.parametrize(
    ("kind", "packing", "data"),
    [
        ("BINARY-LITTLE-ENDIAN", "", bytes([0, 0, 0, 1, 2, 2])),
        ("BINARY-LITTLE-ENDIAN", "(HxByteRLE,6)", bytes([3, 0, 129, 1, 2, 2])),
        ("3D ASCII", "", b"0\n0\n0\n1\n2\n2\n"),
    ],
)
def test_amira_materials_count_by_place_not_by_id(tmp_path, workshop, kind, packing, data):
    header = (
        f"# AmiraMesh {kind} 2.1\ndefine Lattice 3 1 2\nParameters {{\n Materials {{\n"
        " Exterior { Id 1 }\n Bone {\n Id 7,\n Color 1 0.5 0\n }\n Nerve { Id 2 }\n }\n"
        ' Units { Coordinates "µm" }\n BoundingBox 10 14 0 0 0 5\n}\n'
        f"Lattice {{ byte Labels }} @1{packing}\n# Data section follows\n@1\n"
    )
    (tmp_path / "a.am").write_bytes(header.encode() + data)
    series = label(workshop, tmp_path / "a.am")
    assert voxels(series).ravel().tolist() == [0, 0, 0, 1, 2, 2]
    assert [(s.id, s.name, s.color) for s in series.structures] == [
        (1, "Bone", "#ff8000"),
        (2, "Nerve", None),
    ]
    np.testing.assert_allclose(series.voxel_to_world_nm @ (2, 0, 1, 1), (14_000, 0, 5000, 1))


def test_a_colour_czi_is_read_as_rgb(tmp_path, workshop):
    from pylibCZIrw import czi

    pixels = noise(20, 30, 3)
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        file.write(np.ascontiguousarray(pixels[..., ::-1]), location=(-5, 40))
        file.write_metadata(scale_x=2e-7, scale_y=3e-7)
    series = image(workshop, tmp_path / "a.czi", sections={})
    np.testing.assert_array_equal(series.first.read(), pixels)
    assert (series.rgb, series.pixel_size_nm) == (True, (200, 300))


@pytest.mark.parametrize(
    "header",
    [
        {"spacings": [2, 3, 0.05], "units": ["um", "um", "mm"]},
        {
            "space dimension": 3,
            "space directions": [[0, 2, 0], [0, 0, 3], [0.05, 0, 0]],
            "space units": ["mm", "um", "um"],
        },
    ],
)
def test_each_axis_of_a_nrrd_has_its_own_unit(tmp_path, workshop, header):
    nrrd.write(str(tmp_path / "a.nrrd"), ZYX.T, header)
    series = image(workshop, tmp_path / "a.nrrd", {})
    assert (*series.pixel_size_nm, series.spacing_nm) == pytest.approx((2e3, 3e3, 50e3))
