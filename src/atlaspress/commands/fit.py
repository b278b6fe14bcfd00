"""`atlaspress fit`."""

from pathlib import Path
from typing import Any

import click


@click.command("fit")
@click.argument("recipe", default="atlas.toml", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="Output folder."
)
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
@click.option(
    "--memory",
    metavar="SIZE",
    help="The most to hold, such as 4GB. It changes speed alone. Default: half of this machine's.",
)
def command(recipe: Path, output: Path, **options: Any) -> None:
    """Write a recipe's scattering maps as TIFF files, to train a stain on.

    Each layer with a `fit` table gets a folder in OUTPUT, with one file for each section.

    \b
    Example:
      atlaspress fit atlas.toml -o maps
    """
    from atlaspress.conversion.scattering.export import fit_maps

    click.echo(f"Wrote {len(fit_maps(recipe, output, **options))} maps in {output}")
