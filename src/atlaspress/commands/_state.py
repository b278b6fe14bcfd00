"""The options of every command that works on a server's links and keys."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

public_url_option = click.option(
    "--public-url",
    metavar="URL",
    help="The address that visitors use. By default, the one that the server last ran under.",
)


def state_options(command: Command) -> Command:
    state = click.option(
        "--state",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="The folder for links, tours and the author token. By default $ATLASPRESS_STATE, "
        "or else a folder among your user's settings.",
    )
    database = click.option(
        "--database",
        metavar="URL",
        help="A PostgreSQL database to use in place of the state folder's own. To keep its "
        "password off the command line, set $ATLASPRESS_DATABASE instead.",
    )
    return state(database(command))
