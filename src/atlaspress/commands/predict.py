"""`atlaspress predict`."""

from pathlib import Path
from typing import Any

import click


@click.command("predict")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("images", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="Output folder."
)
@click.option("--pixel-size", help='Such as "2 um", where the files state none or a wrong one.')
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
@click.option(
    "--memory",
    metavar="SIZE",
    help="The most to hold, such as 4GB. It changes speed alone. Default: half of this machine's.",
)
def command(model: Path, images: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Run a stain or a segmenter on folders of images.

    IMAGES is a folder, a pattern or a file; give one for each channel that lies in separate files.
    Each image gets a TIFF of the same stem in OUTPUT, or in OUTPUT/<structure> for a segmenter.

    \b
    Example:
      atlaspress predict tissue.onnx scans/hoechst scans/omp -o found
    """
    from atlaspress.conversion.models.prediction import predict

    written = predict(model, images, output, **options)
    click.echo(f"Wrote {len(written)} file{'s' * (len(written) != 1)} in {output}")
