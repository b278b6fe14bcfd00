"""`atlaspress demo`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument(
    "folder", metavar="[DIR]", type=click.Path(path_type=Path), default="atlaspress-demo"
)
@click.option("--no-serve", is_flag=True, help="Stop after the build.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: the first free from 8000.")
@click.option("--lan", is_flag=True, help="Let phones on this network open the atlases.")
def command(folder: Path, no_serve: bool, port: int | None, lan: bool) -> None:
    """Build two generated specimens through every stage, and serve them.

    Their scans and recipes stay in DIR (default: atlaspress-demo), to read and to change.

    \b
    Example:
      atlaspress demo
    """
    from atlaspress.demonstration import demo

    atlases = [atlas.path for atlas in demo(folder)]
    if no_serve:
        click.echo(f"To see them, run: atlaspress serve {shlex.join(map(str, atlases))}")
        return
    from atlaspress.server.serving import serve

    serve(atlases, port=port, lan=lan)
