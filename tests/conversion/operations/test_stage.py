import numpy as np
import pytest
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import Structure
from atlaspress.conversion.operations import masks
from atlaspress.conversion.operations.settings import OperationSettings
from atlaspress.conversion.operations.stage import derive_layer
from atlaspress.conversion.sections import Box
from tests.series import series_of

A, B, C = np.random.default_rng(0).integers(0, 2, (3, 2, 12, 14), np.uint8)


@pytest.fixture
def derive(workshop):
    def derived(operation, *inputs):
        (series,) = derive_layer("made", OperationSettings(operation=operation), inputs, workshop)
        return series

    return derived


def pixels(series):
    return np.array([section.read()[..., 0] for section in series.sections.values()])


def mask(planes, name="mask", **more):
    return series_of(planes, name, labels=True, **more)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("intersection", A & B & C), ("Union", A | B | C), ("difference", A & ~B & ~C & 1)],
)
def test_set_operations_treat_any_id_as_inside(derive, kind, expected):
    assert np.array_equal(pixels(derive(kind, mask(A * 255), mask(B * 2), mask(C))), expected)


def test_structures_are_chosen_by_name_or_id_with_their_children(derive):
    names = [Structure(id=1, name="Left", parent=7), Structure(id=7, name="Lung")]
    organs = mask(A + 2 * B, structures=tuple(names))
    union = derive({"kind": "union", "structures": ["lung", 3]}, organs)
    assert np.array_equal(pixels(union), A)


def test_a_coarser_mask_is_enlarged_and_only_shared_sections_are_kept(derive):
    coarse = mask({1: B[1, :6, :7]}, pixel_size_nm=(2000.0, 2000.0))
    made = derive("intersection", coarse, mask(A))
    assert (list(made.sections), made.pixel_size_nm) == ([1], (1000, 1000))
    assert np.array_equal(pixels(made)[0], A[1] & B[1, :6, :7].repeat(2, 0).repeat(2, 1))


def test_an_operand_is_empty_beyond_its_ends_and_unknown_in_its_gaps(derive):
    long, short = mask(dict.fromkeys(range(6), A[0])), mask({2: B[0], 4: B[0]})
    union, difference = (derive(kind, long, short) for kind in ("union", "difference"))
    assert list(union.sections) == list(difference.sections) == [0, 1, 2, 4, 5]
    assert np.array_equal(pixels(union)[1:3], [A[0], A[0] | B[0]])
    assert np.array_equal(pixels(difference)[3:], [A[0] > B[0], A[0]])


def test_a_union_holds_all_of_masks_that_lie_apart_and_nothing_between(derive):
    small, large = mask({1: A[0, :5], 2: A[1, :5]}), mask({2: B[0], 3: B[1]})
    union = derive("union", small, large, mask({6: C[0]}))
    areas = [section.read().sum() for section in union.sections.values()]
    both = (A[1, :5] | B[0, :5]).sum() + B[0, 5:].sum()
    assert areas == [A[0, :5].sum(), both, B[1].sum(), 0, 0, C[0].sum()]


def test_a_threshold_looks_at_the_named_channel(derive):
    values = np.random.default_rng(1).integers(0, 9, (2, 5, 5, 2), np.uint16)
    image = series_of(values, channel_names=("Hoechst", "OMP"))
    made = derive({"kind": "threshold", "above": 2, "below": 7, "channel": "omp"}, image)
    assert np.array_equal(pixels(made), (values[..., 1] > 2) & (values[..., 1] < 7))


@pytest.mark.parametrize("height", [1000.0, 2000.0])
def test_closing_in_tiles_equals_closing_with_a_disk_of_that_size(derive, monkeypatch, height):
    monkeypatch.setattr(masks, "_TILE", 16)
    specks = (np.random.default_rng(2).random((1, 130, 150)) < 0.03).view(np.uint8)
    specks[:, 70:, 70:] = 0
    made = derive(
        {"kind": "closing", "disk": "10 um"}, mask(specks, pixel_size_nm=(1000.0, height))
    )
    y, x = np.ogrid[-5:6, -5:6]
    disk = np.hypot(x, y * height / 1000) <= 5
    expected = ndimage.binary_closing(np.pad(specks[0], 12), disk)[12:-12, 12:-12]
    assert expected.sum() > 1.5 * specks.sum()
    assert np.array_equal(pixels(made)[0], expected)
    box = Box(31, 47, 90, 101)
    assert np.array_equal(made.first.read(box)[..., 0], expected[box.slices])


@pytest.mark.parametrize(
    ("operation", "inputs", "cause"),
    [
        ("intersection", [mask(A)], "two operands"),
        ("union", [mask(A), series_of(B, "scan")], "'scan' is an image"),
        ("union", [mask(A), mask(B, voxel_to_world_nm=np.eye(4))], "share no sections"),
        ("union", [mask({0: A[0], 2: A[1]}), mask({1: B[0], 3: B[1]})], "too few sections"),
        ({"kind": "union", "structures": "liver"}, [mask(A)], "no structure 'liver'"),
        ({"kind": "closing", "disk": "80 mm"}, [mask(A)], "Check its unit"),
        ({"kind": "threshold", "above": 1}, [series_of(np.stack([A, B], -1))], "Set 'channel'"),
    ],
)
def test_an_operation_that_cannot_be_meant_is_refused(derive, operation, inputs, cause):
    with pytest.raises(InputError, match=rf"\[labels.made\].*{cause}"):
        derive(operation, *inputs)
