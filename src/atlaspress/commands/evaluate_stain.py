"""`atlaspress evaluate-stain`."""

import sys
from pathlib import Path
from typing import Any

import click

_PATH = click.Path(path_type=Path)


@click.command("evaluate-stain")
@click.argument("stained", type=_PATH)
@click.argument("targets", type=_PATH)
@click.option("--inputs", type=_PATH, help="The images that were stained, for the fidelity score.")
@click.option("--aligned", is_flag=True, help="The targets lie exactly on them: do not register.")
@click.option("--report", type=_PATH, help="An HTML file to write, with pictures.")
@click.option("--pixel-size", help='Of STAINED, such as "12 um", if the files do not state it.')
@click.option("--target-pixel-size", help="Of TARGETS, if the files do not state it.")
def command(stained: Path, targets: Path, **options: Any) -> None:
    """Score a computed stain against physical slides, and print the scores as CSV.

    STAINED is what `predict` wrote, and TARGETS holds slides of the same or neighbouring sections.

    \b
    Example:
      atlaspress evaluate-stain stained slides --inputs maps --report scores.html
    """
    from atlaspress.atlas.spreadsheets import write_csv
    from atlaspress.conversion.staining import evaluation

    scores = evaluation.evaluate_stain(stained, targets, **options)
    rows = (
        [name, *(None if value is None else round(value, 4) for value in values)]
        for name, *values in (*scores.sections, scores.mean)
    )
    write_csv(sys.stdout, evaluation.SectionScores._fields, rows)
    click.echo(evaluation.describe_unevenness(scores), err=True)
