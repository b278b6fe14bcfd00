import tracemalloc
from dataclasses import replace

import cv2
import nibabel
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.transforms import read_transform
from atlaspress.conversion.registration import elastic, reslicing, run
from atlaspress.conversion.registration.pairwise import align_pair, match_pair
from atlaspress.conversion.registration.proposal import propose_method
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.stage import register
from benchmarks.mismounting import Slides, mismount, specimen
from tests.registering import errors_of, half_turn, in_atlas, mirror, registered
from tests.series import series_of

BLOCK = specimen(12, 128)


def test_rigid_undoes_any_rotation(workshop):
    slides = mismount(BLOCK, degrees=180, stretch=0)
    registration = registered(slides.scans, workshop, register="rigid")
    found = errors_of(registration, slides)
    assert found.neighbour_p95 < 0.7
    assert found.size < 0.002
    assert not found.mirrored
    assert read_transform(registration.folder, 3).grid_nm is None


def test_elastic_and_blocks_undo_stretching_that_rigid_leaves(workshop):
    slides = mismount(BLOCK, stretch=0.015)
    rigid, bent, blocks = (
        errors_of(registered(slides.scans, workshop, register=method), slides)
        for method in ("rigid", "elastic", "blocks")
    )
    assert rigid.neighbour_median > 1.5
    assert bent.neighbour_median < 0.4
    assert bent.shape_median < 0.7 * rigid.shape_median
    assert blocks.neighbour_median < 0.9
    assert blocks.neighbour_p95 < 0.6 * rigid.neighbour_p95


def test_an_aligned_stack_keeps_its_very_pixels(workshop):
    block = specimen(24, 96, bend=8)
    aligned = registered(block, workshop).align(series_of(block))
    assert np.array_equal([s.read()[..., 0] for s in aligned.sections.values()], block)


def test_memory_grows_by_only_a_few_kilobytes_a_section(workshop, monkeypatch):
    monkeypatch.setattr(elastic, "_HELD_VALUES", 4000)
    monkeypatch.setattr(run, "compose_report", lambda *_: [])  # its pictures would hide the rest
    # Repeated sections share their cached matches, which keeps a long series cheap.
    layer = series_of(mismount(specimen(2, 200)).scans)
    peaks = []
    # The first run fills the cache. A peak varies by up to 800 kB, so the last series is long.
    for count in (6, 8, 168):
        long = replace(layer, sections={n: layer.sections[n % 2] for n in range(count)})
        if count > 6:
            tracemalloc.start()
        register([long], [], RegistrationSettings(register="elastic"), workshop)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 160 < 14_000  # less than a section's grid or match


def test_the_tip_of_a_real_specimen_is_matched_by_its_inside(real_data):
    tip, below = (cv2.imread(str(real_data / "frog" / "sections" / f"frog.{n}"), 0) for n in (2, 3))
    tissue = np.argwhere(tip > 20)[:, ::-1]
    assert np.abs(match_pair(tip, below).to_section(tissue) - tissue).mean() < 5


def test_a_bent_specimen_is_not_straightened(workshop):
    slides = mismount(specimen(40, 96, bend=14), shift=0.03, stretch=0)
    # Straightened, its sections would lie 4 pixels from their places on average.
    assert (
        errors_of(registered(slides.scans, workshop, register="rigid"), slides).shape_median < 1.3
    )


def test_scans_cropped_to_their_tissue_do_not_bend_the_stack(workshop):
    block = specimen(24, 128)
    for z, plane in enumerate(block):
        plane[:, : 20 + z] = 0  # the outline moves, while the tissue within it stays
    slides = mismount(block, degrees=4, stretch=0)
    for number, scan in slides.scans.items():
        (top, left), (bottom, right) = np.quantile(np.argwhere(scan), (0, 1), axis=0).astype(int)
        slides.scans[number] = scan[top - 6 : bottom + 6, left - 6 : right + 6]
        slides.tracked[number] -= (left - 6, top - 6)
    assert errors_of(registered(slides.scans, workshop), slides).shape_median < 1.5


def test_half_turned_and_face_down_sections_are_put_right_and_reported(workshop):
    slides = mismount(BLOCK)
    half_turn(slides, 3)
    for number in (0, 7, 8):
        mirror(slides, number)
    registration = registered(slides.scans, workshop)
    found = errors_of(registration, slides)
    assert found.worst_pair < 0.7
    assert not found.mirrored
    assert list(registration.flagged) == [0, 3, 7, 8]
    assert "half-turned" in registration.flagged[3]
    assert "face down" in registration.flagged[7]


def test_a_symmetric_specimen_is_never_mirrored(workshop):
    block = np.concatenate([BLOCK[..., :64], BLOCK[..., 63::-1]], axis=2)
    assert registered(mismount(block).scans, workshop, register="rigid").flagged == {}


def test_only_the_face_down_section_of_a_real_brain_is_mirrored(real_data, workshop):
    files = sorted((real_data / "mri-coronal" / "sections").iterdir())[5:50:3]
    slides = mismount(np.array([tifffile.imread(path)[:301] for path in files]))
    mirror(slides, 6)
    registration = registered(slides.scans, workshop, register="rigid")
    assert [n for n, reason in registration.flagged.items() if "face down" in reason] == [6]


def test_brightfield_neighbours_of_different_stains_are_aligned(workshop):
    stains = np.array([(0.3, 0.9, 0.4), (0.9, 0.6, 0.1)])
    slides = mismount(BLOCK)
    for number, scan in slides.scans.items():
        inside = ndimage.binary_erosion(scan > 0)
        density = np.where(inside, 270 - scan.astype(int), scan) if number % 2 else scan
        slides.scans[number] = (245 - density[..., None] * stains[number % 2]).astype(np.uint8)
    registration = registered(slides.scans, workshop)
    assert errors_of(registration, slides).neighbour_median < 0.6
    assert registration.excluded == {}
    corner = registration.align(series_of(slides.scans)).sections[4].read()[0, 0]
    assert corner.tolist() == [245, 245, 245]


def test_the_channel_that_neighbours_share_is_the_one_followed(workshop):
    slides = mismount(BLOCK)
    random = np.random.default_rng(0)
    for number, scan in slides.scans.items():
        cells = ndimage.gaussian_filter(random.random((*scan.shape, 2)), (1, 1, 0)) > 0.6
        slides.scans[number] = np.dstack([cells * 9000 * (scan > 0)[..., None], scan]).astype("u2")
    assert errors_of(registered(slides.scans, workshop), slides).neighbour_median < 0.5


def test_guides_align_what_the_channels_do_not_show(workshop):
    flat = np.where(BLOCK > 0, 150, 0).astype(np.uint8)
    vessels = np.broadcast_to(BLOCK[6] > 150, BLOCK.shape).astype(np.uint8) * np.uint8(255)
    slides = mismount(flat, stretch=0.012)
    masks = {n: (s > 127).astype("u1") for n, s in mismount(vessels, stretch=0.012).scans.items()}
    labels = [series_of(masks, "tissue/vessels", labels=True)]
    plain, guided = (
        errors_of(registered(slides.scans, workshop, labels, guides=guides), slides)
        for guides in ([], ["tissue"])
    )
    assert guided.neighbour_median < 0.5 * plain.neighbour_median
    with pytest.raises(InputError, match="Did you mean 'tissue'"):
        registered(slides.scans, workshop, labels, guides="tisue")


def test_labels_alone_can_be_registered(workshop):
    slides = mismount(BLOCK, stretch=0)
    ids = series_of(
        {n: (s // 64).astype("u4") * 600_000_001 for n, s in slides.scans.items()}, labels=True
    )
    registration = register([], [ids], RegistrationSettings(register="rigid"), workshop)
    assert errors_of(registration, slides).neighbour_median < 0.6
    assert set(np.unique(registration.align(ids).sections[2].read())) == set(
        np.unique(ids.sections[2].read())
    )


def test_accuracy_follows_the_scan_and_not_its_overview():
    plane = specimen(1, 1200)[0]
    slides = mismount(np.stack([plane, plane]), stretch=0.004)
    reached = match_pair(*slides.scans.values()).to_section(slides.tracked[0] + 0.5) - 0.5
    assert np.median(np.linalg.norm(reached - slides.tracked[1], axis=1)) < 0.15


def test_a_pair_is_aligned_as_opencv_takes_it():
    index = align_pair(BLOCK[0], np.rot90(BLOCK[0]), elastic=False)
    assert index[40, 70] == pytest.approx((40, 127 - 70), abs=0.2)


@pytest.mark.parametrize("method", ["rigid", "elastic", "blocks"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_the_shortest_series_are_registered(workshop, method, count):
    slides = mismount(BLOCK[:count], stretch=0)
    registration = registered(slides.scans, workshop, register=method)
    ends = [in_atlas(registration, n, slides.tracked[n]).mean(axis=0) for n in (0, count - 1)]
    assert ends[0] == pytest.approx(ends[1], abs=1)


@pytest.mark.parametrize("shape", [(3, 5), (9, 400)])
def test_tiny_and_thin_sections_do_not_stop_a_build(workshop, shape):
    scans = np.broadcast_to(np.random.default_rng(0).integers(0, 255, shape, "u1"), (6, *shape))
    assert len(registered(scans, workshop).align(series_of(scans)).sections) == 6


def test_a_method_is_proposed_only_for_sections_that_need_one():
    assert propose_method(series_of(specimen(12, 128, bend=10))) == "none"
    assert propose_method(series_of(mismount(BLOCK, degrees=2, stretch=0).scans)) == "elastic"
    assert propose_method(series_of(np.zeros((5, 40, 40), np.uint8))) == "none"


def bent_and_cropped(sections=20):
    block = specimen(sections, 112, bend=14)
    slides = mismount(block, stretch=0.005)
    for number, scan in slides.scans.items():
        slides.scans[number] = scan[: len(scan) - number % 3 * 2]  # sizes differ, as in crops
    return block, slides


def test_block_face_photographs_give_back_the_shape(workshop, tmp_path):
    block, slides = bent_and_cropped()
    (tmp_path / "faces").mkdir()
    for number in (0, 3, 6, 9, 12, 15, 19):  # mirrored, on light wax, and at another scale
        photograph = 250 - ndimage.zoom(block[number][:, ::-1], 1.3, order=1)
        tifffile.imwrite(tmp_path / "faces" / f"face{number}.tif", photograph)
    assert errors_of(registered(slides.scans, workshop), slides).shape_median > 2.5
    found = errors_of(registered(slides.scans, workshop, reference=tmp_path / "faces"), slides)
    assert found.shape_median < 1
    assert not found.mirrored


def test_a_volume_along_other_axes_gives_back_the_shape(workshop, tmp_path, monkeypatch):
    monkeypatch.setattr(reslicing, "_SAMPLES", 3)
    monkeypatch.setattr(reslicing, "_DEPTHS", 10)
    whole, slides = bent_and_cropped(28)
    inner = range(5, 25)
    slides = Slides(*({n: part[n] for n in inner} for part in vars(slides).values()))
    volume = nibabel.Nifti1Image(whole[::-1].transpose(1, 0, 2), np.diag([1e-3, 1e-3, 1e-3, 1]))
    volume.to_filename(tmp_path / "mri.nii")
    registration = registered(
        slides.scans, workshop, register="rigid", reference=tmp_path / "mri.nii"
    )
    assert errors_of(registration, slides).shape_median < 1.3


def test_the_photographs_of_another_specimen_are_refused(workshop, tmp_path):
    (tmp_path / "faces").mkdir()
    for number in range(12):
        noise = np.random.default_rng(number).integers(0, 255, (128, 128), np.uint8)
        tifffile.imwrite(tmp_path / "faces" / f"face{number}.tif", noise)
    with pytest.raises(InputError, match="match the reference"):
        registered(mismount(BLOCK).scans, workshop, register="rigid", reference=tmp_path / "faces")
