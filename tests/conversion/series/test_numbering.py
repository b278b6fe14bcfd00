from pathlib import Path

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.series.numbering import number_files
from atlaspress.conversion.series.ordering import order_files


def paths(names):
    return [Path(name) for name in names.split()]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("s2.tif s10.tif s1.TIF", [2, 10, 1]),
        ("frog.1 frog.10 frog.2", [1, 10, 2]),
        ("N1-15.39_3_0001.jpg N1-15.39_2_0002.jpg N2-15.35_3_0004.jpg", [1, 2, 4]),
        ("s01_ch0.tif s03_ch0.tif", [1, 3]),
        ("ch10000.tif ch10003.tif", [0, 3]),
        ("s1.jp2 s4_v2.jp2 s5.jp2", [1, 4, 5]),
        ("a1_153929.png a2_101500.png a3_120000.png", [1, 2, 3]),
        ("sec1_scan9.png sec2_scan7.png", [1, 2]),
        ("slide1.9.tif slide1.10.tif slide2.11.tif", [9, 10, 11]),
        ("s4/image.tif s7/image.tif", [4, 7]),
        ("b_1_2024-03-26.tif b_2_2024-03-21.tif b_4_2024-03-22.tif", [1, 2, 4]),
        ("b_1_20240326.tif b_2_20240321.tif", [1, 2]),
        ("b_1_7.3.2024_14.47.37.tif b_2_7.3.2024_14.20.10.tif", [1, 2]),
        ("04_slide1.png 12_slide2.png", [4, 12]),
        ("2024-03-26_slide1.png 2024-03-21_slide2.png", [1, 2]),
    ],
)
def test_the_section_number_is_found_in_a_name(names, numbers):
    files = paths(names)
    assert list(number_files(files).items()) == sorted(zip(numbers, files, strict=True))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("s1.tif s2.tif s02.png", "s2.tif and s02.png are both section 2"),
        ("s1.tif s2.tif s2(3).tif", r"s2.tif and s2\(3\).tif are both section 2"),
        ("b_0.50.tif b_0.86.tif b_1.10.tif b_1.34.tif", "named by positions"),
        ("b_-200.tif b_-100.tif b_0.tif b_50.tif", "named by positions"),
        ("s1_405.tif s1_488.tif s2_405.tif s2_488.tif", "both section 1"),
        ("s1.tif s2.tif overview.tif", "overview.tif has no section number"),
    ],
)
def test_names_that_give_no_order_are_refused(names, message):
    with pytest.raises(InputError, match=message):
        number_files(paths(names))


def test_the_user_may_say_where_the_number_stands():
    assert list(number_files(paths("a3_b1.tif a5_b2.tif"), after="A")) == [3, 5]


@pytest.mark.parametrize(
    ("text", "numbers", "spacing_nm"),
    [
        ("file\nc.tif\nlost.tif\nA.TIF\nb\n", [3, 4, 1], None),
        ("File name;Section\nscans\\a.tif;7\nb.tif;2\nc.tif;3\n", [7, 2, 3], None),
        ("file;z (mm)\na.tif;-0,1\nb.tif;0\nc.tif;0,15\n", [1, 3, 6], 50_000),
        ("file,Z_µm\na.tif,0\nb.tif,20\nc.tif,80\n", [1, 2, 5], 20_000),
        ("file,section,position [µm]\na.tif,1,0\nb.tif,2,20\nc.tif,5,80\n", [1, 2, 5], 20_000),
    ],
)
def test_a_table_gives_order_and_positions(tmp_path, text, numbers, spacing_nm):
    (tmp_path / "order.csv").write_text(text, "utf-8")
    files = paths("a.tif b.tif c.tif")
    order = order_files(files, tmp_path / "order.csv", None)
    assert order.files == dict(zip(numbers, files, strict=True))
    assert order.spacing_nm == pytest.approx(spacing_nm)


def test_masks_follow_the_table_of_their_images(tmp_path):
    (tmp_path / "order.csv").write_text("file\nscan7.tif\nscan2.tif\nscan4.tif\n")
    order = order_files(paths("mask2.png mask7.png"), tmp_path / "order.csv", None)
    assert order.files == {1: Path("mask7.png"), 2: Path("mask2.png")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file\na.tif\nb.tif\n", "no row for c.tif"),
        ("file,position\na,0\nb,1\nc,2\n", "positions with no unit"),
        ("file,section,z (um)\na,1,0\nb,2,35\nc,3,40\n", "'35' .* does not go with its section"),
    ],
)
def test_a_faulty_order_is_refused(tmp_path, text, message):
    (tmp_path / "order.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        order_files(paths("a.tif b.tif c.tif"), tmp_path / "order.csv", None)


def test_a_table_names_files_whatever_their_spaces_and_accents(tmp_path):
    (tmp_path / "order.csv").write_text("file\nb\xa0e\u0301.tif\nA  1.TIF\n", "utf-8")
    files = [Path("a 1.tif"), Path("b é.tif")]
    assert order_files(files, tmp_path / "order.csv", None).files == {1: files[1], 2: files[0]}


def test_a_table_with_its_files_left_blank_is_refused(tmp_path):
    (tmp_path / "order.csv").write_text("file,section\n,1\n,2\n")
    with pytest.raises(InputError, match="lists no files"):
        order_files(paths("a1.tif a2.tif"), tmp_path / "order.csv", None)


def test_a_table_tells_files_of_one_name_apart_by_their_folders(tmp_path):
    (tmp_path / "order.csv").write_text("file\nslide1/a.tif\nslide2/a.tif\nslide1/b.tif\n")
    files = paths("scans/slide1/a.tif scans/slide2/a.tif scans/slide1/b.tif")
    assert order_files(files, tmp_path / "order.csv", None).files == dict(enumerate(files, 1))
