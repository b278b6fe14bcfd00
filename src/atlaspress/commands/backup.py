"""`atlaspress backup`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import state_options


@click.command()
@click.argument("file", type=Path)
@state_options
def command(file: Path, **options: Any) -> None:
    """Copy a server's links, tours, answers and keys into one new file.

    The server may be running. Atlas folders are not included: copy them as they are.

    \b
    Example:
      atlaspress backup links-2027-03.sqlite
    """
    from atlaspress.server.backups import backup

    counts = backup(file, **options)
    click.echo(f"Wrote {file}. " + ", ".join(f"{name}: {rows}" for name, rows in counts.items()))
