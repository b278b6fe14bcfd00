"""`atlaspress token`."""

from typing import Any

import click

from atlaspress.commands._state import state_options


@click.command()
@click.option("--renew", is_flag=True, help="Replace the token, and sign every browser out.")
@state_options
def command(**options: Any) -> None:
    """Print the token with which an author signs in.

    \b
    Example:
      atlaspress token
    """
    from atlaspress.server.author.desk import author_token

    click.echo(author_token(**options))
