"""`atlaspress points`."""

from pathlib import Path

import click


@click.command()
@click.argument("atlas", type=click.Path(path_type=Path))
@click.argument("source", metavar="IN.csv", type=click.Path(path_type=Path))
@click.argument("target", metavar="OUT.csv", type=click.Path(path_type=Path))
@click.option("--inverse", is_flag=True, help="Move from the atlas back to the sections.")
def command(atlas: Path, source: Path, target: Path, inverse: bool) -> None:
    """Move points from the sections as scanned into the atlas.

    The table needs the columns section, x and y, in pixels, with (0, 0) at the centre of the
    first pixel. Other columns and the order of the rows are kept.

    \b
    Example:
      atlaspress points my-atlas cells.csv cells-in-atlas.csv
    """
    from atlaspress.conversion.registration.points import move_points

    rough = move_points(atlas, source, target, inverse=inverse)
    if rough:
        click.echo(
            f"{sum(rough.values())} points lie on sections that the atlas leaves out "
            f"({', '.join(map(str, sorted(rough)))}), so their places are only rough.",
            err=True,
        )
