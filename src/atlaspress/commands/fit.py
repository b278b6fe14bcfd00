"""`atlaspress fit`."""

from pathlib import Path

import click


@click.command("fit")
@click.argument("recipe", default="atlas.toml", type=click.Path(path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(path_type=Path), help="Output folder.")
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
def command(recipe: Path, out: Path, workers: int | None) -> None:
    """Write a recipe's scattering maps as TIFF files, to train a stain on.

    Each layer with a `fit` table gets a folder in OUT, with one file for each section.

    \b
    Example:
      atlaspress fit atlas.toml -o maps
    """
    from atlaspress.conversion.scattering.export import fit_maps

    click.echo(f"Wrote {len(fit_maps(recipe, out, workers=workers))} maps in {out}")
