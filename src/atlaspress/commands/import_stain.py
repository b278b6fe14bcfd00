"""`atlaspress import-stain`."""

from pathlib import Path

import click


@click.command("import-stain")
@click.argument("checkpoint", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="ONNX file.")
@click.option("--pixel-size", default="12 um", show_default=True, help="That it was trained on.")
@click.option(
    "--repair-vessels/--keep-vessels",
    default=True,
    help="Keep them if your maps have had the paper's repair already. Default: repair.",
)
def command(checkpoint: Path, output: Path, pixel_size: str, repair_vessels: bool) -> None:
    """Convert a published generator of Cheng et al. (2025) to a stain.

    Only weights are read; code in the file is never run. This is untested on the authors' files.

    \b
    Example:
      atlaspress import-stain 260_net_G.pth -o gallyas.onnx
    """
    from atlaspress.conversion.staining.export import import_stain

    path = import_stain(checkpoint, output, pixel_size=pixel_size, repair_vessels=repair_vessels)
    click.echo(f"Wrote {path}")
