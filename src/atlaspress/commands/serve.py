"""`atlaspress serve`."""

import signal
from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import state_options


@click.command()
@click.argument("atlases", metavar="ATLAS...", nargs=-1, required=True, type=Path)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="By default 8000, or the next free one. 0 takes any.",
)
@click.option("--lan", is_flag=True, help="Let phones and others on your network connect.")
@click.option(
    "--public-url",
    metavar="URL",
    envvar="ATLASPRESS_PUBLIC_URL",
    help="The address that visitors use, for links and QR codes. It may have a path.",
)
@state_options
@click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    help="Server processes. By default one a core, up to 4.",
)
@click.option(
    "--proxies",
    type=click.IntRange(0),
    metavar="N",
    default=0,
    help="How many reverse proxies stand in front, so that rate limits tell visitors apart.",
)
def command(atlases: tuple[Path, ...], **options: Any) -> None:
    """Show atlases in the browser, with short links and QR codes.

    An atlas may be rebuilt while it is served.

    \b
    Example:
      atlaspress serve my-atlas --lan
    """
    from atlaspress.server.serving import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve(atlases, **options)
