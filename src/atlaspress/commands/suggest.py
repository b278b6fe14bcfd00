"""`atlaspress suggest`."""

from pathlib import Path
from typing import Any

import click

_PATH = click.Path(path_type=Path)


@click.command("suggest")
@click.argument("model", type=_PATH)
@click.argument("images", nargs=-1, required=True, type=_PATH)
@click.option("--masks", type=_PATH, multiple=True, help="What is drawn already. It may repeat.")
@click.option("--table", type=_PATH, help="Names for the ids, if --masks is a label volume.")
@click.option("-o", "--output", required=True, type=_PATH, help="A new folder for the drafts.")
@click.option("--count", type=click.IntRange(0), default=4, show_default=True, help="Of drafts.")
@click.option("--pixel-size", help='Such as "2 um", where the files state none or a wrong one.')
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
def command(**options: Any) -> None:
    """Choose the sections to draw next, and write drafts to correct.

    Undrawn sections are ranked by the model's uncertainty and by disagreement with their
    neighbours. Correct OUTPUT/masks in Fiji or napari, or OUTPUT/qupath in QuPath. Then train
    again, with that folder as one more --masks, and with --from MODEL.

    \b
    Example:
      atlaspress suggest tissue.onnx scans --masks masks -o round-2
    """
    from atlaspress.conversion.segmentation.suggestions import suggest_sections

    ranked = suggest_sections(**options)
    for one in ranked[: options["count"]]:
        click.echo(
            f"{one.section}: uncertainty {one.uncertainty:.2f}, disagreement "
            f"{one.disagreement:.2f}, worst for {one.worst_structure}"
        )
    click.echo(
        f"Ranked {len(ranked)} sections. The ranking and the drafts are in {options['output']}"
    )
