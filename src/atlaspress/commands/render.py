"""`atlaspress render`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import state_options


@click.command()
@click.argument("atlas", type=Path)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png file for a picture, or an .mp4 file for a movie.",
)
@click.option("--link", metavar="LINK", help="A view: a short or long link from Share.")
@click.option("--tour", metavar="TOUR", help="A tour file, or the id in a tour's link.")
@click.option("--step", type=int, metavar="N", help="Only this step of the tour, counted from 1.")
@click.option("--size", default="1280x720", show_default=True, metavar="WxH", help="In pixels.")
@click.option("--fps", default=24, show_default=True, help="A movie's frames a second.")
@click.option("--captions/--no-captions", default=True, help="Whether a tour's text is shown.")
@state_options
def command(atlas: Path, output: Path, **options: Any) -> None:
    """Make a picture of a view, or a movie of a tour.

    With neither --link nor --tour, it draws the view that the atlas opens on. It needs the
    'render' extra, and Chrome or Chromium.

    \b
    Examples:
      atlaspress render my-atlas --link poster-fig-2 --size 3000x2000 -o figure.png
      atlaspress render my-atlas --tour the-path-of-smell -o movie.mp4
    """
    from atlaspress.conversion.progress import progress
    from atlaspress.server.teaching.render import render

    click.echo(f"Wrote {render(atlas, output, progress=progress, **options)}")
