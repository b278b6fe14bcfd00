"""`atlaspress qr`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import public_url_option, state_options


@click.command()
@click.argument("links", metavar="[LINK]...", nargs=-1)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .svg or .png file for one code, or an .html file for a sheet.",
)
@click.option("--atlas", type=Path, metavar="ATLAS", help="The atlas folder that a sheet shows.")
@click.option(
    "--structures",
    metavar="NAME",
    multiple=True,
    help="A structure for the sheet, or a label layer for all of its own. It may be repeated.",
)
@click.option("--tour", metavar="ID", help="A tour for the sheet: a code for it, and one a step.")
@public_url_option
@state_options
def command(
    links: tuple[str, ...],
    output: Path,
    atlas: Path | None,
    structures: tuple[str, ...],
    tour: str | None,
    **options: Any,
) -> None:
    """Write a QR code, or a printable sheet of pictures, captions and codes.

    A LINK is a short link's name or id, or for one code any web address. With no LINK,
    --structures or --tour, a sheet holds the atlas's named links.

    \b
    Examples:
      atlaspress qr poster-fig-2 -o code.svg
      atlaspress qr --atlas my-atlas --structures organs -o sheet.html
      atlaspress qr --atlas my-atlas --tour the-nose -o tour.html
    """
    from atlaspress.server.addresses import Address
    from atlaspress.server.author import desk, sheets

    if output.suffix.lower() in (".html", ".htm"):
        if not atlas:
            raise click.UsageError("A sheet needs --atlas, the folder of the atlas that it shows.")
        url = desk.write_sheet(atlas, output, links, structures=structures, tour=tour, **options)
    elif len(links) == 1 and not (structures or tour):
        url = desk.write_qr(links[0], output, **options)
    else:
        raise click.UsageError("A picture holds one LINK. For several, write an .html sheet.")
    click.echo(f"Wrote {output}, for {url}")
    if warning := sheets.print_warning(Address(url)):
        click.echo(warning, err=True)
