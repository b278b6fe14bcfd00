"""`atlaspress import-model`."""

from pathlib import Path
from typing import Any

import click


@click.command("import-model")
@click.argument("source", type=click.Path(path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="NAME.onnx.")
@click.option(
    "--structure",
    "structures",
    multiple=True,
    metavar="NAME",
    help="Once for each output, in order. One called background is left out.",
)
@click.option("--stain", is_flag=True, help="It gives a grey or RGB picture, from 0 to 1.")
@click.option(
    "--divide-by",
    type=float,
    multiple=True,
    required=True,
    help="What pixel values were divided by in training: once, or for each channel.",
)
@click.option(
    "--subtract",
    type=float,
    multiple=True,
    default=(0,),
    help="What was subtracted from them before that: once, or for each channel.",
)
@click.option("--threshold", type=float, default=0.5, show_default=True, help="Of probability.")
@click.option("--pixel-size", help='That of the training images, such as "2 um".')
def command(**options: Any) -> None:
    """Make an ONNX or Keras model of your own ready to run.

    Writes a copy with a card, which says how to scale images for it and what it finds. A Keras
    model (.keras or .h5) is converted, and its answers are checked against the original's.

    \b
    Example:
      atlaspress import-model unet.keras -o bone.onnx --structure bone --divide-by 255
    """
    from atlaspress.conversion.models.importing import import_model

    imported = import_model(**options)
    card = imported.card
    if imported.difference is not None:
        click.echo(f"ONNX and Keras agree to within {imported.difference:.1e}.")
    if card.logits:
        click.echo("Its outputs are not probabilities, so a sigmoid will be applied to them.")
    click.echo(
        f"Wrote {options['output']}: {card.channels} channel{'s' * (card.channels > 1)} in, "
        f"a halo of {card.halo} pixels, sizes in multiples of {card.size_multiple}."
    )
