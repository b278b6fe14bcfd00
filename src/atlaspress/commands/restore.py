"""`atlaspress restore`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import state_options


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@state_options
def command(file: Path, **options: Any) -> None:
    """Load a backup into a new state folder or an empty database.

    Nothing is overwritten. The author token and reviewer links of the backup work again.

    \b
    Example:
      atlaspress restore links-2027-03.sqlite --state new-state
    """
    from atlaspress.server.backups import restore

    counts = restore(file, **options)
    click.echo("Restored. " + ", ".join(f"{name}: {rows}" for name, rows in counts.items()))
