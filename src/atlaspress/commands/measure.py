"""`atlaspress measure`."""

import codecs
from pathlib import Path

import click


@click.command("measure")
@click.argument("atlas", type=click.Path(path_type=Path))
@click.option("--table", default="volumes", show_default=True, help="Which table to print.")
@click.option("--list", "listing", is_flag=True, help="Name the atlas's tables and their files.")
def command(atlas: Path, table: str, listing: bool) -> None:
    """Print the volume and area of every structure, as CSV.

    The recipe's [measurements] add other tables: sides, counts, pieces, thickness and more.

    \b
    Example:
      atlaspress measure my-atlas > volumes.csv
      atlaspress measure my-atlas --table sampling
    """
    from atlaspress.atlas.reader import open_atlas

    opened = open_atlas(atlas)
    if listing:
        for name, path in opened.tables().items():
            click.echo(f"{name:<14}{path}")
    else:
        click.echo(opened.table(table).read_bytes().removeprefix(codecs.BOM_UTF8), nl=False)
