"""`atlaspress init`."""

import sys
from pathlib import Path
from typing import Any

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, type=_PATH)
@click.option("-o", "--output", type=_PATH, default="atlas.toml", help="The recipe to write.")
@click.option("--pixel-size", metavar="LENGTH", help="The width of a pixel: 2um, or 2x3um.")
@click.option("--spacing", metavar="LENGTH", help="The distance between section numbers.")
@click.option("--unit", metavar="UNIT", help="The unit of files that state sizes without one.")
@click.option("--title", help="The atlas's name. By default, that of the folder.")
@click.option(
    "--orientation",
    metavar="SIDES",
    help="The sides of the specimen on the right of a scan, at its bottom, and "
    "towards the last section: 'right, ventral, posterior', or RIP.",
)
@click.option("--images", type=_PATH, multiple=True, help="A source that is surely images.")
@click.option("--labels", type=_PATH, multiple=True, help="A source that is surely labels.")
@click.option(
    "--dataset",
    metavar="NAME",
    help="The dataset, variable or scene to take, or 'all' if each scene is a section.",
)
@click.option("--timepoint", type=int, help="The time point to take, from 1.")
@click.option("--focal-plane", type=int, help="The plane to take from each section, from 1.")
@click.option("--axes", metavar="LETTERS", help="The meaning of an array's axes, such as zyxc.")
@click.option("--force", is_flag=True, help="Replace an existing recipe.")
def command(sources: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Look at your data and write a commented atlas.toml.

    A SOURCE is a folder, a pattern, a volume, a drawing or a table. Channels, labels and their
    tables are found, and the sections' alignment is measured. What the files do not state is
    asked for.

    \b
    Example:
      atlaspress init scans --pixel-size 2um --spacing 20um
      atlaspress init brain.nii.gz regions.nii.gz regions.csv
    """
    from atlaspress.conversion.starter.init import init

    started = init(sources, output, ask=_ask if sys.stdin.isatty() else None, **options)
    for line in started.summary:
        click.echo(line)
    recipe = "" if started.recipe == Path("atlas.toml") else f' "{started.recipe}"'
    click.echo(f"Wrote {started.recipe}. Look it over, then run: atlaspress build{recipe} -o atlas")


def _ask(question: str) -> str:
    return str(click.prompt(question, prompt_suffix=" ", err=True))
