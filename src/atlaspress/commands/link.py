"""`atlaspress link`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import public_url_option, state_options


@click.group()
def command() -> None:
    """List short links, and name or repoint them.

    \b
    Example:
      atlaspress link point poster-fig-2 7kq2mxw4ba
    """


@command.command("list")
@click.argument("atlas", type=Path)
@state_options
def show(atlas: Path, **options: Any) -> None:
    """Print the id, kind and caption of each link to an atlas.

    \b
    Example:
      atlaspress link list my-atlas
    """
    from atlaspress.server.author.desk import list_links

    for link in list_links(atlas, **options):
        kind = "named" if link.named else "snapshot"
        click.echo(f"{link.id}\t{kind}\t{' '.join(link.caption.split())}")


@command.command()
@click.argument("name")
@click.argument("target")
@click.option("--caption", help="The text under its picture and code.")
@public_url_option
@state_options
def point(name: str, target: str, **options: Any) -> None:
    """Have the link NAME show the view of TARGET, a short link from Share.

    Codes that were printed for NAME lead to the new view at once.

    \b
    Example:
      atlaspress link point poster-fig-2 7kq2mxw4ba
    """
    from atlaspress.server.author.desk import point_link

    click.echo(point_link(name, target, **options))
