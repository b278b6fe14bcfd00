import pickle
import tracemalloc
import unicodedata
from dataclasses import replace

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.files import list_images, open_image, stated_pixel_size_nm
from atlaspress.conversion.series.readers import pictures
from tests.conversion.series.opening import image, noise, voxels, write

BOXES = [Box(0, 0, 70, 90), Box(15, 31, 33, 65), Box(69, 89, 70, 90), Box(5, 0, 6, 90)]


def assert_reads(section, pixels):
    section = pickle.loads(pickle.dumps(section))
    assert section.dtype == pixels.dtype
    for box in BOXES:
        np.testing.assert_array_equal(section.read(box), np.atleast_3d(pixels)[box.slices])


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"byteorder": ">", "bigtiff": True},
        {"compression": "zlib", "rowsperstrip": 16, "byteorder": ">"},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 7},
        {"compression": "zstd", "tile": (32, 16)},
        {"tile": (16, 32)},
    ],
)
def test_any_region_of_a_tiff_is_read(tmp_path, layout, planar):
    pixels = noise(70, 90, 3, dtype="uint16")
    stored = np.moveaxis(pixels, 2, 0) if planar else pixels
    planes = "separate" if planar else "contig"
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", planarconfig=planes, **layout)
    assert_reads(open_image(tmp_path / "a.tif"), pixels)


def test_pages_of_unknown_meaning_are_the_channels_of_a_section(tmp_path):
    pixels = noise(5, 70, 90, dtype="float32")
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="zlib")
    assert_reads(open_image(tmp_path / "a.tif"), np.moveaxis(pixels, 0, 2))


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(s, "uint8") for s in ("png", "tif", "bmp", "ppm")] + [(s, "uint16") for s in ("png", "ppm")],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_values_and_channel_order_are_those_that_opencv_wrote(tmp_path, suffix, dtype, channels):
    pixels = noise(70, 90, channels, dtype=dtype)
    path = tmp_path / f"a.{'pgm' if (suffix, channels) == ('ppm', 1) else suffix}"
    cv2.imwrite(str(path), pixels[..., ::-1])
    assert_reads(open_image(path), pixels)


def test_jpeg_and_jpeg_2000_keep_their_channel_order(tmp_path):
    pixels = noise(70, 90, 3, dtype="uint16")
    (tmp_path / "a.jp2").write_bytes(imagecodecs.jpeg2k_encode(pixels, codecformat="jp2"))
    assert_reads(open_image(tmp_path / "a.jp2"), pixels)
    Image.new("RGB", (90, 70), (200, 100, 20)).save(tmp_path / "a.jpg")
    np.testing.assert_allclose(open_image(tmp_path / "a.jpg").read()[9, 9], (200, 100, 20), atol=2)


@pytest.mark.parametrize(
    "data", [b"P5 # 12 bits\n2 1\n4095\n\x0f\xff\x00\x0a", b"P2 2 1 4095\n4095\n10"]
)
def test_pgm_values_are_not_rescaled(tmp_path, data):
    (tmp_path / "a.1").write_bytes(data)
    assert open_image(tmp_path / "a.1").read().ravel().tolist() == [4095, 10]


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_palette_gives_colours_to_images_and_indices_to_labels(tmp_path, suffix):
    indices, palette = noise(70, 90) % 3, np.array([(0, 0, 0), (255, 9, 0), (0, 70, 200)], np.uint8)
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    picture.save(tmp_path / f"a.{suffix}")
    assert_reads(open_image(tmp_path / f"a.{suffix}"), palette[indices])
    assert_reads(open_image(tmp_path / f"a.{suffix}", labels=True), indices)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_one_bit_masks_are_zeros_and_ones(tmp_path, suffix):
    mask = noise(70, 90) > 128
    Image.fromarray(mask).save(tmp_path / f"a.{suffix}")
    assert_reads(open_image(tmp_path / f"a.{suffix}", labels=True), mask.astype(np.uint8))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "strip.tif", "strips.tif", "plain.tif"])
def test_a_large_picture_is_never_held_whole(tmp_path, workshop, name):
    pixels = np.add.outer(np.arange(6000) // 64, np.arange(7000) // 64).astype(np.uint8)
    if name.startswith("strip"):
        rows = 6000 if name == "strip.tif" else 32
        tifffile.imwrite(tmp_path / name, pixels, compression="zlib", rowsperstrip=rows)
    else:
        write(tmp_path, {name: pixels})
    box = Box(5500, 6000, 6000, 7000)
    tracemalloc.start()
    corner = image(workshop, tmp_path / name).first.read(box)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(corner[..., 0], pixels[box.slices], atol=name == "a.jpg")
    assert peak < pixels.nbytes / 2


@pytest.mark.parametrize(("colors", "clear"), [(2, None), (4, 0), (16, None), (200, 0), (None, 3)])
def test_a_large_png_gives_its_stored_values_in_pieces(tmp_path, monkeypatch, colors, clear):
    monkeypatch.setattr(pictures, "WHOLE_BYTES", 1000)
    monkeypatch.delattr(pictures, "_decode")
    ids = noise(70, 90) % (colors or 9)
    picture = Image.fromarray(ids)
    if colors:
        picture.putpalette(noise(colors, 3).tobytes())
    picture.save(tmp_path / "a.png", **{} if clear is None else {"transparency": clear})
    assert_reads(open_image(tmp_path / "a.png", labels=True), ids)


def test_what_must_be_decoded_whole_is_refused_if_it_cannot_fit(tmp_path, workshop, monkeypatch):
    monkeypatch.setattr(pictures, "WHOLE_BYTES", 1000)
    write(tmp_path, {"a.bmp": noise(70, 90)})
    with pytest.raises(InputError, match=r"a\.bmp.* needs more memory"):
        image(replace(workshop, pool_memory=6000), tmp_path / "a.bmp")
    assert_reads(image(workshop, tmp_path / "a.bmp").first, noise(70, 90))


def test_an_animation_is_refused_rather_than_cut_to_its_first_picture(tmp_path):
    first, second = map(Image.fromarray, noise(2, 7, 9))
    first.save(tmp_path / "a.png", save_all=True, append_images=[second])
    with pytest.raises(InputError, match="animation of 2"):
        open_image(tmp_path / "a.png")


def test_an_overview_comes_from_the_files_own_pyramid(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(np.full((130, 258), 10, np.uint8), subifds=1, tile=(32, 32))
        tiff.write(np.full((32, 64), 20, np.uint8), subfiletype=1, tile=(32, 32))
    section = open_image(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(section.overview(8), np.full((17, 33, 1), 20))
    assert section.overview(2).max() == section.overview(8, labels=True).max() == 10


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.jpg", "a.pgm", "a.bmp"])
def test_a_truncated_picture_is_refused_on_opening(tmp_path, name):
    path = write(tmp_path, {name: noise(70, 90)}) / name
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match=f"{name} is damaged or truncated"):
        open_image(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zlib"},
        {"imagej": True},
        {"ome": True},
        {"metadata": None, "compression": "zlib"},
    ],
)
@pytest.mark.parametrize("share", [0.3, 0.5, 0.8])
def test_a_truncated_stack_is_not_taken_for_a_shorter_one(tmp_path, workshop, options, share):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, noise(8, 70, 90), **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"stack.tif (is damaged|lacks some)"):
        image(workshop, path)


def test_a_stack_written_page_by_page_is_one_stack(tmp_path, workshop):
    planes = noise(5, 70, 90)
    for plane in planes:
        tifffile.imwrite(tmp_path / "stack.tif", plane, append=True)
    np.testing.assert_array_equal(voxels(image(workshop, tmp_path / "stack.tif"))[..., 0], planes)


def test_a_file_that_changes_after_opening_is_not_read(tmp_path):
    section = open_image(write(tmp_path, {"a.tif": noise(70, 90)}) / "a.tif")
    write(tmp_path, {"a.tif": noise(71, 90)})
    with pytest.raises(InputError, match=r"a\.tif changed"):
        section.read()


@pytest.mark.parametrize(
    ("options", "size_nm"),
    [
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (37.795, 37.795), "resolutionunit": "centimeter"}, None),
        ({"resolution": (5000, 2500), "resolutionunit": "centimeter"}, (2000, 4000)),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, (250, 250)),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "pixel"}}, None),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.6}}, (500, 600)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 4, "PhysicalSizeXUnit": "nm"}}, (4, 4)),
    ],
)
def test_the_pixel_size_is_what_the_file_states(tmp_path, options, size_nm):
    tifffile.imwrite(tmp_path / "a.tif", noise(8, 8), **options)
    assert stated_pixel_size_nm(tmp_path / "a.tif") == pytest.approx(size_nm)


def test_strays_are_passed_over_and_any_spelling_is_found(tmp_path):
    folder = tmp_path / "Coupes [série 1]"
    names = [unicodedata.normalize("NFD", "é 2.TIF"), "é 10.tif"]
    write(folder, dict.fromkeys(names, noise(4, 4)))
    for stray in ("Thumbs.db", "._é 2.TIF", ".DS_Store", "é 10.tif.xml", "LICENSE", "notes.1"):
        (folder / stray).write_text("stray")
    for source in (folder, folder / "*.tif", folder / "é *"):
        assert {path.name for path in list_images(source)} == set(names)


def test_an_empty_source_points_to_the_likely_one(tmp_path):
    write(tmp_path, {"scans/s1.png": noise(4, 4)})
    with pytest.raises(InputError, match=r"holds no pictures. Did you mean .*scans"):
        list_images(tmp_path)
    with pytest.raises(InputError, match="No picture matches"):
        list_images(tmp_path / "scans" / "*.tif")


def test_a_folder_of_another_scanners_files_is_refused_with_a_way_out(tmp_path):
    (tmp_path / "notes.txt").write_text("a")
    (tmp_path / "slide1.mrxs").write_text("[GENERAL]")
    with pytest.raises(InputError, match=r"slide1\.mrxs is in no format.*OME-TIFF"):
        list_images(tmp_path)


def test_a_pattern_does_not_reach_into_an_atlas_among_the_sources(tmp_path):
    for name in ("a/s1.jpg", "atlas/atlas.json", "atlas/pictures/12/preview.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_images(tmp_path / "**/*.jpg") == [tmp_path / "a/s1.jpg"]
