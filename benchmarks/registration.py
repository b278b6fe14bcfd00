"""Registration beside itk-elastix: errors and CPU time, on one thread each.

    python -m benchmarks.registration                 # ten generated sections
    python -m benchmarks.registration SERIES...       # mis-mounted series of your own
    python -m benchmarks.registration --landmarks DIR # pairs of stains with manual landmarks
    python -m benchmarks.registration --large         # 20,736 × 15,616 pixels, four channels

A SERIES folder holds `sections/`, and the tables `points.csv` and `truth.csv` with the columns
section, point, x, y. A landmarks folder holds pairs of images, each beside a table of its points.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import tifffile

from atlaspress.atlas.geometry import Array, Floats, index_to_nm, nm_to_index
from atlaspress.atlas.transforms import read_transform
from atlaspress.conversion.registration.pairwise import match_pair
from atlaspress.conversion.registration.pictures import padded, shift, turn
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.stage import register
from atlaspress.conversion.sections import Box, Series
from atlaspress.conversion.series.files import list_images, open_image
from atlaspress.conversion.series.numbering import number_files
from atlaspress.conversion.workshop import Workshop
from benchmarks.mismounting import Errors, Slides, errors, mismount, specimen
from benchmarks.timing import print_table

_LARGE = Box(0, 0, 15_616, 20_736)
_LARGE_TILE = 512


def ours(
    files: Mapping[int, Path], points: Mapping[int, Floats], scratch: Path, method: str = "elastic"
) -> tuple[dict[int, Floats], float]:
    """Where points end up, and the CPU seconds for reading, matching, the report and warping."""
    started = time.process_time()
    sections = {number: open_image(path) for number, path in files.items()}
    series = Series(name="scans", sections=sections, pixel_size_nm=(1.0, 1.0), spacing_nm=1.0)
    settings = RegistrationSettings.model_validate({"register": method})
    with ThreadPoolExecutor(1) as executor:
        workshop = Workshop(scratch / method, executor, 1, 800_000_000, quiet=True)
        registration = register([series], [], settings, workshop)
    for section in registration.align(series).sections.values():
        for box in section.box.tiles(2048, 2048):
            section.read(box)
    cpu_s, folder = time.process_time() - started, registration.folder
    assert folder
    return {
        number: nm_to_index(read_transform(folder, number).to_atlas(index_to_nm(own, 1)), 1)
        for number, own in points.items()
    }, cpu_s


def compare(name: str, slides: Slides, peer: bool) -> Iterator[list[str]]:
    """The rows of the table for one series."""
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        files = {number: Path(scratch, f"{number}.tif") for number in slides.scans}
        for number, path in files.items():
            tifffile.imwrite(path, slides.scans[number])
        results["Atlaspress"] = ours(files, slides.tracked, Path(scratch))
    if peer:
        from benchmarks.elastix_peer import register_in_blocks

        results["elastix"] = register_in_blocks(slides)
    for tool, (points, cpu_s) in results.items():
        ratio = f"{cpu_s / results['Atlaspress'][1]:.1f}×"
        yield [
            name,
            tool,
            *_cells(errors(slides.truth, points)),
            f"{cpu_s / len(files):.3f}",
            ratio,
        ]


def _cells(found: Errors) -> list[str]:
    return [
        f"{found.neighbour_median:.2f}/{found.neighbour_p95:.2f}",
        f"{found.shape_median:.2f}/{found.shape_p95:.2f}",
        f"{found.worst_pair:.1f}",
        "mirrored" if found.mirrored else f"{found.size:.1%}",
    ]


def read_slides(folder: Path, run: slice) -> Slides:
    """A run of the sections that have tracked points."""
    tables = [
        np.loadtxt(folder / f"{n}.csv", delimiter=",", skiprows=1) for n in ("points", "truth")
    ]
    files = number_files(list_images(folder / "sections"))
    numbers = [n for n in files if (tables[0][:, 0] == n).sum() > 2][run]
    tracked, truth = ({n: table[table[:, 0] == n, 2:] for n in numbers} for table in tables)
    return Slides({n: open_image(files[n]).read().squeeze() for n in numbers}, tracked, truth)


def compare_stains(folder: Path) -> Iterator[list[str]]:
    """For each pair of images, the median miss of its landmarks as a share of the diagonal."""
    from benchmarks.elastix_peer import Elastix

    paths = sorted(path for path in folder.glob("*.jpg"))
    for pair in zip(paths[::2], paths[1::2], strict=True):
        images = [open_image(path).read() for path in pair]
        marks = [np.loadtxt(p.with_suffix(".csv"), delimiter=",", skiprows=1)[:, 1:] for p in pair]
        start, end = (points[: min(map(len, marks))] for points in marks)
        rows, columns = np.max([image.shape[:2] for image in images], axis=0)
        first, second = (padded(255 - image.mean(axis=2), rows, columns) for image in images)
        reached = (
            nm_to_index(match_pair(images[0], images[1]).to_section(index_to_nm(start, 1)), 1),
            Elastix(columns / 6.5).pair(first, second, masks=False).to_section(start),
        )
        misses = [np.median(np.linalg.norm(points - end, axis=1)) for points in reached]
        yield [pair[0].stem, *(f"{miss / np.hypot(*images[0].shape[:2]):.3%}" for miss in misses)]


def time_large(count: int = 3) -> list[str]:
    """CPU seconds a section, and the miss between neighbours, for tiled, compressed TIFF files."""
    tissue = specimen(1, 2048)[0].astype(np.uint16) * 12
    grain = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 2, (1024, 1024)), (0, 0), 4)
    truth = np.argwhere(tissue[::64, ::64])[:, ::-1] * 64.0
    middle = np.array(_LARGE.shape[::-1]) / 2
    poses = [
        shift(np.full(2, 1024))
        @ np.diag([0.1, 0.1, 1])
        @ turn(0.2 * n - 0.15)
        @ shift(99 * n - middle)
        for n in range(count)
    ]
    backs = np.linalg.inv(poses)
    points = {n: truth @ back[:2, :2].T + back[:2, 2] for n, back in enumerate(backs)}
    with tempfile.TemporaryDirectory() as scratch:
        files = {n: Path(scratch, f"{n}.tif") for n in range(count)}
        for path, pose in zip(files.values(), poses, strict=True):
            tifffile.imwrite(
                path,
                _large_tiles(tissue, grain.astype(np.float32), pose),
                shape=(*_LARGE.shape, 4),
                dtype=np.uint16,
                tile=(_LARGE_TILE, _LARGE_TILE),
                photometric="minisblack",
                planarconfig="contig",
                compression="zstd",
                compressionargs={"level": 1},
                bigtiff=True,
            )
        found, cpu_s = ours(files, points, Path(scratch))
    misses = errors(dict.fromkeys(points, 10 * truth), found)
    return [f"{cpu_s / count:.1f}", f"{misses.neighbour_median:.2f}/{misses.neighbour_p95:.2f}"]


def _large_tiles(tissue: Array, grain: Array, pose: Floats) -> Iterator[Array]:
    size, flags = (_LARGE_TILE, _LARGE_TILE), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for box in _LARGE.tiles(*size):
        matrix = (pose @ shift(np.array([box.left, box.top])))[:2]
        fine = cv2.warpAffine(grain, 10 * matrix, size, flags=flags, borderMode=cv2.BORDER_WRAP)
        plane = cv2.warpAffine(tissue, matrix, size, flags=flags) * fine
        yield cv2.merge([(gain * plane).astype(np.uint16) for gain in (1, 0.7, 0.4, 0.2)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("series", type=Path, nargs="*")
    parser.add_argument("--run", type=int, nargs=2, metavar=("FROM", "TO"), default=(None, None))
    parser.add_argument("--alone", action="store_true", help="leave out elastix")
    parser.add_argument("--landmarks", type=Path)
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.large:
        print_table(["CPU s a section", "Neighbours, px"], [time_large()])
    elif options.landmarks:
        print_table(["Pair", "Atlaspress", "elastix"], list(compare_stains(options.landmarks)))
    else:
        named = (
            (folder.name, read_slides(folder, slice(*options.run))) for folder in options.series
        )
        series = named if options.series else [("generated", mismount(specimen(10, 400)))]
        rows = [row for name, slides in series for row in compare(name, slides, not options.alone)]
        header = ["Series", "Tool", "Neighbours, px", "Shape, px", "Worst pair", "Size"]
        print_table([*header, "CPU s a section", "CPU ratio"], rows)


if __name__ == "__main__":
    main()
