"""`atlaspress reviewer`."""

import time
from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import public_url_option, state_options


@click.group()
def command() -> None:
    """Make, list and revoke the links that open a private atlas.

    \b
    Example:
      atlaspress reviewer add my-atlas "Journal review" --days 90
    """


@command.command()
@click.argument("atlas", type=Path)
@click.argument("label", default="")
@click.option("--days", type=float, metavar="N", help="End it after this long. By default, never.")
@public_url_option
@state_options
def add(atlas: Path, label: str, **options: Any) -> None:
    """Print a new reviewer link. LABEL reminds you who has it.

    \b
    Example:
      atlaspress reviewer add my-atlas "Journal review" --days 90
    """
    from atlaspress.server.author.desk import add_reviewer

    click.echo(add_reviewer(atlas, label, **options))


@command.command("list")
@state_options
def show(**options: Any) -> None:
    """Print each reviewer link's id, atlas, last day and label.

    \b
    Example:
      atlaspress reviewer list
    """
    from atlaspress.server.author.desk import list_reviewers

    for key in list_reviewers(**options):
        end = time.strftime("%Y-%m-%d", time.localtime(key.expires)) if key.expires else "no end"
        click.echo(f"{key.id}\t{key.atlas}\t{end}\t{' '.join(key.label.split())}")


@command.command()
@click.argument("key_id", metavar="ID")
@state_options
def revoke(key_id: str, **options: Any) -> None:
    """End a reviewer link, also for those who have opened it.

    \b
    Example:
      atlaspress reviewer revoke 3fa9c2d1
    """
    from atlaspress.server.author.desk import revoke_reviewer

    revoke_reviewer(key_id, **options)
