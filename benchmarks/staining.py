"""Staining a 3000×4000 section through the command, beside the published way of running it.

Time does not depend on the weights, so the published generator has random ones.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
import torch

from atlaspress.conversion.models.card import StainPreparation, read_card
from atlaspress.conversion.models.runtime import Network
from atlaspress.conversion.scattering.export import write_tiff
from atlaspress.conversion.sections import Box
from atlaspress.conversion.series.files import open_image
from atlaspress.conversion.specimens.cortex import MODEL
from atlaspress.conversion.specimens.cortex_anatomy import PIXEL_UM, Cortex
from atlaspress.conversion.specimens.cortex_imaging import scattering
from atlaspress.conversion.staining.export import import_stain
from atlaspress.conversion.staining.generators import PublishedGenerator
from atlaspress.conversion.staining.preparation import prepare
from benchmarks.timing import print_table, run_timed

_ROWS, _COLUMNS = 3000, 4000
_TILE, _STRIDE, _BATCH = 512, 128, 2  # as in the authors' test script
_TIMED_TILES = 4


def write_section(path: Path, rows: int, columns: int) -> None:
    """Generated cortex, repeated so that no tile is free of tissue."""
    one = scattering(Cortex(0).section(20))
    section = np.tile(one, (11, 11))[:rows, :columns]
    section *= np.random.default_rng(0).gamma(100, 0.01, section.shape).astype(np.float32)
    write_tiff(path, section, (1e3 * PIXEL_UM, 1e3 * PIXEL_UM))


def write_published(folder: Path) -> tuple[PublishedGenerator, Path]:
    """The published generator with random weights, and as a model."""
    torch.manual_seed(0)
    generator, weights = PublishedGenerator(), folder / "net_G.pth"
    generator(torch.rand(2, 1, 64, 64))  # gives the normalisation statistics of its own
    torch.save(generator.state_dict(), weights)
    return generator, import_stain(weights, folder / "g.onnx", pixel_size=f"{PIXEL_UM} um")


def _published_seconds(generator: PublishedGenerator) -> tuple[float, int]:
    """The time for all overlapping tiles, from that for the tiles of a crop; and their number."""
    down, across = ((-(-n // _TILE) - 1) * _TILE // _STRIDE + 1 for n in (_ROWS, _COLUMNS))
    crop = torch.rand(1, _TILE, _TILE + (_TIMED_TILES - 1) * _STRIDE)
    tiles = crop.unfold(2, _TILE, _STRIDE).permute(2, 0, 1, 3).contiguous()
    with torch.no_grad():
        generator.eval()(tiles[:1, :, :128, :128])
        started = time.perf_counter()
        for batch in tiles.split(_BATCH):
            generator(batch)
    return (time.perf_counter() - started) / _TIMED_TILES * down * across, down * across


def _seam(model: Path, source: Path, stained: Path) -> int:
    """The largest difference, where four tiles meet, from one pass over that place."""
    card = read_card(model)
    assert isinstance(card.normalisation, StainPreparation)
    seen, tissue = prepare(open_image(source), card.normalisation.options)
    corner = Box(card.tile, card.tile, card.tile, card.tile).grown(96)
    window = corner.grown(2 * card.halo)
    whole = Network(model, card.layout)(seen.read(window))[corner.within(window).slices]
    difference = np.rint(255 * np.clip(whole, 0, 1)) - tifffile.imread(stained)[corner.slices]
    return int(np.abs(difference * tissue.read(corner)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--light-only", action="store_true", help="skip the published network")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_section(source := folder / "section.tif", _ROWS, _COLUMNS)
        generator, published = write_published(folder)
        models = {"Light": MODEL} | ({} if arguments.light_only else {"Published": published})
        baseline, tiles = _published_seconds(generator)
        title = f"Published, eager torch, {tiles} tiles ({_TIMED_TILES} timed)"
        rows = [[title, f"{baseline:.0f}", 1, "", ""]]
        for name, model in models.items():
            out = folder / name
            timing = run_timed(
                [sys.executable, "-m", "atlaspress", "predict", model, source, "-o", out]
            )
            rows.append(
                [
                    f"{name}, atlaspress predict",
                    f"{timing.wall_s:.2f}",
                    f"{baseline / timing.wall_s:.0f}",
                    f"{timing.peak_bytes / 1e9:.2f}",
                    _seam(model, source, out / source.name),
                ]
            )
    print_table(["Network", "Seconds", "Times faster", "Peak GB", "Seam, in grey levels"], rows)


if __name__ == "__main__":
    main()
