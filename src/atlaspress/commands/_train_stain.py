"""`atlaspress train stain`."""

import shlex
from pathlib import Path
from typing import Any

import click

_FOLDER = click.Path(path_type=Path)
_PARTS = ["adversarial", "contrastive", "pseudo", "registration"]


@click.command("stain")
@click.option("--inputs", required=True, type=_FOLDER, help="Folder of label-free grey images.")
@click.option("--targets", required=True, type=_FOLDER, help="Stained slides of the same names.")
@click.option("-o", "--output", required=True, type=_FOLDER, help="The ONNX file to write.")
@click.option("--steps", type=click.IntRange(1), help="Default: 4000, or 200000 if published.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--preset",
    type=click.Choice(["light", "published"], case_sensitive=False),
    default="light",
    show_default=True,
    help="Networks for a CPU, or those of Cheng et al. with their weights of losses.",
)
@click.option(
    "--without",
    type=click.Choice(_PARTS, case_sensitive=False),
    multiple=True,
    help="Turn a part off; may repeat. Without pseudo and registration it is plain CUT.",
)
@click.option(
    "--equalise",
    type=click.Choice(["together", "each"], case_sensitive=False),
    help="One curve for all sections, or one each where the inputs' brightness is arbitrary. "
    "Default: together, or each if published.",
)
@click.option(
    "--repair-vessels/--keep-vessels",
    default=None,
    help="Sharpen the vessel edges that a scattering fit blurs. Default: only if published.",
)
@click.option("--reference", type=_FOLDER, help="A well-stained slide, whose colours all take.")
@click.option("--pixel-size", help='Of the inputs, such as "12 um", if they do not state it.')
@click.option("--target-pixel-size", help="Of the slides, if they do not state it.")
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
def stain_command(inputs: Path, targets: Path, output: Path, **options: Any) -> None:
    """Learn a digital stain from weak pairs: images and slides of neighbouring sections.

    A report with pictures is written beside the model. An interrupted run resumes when the same
    command is given again.

    \b
    Example:
      atlaspress train stain --inputs maps --targets slides -o gallyas.onnx
    """
    from atlaspress.conversion.staining.training import train_stain

    report = train_stain(inputs, targets, output, **options)
    click.echo(
        f"Wrote {output}. Look at the stain and the registered slides in {report}\n"
        f"To stain images, run: atlaspress predict {shlex.quote(str(output))} FOLDER -o stained"
    )
