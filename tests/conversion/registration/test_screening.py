import numpy as np
import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.registration import matching
from benchmarks.mismounting import mismount, specimen
from tests.registering import errors_of, in_atlas, mirror, registered
from tests.series import series_of

BLOCK = specimen(14, 128)
NOISE = np.random.default_rng(0).integers(0, 6, (160, 160), np.uint8)
STRANGER = mismount(specimen(2, 128, seed=5)).scans


def folded(scan):
    return np.where((abs(np.arange(160) - 70) < 5) & (scan > 0), 255, scan).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "word", "left_out"),
    [
        (np.zeros_like, "blank", True),
        (lambda scan: NOISE, "blank", True),
        (lambda scan: STRANGER[0], "foreign", True),
        (lambda scan: scan * (np.arange(160) < 80), "torn", True),
        (folded, "folded", False),
    ],
)
def test_a_spoilt_section_is_flagged_and_leaves_its_neighbours_in_place(
    workshop, spoil, word, left_out
):
    slides = mismount(BLOCK // 2 if word == "folded" else BLOCK)
    slides.scans[6] = spoil(slides.scans[6]).astype(np.uint8)
    registration = registered(slides.scans, workshop)
    found = registration.excluded if left_out else registration.flagged
    assert list(registration.excluded | registration.flagged) == [6]
    assert found[6].startswith(word)
    assert (6 in registration.align(series_of(slides.scans)).sections) != left_out
    assert errors_of(registration, slides, without=[6]).worst_pair < 0.8


def test_a_run_of_foreign_sections_is_left_out(workshop):
    slides = mismount(BLOCK)
    slides.scans[6], slides.scans[7] = STRANGER.values()
    assert list(registered(slides.scans, workshop, register="rigid").excluded) == [6, 7]


def test_of_two_torn_neighbours_each_is_found(workshop):
    slides = mismount(BLOCK, degrees=0, shift=0, stretch=0.002)
    slides.scans[6][:, 70:78] = slides.scans[7][:, 71:79] = slides.scans[7][60:66] = 0
    assert list(registered(slides.scans, workshop, register="rigid").flagged) == [6, 7]


def test_a_tear_is_closed(workshop):
    slides = mismount(BLOCK, stretch=0.004)
    scan, points = slides.scans[6], slides.tracked[6]
    scan[:, 97:], scan[:, 90:97] = scan[:, 90:-7].copy(), 0
    points[points[:, 0] > 89.5, 0] += 7
    registration = registered(slides.scans, workshop)
    assert registration.flagged[6].startswith("torn")
    own, neighbours = (
        dict(
            zip(
                map(tuple, slides.truth[n]),
                in_atlas(registration, n, slides.tracked[n]),
                strict=True,
            )
        )
        for n in (6, 5)
    )
    misses = [np.linalg.norm(own[point] - neighbours[point]) for point in own.keys() & neighbours]
    assert np.quantile(misses, 0.85) < 1


def test_the_recipe_overrules_what_was_found(workshop):
    slides = mismount(BLOCK)
    slides.scans[6] = STRANGER[0]
    mirror(slides, 9)
    registration = registered(slides.scans, workshop, register="rigid", keep=[6, 9], exclude="1-2")
    assert list(registration.excluded) == [1, 2]
    assert "face down" not in registration.flagged.get(9, "")
    flipped = registered(slides.scans, workshop, register="rigid", flip=9)
    assert 9 not in flipped.flagged
    assert errors_of(flipped, slides, without=[6]).worst_pair < 3


def test_excluding_a_section_redoes_only_the_pairs_across_it(workshop, monkeypatch):
    scans = mismount(BLOCK).scans
    registered(scans, workshop)
    calls = []
    for name in ("take_portrait", "link_pair", "refine"):
        real = getattr(matching, name)
        monkeypatch.setattr(
            matching, name, lambda *a, _r=real, _n=name, **k: calls.append(_n) or _r(*a, **k)
        )
    registered(scans, workshop)
    assert calls == []
    registered(scans, workshop, exclude=[6])
    assert sorted(calls) == ["link_pair", "link_pair", "refine"]


def test_a_series_with_no_tissue_is_refused(workshop):
    with pytest.raises(InputError, match="No tissue"):
        registered(np.zeros((4, 50, 50), np.uint8), workshop)


def write_landmarks(path, rows):
    path.write_text(
        "Section;Name;X;Y\n" + "".join(f"{n};{k};{x:.2f};{y:.2f}\n" for n, k, x, y in rows)
    )
    return path


@pytest.mark.parametrize("method", ["rigid", "elastic"])
def test_landmarks_pin_a_section_that_cannot_be_matched(workshop, tmp_path, method):
    slides = mismount(BLOCK, stretch=0.002)
    slides.scans[6] = STRANGER[0]
    mirror(slides, 6)
    picked = {n: slides.tracked[n][[5, 60, 110, 155]] for n in (5, 6)}
    rows = [(n, f"p{i}", *xy) for n, points in picked.items() for i, xy in enumerate(points)]
    table = write_landmarks(tmp_path / "pins.csv", rows)
    registration = registered(slides.scans, workshop, register=method, landmarks=table)
    assert registration.excluded == {}
    first, second = (in_atlas(registration, n, points) for n, points in picked.items())
    assert np.abs(first - second).max() < (0.3 if method == "elastic" else 1.5)
    assert errors_of(registration, slides, without=[6]).worst_pair < 1.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, "a", 5, 5), (1, "b", 9e7, 5)], "line 3.*lies off section 1"),
        ([(1, "a", 5, 5), (1, "A", 9, 5)], "once each"),
        ([(1, "a", 5, 5), (2, "a", 9, 5)], "fewer than two"),
        ([(1, "", 5, 5)], "empty cell in column 'Name'"),
        ([(n, name, x, 5) for n in (7, 8) for name, x in (("a", 5), ("b", 9))], "on any section"),
        (
            [(1, "a", 5, 5), (1, "b", 6, 5), (2, "a", 5, 5), (2, "b", 150, 5)],
            "change a section's size",
        ),
    ],
)
def test_implausible_landmarks_are_refused(workshop, tmp_path, rows, message):
    table = write_landmarks(tmp_path / "pins.csv", rows)
    with pytest.raises(InputError, match=message):
        registered(mismount(BLOCK[:3]).scans, workshop, landmarks=table)


def test_landmarks_in_another_unit_are_refused(workshop, tmp_path):
    (tmp_path / "pins.csv").write_text("section,name,x (mm),y (mm)\n1,a,5,5\n")
    with pytest.raises(InputError, match="Give it in pixels"):
        registered(mismount(BLOCK[:3]).scans, workshop, landmarks=tmp_path / "pins.csv")


def test_the_report_stands_alone_and_says_how_to_change_each_finding(workshop, tmp_path):
    slides = mismount(BLOCK)
    slides.scans[6] = NOISE
    assert registered(slides.scans, workshop, register="rigid").write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "keep = [6]" in page
    assert page.count("<img") == page.count('src="data:image') == 4 + 6 + 1
    assert "<svg" in page
