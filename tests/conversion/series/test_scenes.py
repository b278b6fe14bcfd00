import numpy as np
import pytest
import tifffile
from pylibCZIrw import czi

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.starter.init import init
from tests.conversion.series.opening import SIZES, image, opened, write


def scan(value):
    """Sections differ in size, as the scenes of a slide do."""
    return np.full((20 + value % 2, 30), value, np.uint8)


def write_ome(path, values):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for value in values:
            tiff.write(scan(value))
        tiff.write(np.zeros((8, 8), np.uint8), metadata={"Name": "label"})


def write_pages(path, values):
    with tifffile.TiffWriter(path) as tiff:
        for value in values:
            tiff.write(scan(value), metadata=None)


def write_czi(path, values):
    with czi.create_czi(str(path)) as document:
        for scene, value in enumerate(values):
            document.write(scan(value)[..., None], location=(100 * scene, 0), scene=scene)


def slides(folder, suffix=".ome.tif", writer=write_ome):
    """Slide 3 is lost, and the last holds one section."""
    folder.mkdir()
    for slide, values in {1: (1, 2, 3), 2: (4, 5, 6), 4: (10,)}.items():
        writer(folder / f"slide{slide}{suffix}", values)
    return folder


def values(series):
    return {number: int(section.read()[0, 0, 0]) for number, section in series.sections.items()}


@pytest.mark.parametrize(
    ("suffix", "writer"), [(".ome.tif", write_ome), (".tif", write_pages), (".czi", write_czi)]
)
def test_every_scene_becomes_a_section_and_a_lost_slide_a_gap(tmp_path, workshop, suffix, writer):
    folder = slides(tmp_path / "slides", suffix, writer)
    with pytest.raises(InputError, match=r'slide1.* holds .*"all" if each is a section'):
        image(workshop, folder)
    series = image(workshop, folder, dataset="All")
    assert values(series) == {n: n for n in (1, 2, 3, 4, 5, 6, 10)}
    assert series.sections[5].origin == f"scene 2 of {folder / f'slide2{suffix}'}"


def test_pages_of_one_size_are_scenes_too(tmp_path, workshop):
    folder = slides(tmp_path / "slides", ".tif", lambda path, v: write_pages(path, 2 * np.array(v)))
    assert list(values(image(workshop, folder, dataset="all")).values()) == [2, 4, 6, 8, 10, 12, 20]


def test_a_table_orders_scenes_and_masks_bear_the_sections_numbers(tmp_path, workshop):
    folder, table = slides(tmp_path / "slides"), tmp_path / "order.csv"
    rows = ["slide1,3", "slide1,2", "slide1,1", "slide2,1", "slide2,2", "slide2,3", "slide4,1"]
    table.write_text("\n".join(["File,Scene", *rows]))
    masks = write(tmp_path / "masks", {"s1.png": scan(3), "s4.png": scan(4)})
    images = {"scans": {"source": folder, "dataset": "all"}}
    layers = opened(workshop, images, {"masks": masks}, **SIZES, order=table)
    assert values(layers["scans"]) == {1: 3, 2: 2, 3: 1, 4: 4, 5: 5, 6: 6, 7: 10}
    assert values(layers["masks"]) == {1: 3, 4: 4}
    table.write_text("\n".join(["File,Scene", *rows[1:]]))
    with pytest.raises(InputError, match=r"no row for scene 3 of .*slide1"):
        opened(workshop, images, **SIZES, order=table)


def test_init_asks_whether_each_scene_is_a_section(tmp_path):
    questions = []

    def ask(question):
        questions.append(question)
        return "all"

    started = init(slides(tmp_path / "slides"), tmp_path, ask=ask, **SIZES)
    assert len(questions) == 1
    assert read_recipe(started.recipe).images["slides"].dataset == "all"
    assert "7 sections, 1 to 10" in started.summary[0]
