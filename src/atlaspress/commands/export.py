"""`atlaspress export`."""

from pathlib import Path
from typing import Any

import click

from atlaspress.commands._state import state_options

_SITE_OPTIONS = ("unsharded", "public_url", "state", "database")


@click.command("export")
@click.argument("atlas", type=click.Path(path_type=Path))
@click.argument("destination", metavar="DEST", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format_",
    required=True,
    type=click.Choice(
        ["site", "nifti", "ome-zarr", "paraview", "glb", "stl"], case_sensitive=False
    ),
    help="A static web site, volumes (nifti, ome-zarr), surfaces (glb, stl) or both (paraview).",
)
@click.option("--layer", "layers", multiple=True, help="Only this layer. May be repeated.")
@click.option(
    "--structure",
    "structures",
    multiple=True,
    help="Only the surface of this structure, with its children. May be repeated.",
)
@click.option(
    "--level",
    type=click.IntRange(0),
    default=0,
    help="0, the default, is the finest. Each further level is about half as fine.",
)
@click.option(
    "--magnify",
    type=click.FloatRange(0, 1e9, min_open=True),
    default=1.0,
    help="For glb and stl: make the surfaces this many times larger than life.",
)
@click.option("--unsharded", is_flag=True, help="For a site: a file a chunk, if Range is ignored.")
@click.option("--public-url", metavar="URL", help="For a site: where it will be, for its QR codes.")
@state_options
def command(atlas: Path, destination: Path, format_: str, **options: Any) -> None:
    """Write an atlas as a web site, or for other programs.

    DEST is a new folder, or a file such as brain.glb where the export is one file.

    \b
    Example:
      atlaspress export my-atlas site --format site
      atlaspress export my-atlas volumes --format nifti --level 2
      atlaspress export my-atlas bulb.stl --format stl --structure bulb --magnify 10
    """
    site = {name: options.pop(name) for name in _SITE_OPTIONS}
    if format_ == "site":
        if options != {"layers": (), "structures": (), "level": 0, "magnify": 1}:
            raise click.UsageError(
                "A site holds the whole atlas, as it is. Remove the other options."
            )
        from atlaspress.conversion.progress import progress
        from atlaspress.server.site import export_site

        notes = export_site(atlas, destination, progress=progress, **site)
    else:
        if any(site.values()):
            raise click.UsageError("--unsharded, --public-url, --state and --database need a site.")
        from atlaspress.conversion.exports.stage import export

        notes = export(atlas, destination, format_, **options)
    for note in notes:
        click.echo(note)
