import cv2
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.recipe import read_recipe
from atlaspress.conversion.specimens.olfactory import OlfactorySpecimen, write_olfactory
from atlaspress.conversion.specimens.olfactory_recipe import CHANNELS, STRUCTURES


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def pieces(mask):
    return ndimage.label(mask, np.ones((3,) * mask.ndim))[0]


@pytest.fixture(scope="module")
def slab():
    return OlfactorySpecimen(3, sections=16)


@pytest.fixture(scope="module")
def truth(slab):
    return slab.aligned_masks()


def test_a_seed_gives_one_individual_and_another_seed_another():
    first, again, other = (OlfactorySpecimen(seed, sections=1) for seed in (1, 1, 2))
    assert np.array_equal(first.slide(1).pixels, again.slide(1).pixels)
    assert dice(first.aligned_masks()["epithelium"], other.aligned_masks()["epithelium"]) < 0.7


def test_some_sections_are_missing_or_half_turned_but_never_the_ends():
    specimen = OlfactorySpecimen()
    turned = [number for number, mounting in specimen.mountings.items() if mounting.half_turned]
    assert (len(specimen.missing), len(turned)) == (6, 4)
    assert sorted([*specimen.missing, *specimen.mountings]) == list(range(1, 101))
    assert not {1, 100} & {*specimen.missing, *turned}


def test_mountings_lead_from_the_scanned_masks_back_to_the_truth(slab, truth):
    assert any(mounting.half_turned for mounting in slab.mountings.values())
    for number, mounting in slab.mountings.items():
        for name, mask in slab.slide(number).masks.items():
            x, y = np.rint(mounting.to_specimen(*np.nonzero(mask)[::-1])).astype(int)
            assert truth[name][number - 1, y, x].mean() > 0.85, (number, name)
            assert mask.sum() == pytest.approx(truth[name][number - 1].sum(), rel=0.2)


def test_nerves_run_from_the_epithelium_to_glomeruli_on_two_bulbs(truth):
    bulbs, nerves = pieces(truth["bulbs"]), pieces(truth["nerves"])
    assert bulbs.max() == 2
    assert truth["bulbs"][truth["glomeruli"]].mean() > 0.7
    through = np.intersect1d(nerves[truth["epithelium"]], nerves[truth["glomeruli"]])
    assert set(bulbs[np.isin(nerves, through[through > 0])]) == {0, 1, 2}
    assert not (truth["nerves"] & truth["bone"]).any()


def test_no_threshold_of_one_channel_gives_a_structure(slab):
    slide = slab.slide(1)
    for name, mask in slide.masks.items():
        cuts = (channel > level for channel in slide.pixels for level in range(4, 255, 6))
        assert max(max(dice(cut, mask), dice(~cut, mask)) for cut in cuts) < 0.9, name


def test_cell_texture_persists_into_the_next_section_and_fades(slab, truth):
    core = ndimage.binary_erosion(truth["bulbs"].all(axis=0), iterations=10)

    def texture(number):
        y, x = np.indices(slab.shape_yx)
        to_x, to_y = slab.mountings[number].to_specimen(x, y)
        nuclei = slab.slide(number).pixels[0].astype(np.float32)
        aligned = np.zeros(slab.shape_yx)
        inside = (to_x >= 0) & (to_x < x.max()) & (to_y >= 0) & (to_y < y.max())
        fine = nuclei - cv2.GaussianBlur(nuclei, (0, 0), 1.5)
        aligned[np.rint(to_y[inside]).astype(int), np.rint(to_x[inside]).astype(int)] = fine[inside]
        return aligned[core]

    first = next(number for number in slab.mountings if number + 1 in slab.mountings)
    near, far = np.corrcoef([texture(first), texture(first + 1), texture(16)])[0, 1:]
    assert near > far + 0.2


def test_the_files_and_the_recipe_match_the_specimen(tmp_path):
    recipe = read_recipe(write_olfactory(tmp_path, 4, sections=10, shrink=4))
    specimen = OlfactorySpecimen(4, sections=10, shrink=4)
    assert "generated" in recipe.title
    assert recipe.sections.spacing == 120_000
    assert list(recipe.layers) == [*CHANNELS, *STRUCTURES]
    slide = specimen.slide(10)
    expected = [*slide.pixels, *(255 * mask for mask in slide.masks.values())]
    for layer, pixels in zip(recipe.layers.values(), expected, strict=True):
        files = sorted(layer.source.iterdir())
        assert [int(file.stem[-4:]) for file in files] == list(specimen.mountings)
        with tifffile.TiffFile(files[-1]) as tiff:
            assert np.array_equal(tiff.asarray(), pixels)
            assert tiff.pages[0].get_resolution("micrometer") == pytest.approx((1 / 160, 1 / 160))


def test_with_a_model_the_recipe_segments_with_its_own_copy(tmp_path):
    (tmp_path / "given.onnx").write_bytes(b"weights")
    path = write_olfactory(tmp_path / "demo", sections=1, shrink=8, model=tmp_path / "given.onnx")
    (layer,) = read_recipe(path).labels.values()
    assert layer.inputs == ("hoechst", "uea1", "omp", "vglut2")
    assert layer.model.is_relative_to(tmp_path / "demo")
    assert layer.model.read_bytes() == b"weights"


def test_a_recipe_in_the_way_is_left_alone(tmp_path):
    (tmp_path / "atlas.toml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        write_olfactory(tmp_path, sections=1)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("wrong", [{"seed": -1}, {"sections": 0}, {"sections": 101}, {"shrink": 3}])
def test_impossible_sizes_are_refused_by_value(wrong):
    with pytest.raises(InputError, match=str(*wrong.values())):
        OlfactorySpecimen(**wrong)
