"""`atlaspress train segment` and `atlaspress train stain`."""

import json
import shlex
from pathlib import Path
from typing import Any

import click

from atlaspress.commands._train_stain import stain_command

_PATH = click.Path(path_type=Path)
_POOR = 0.5  # Dice


@click.group("train")
def command() -> None:
    """Train a segmenter or a digital stain.

    \b
    Example:
      atlaspress train segment --images scans --masks masks -o tissue.onnx
    """


def _factors(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, int]:
    factors = {}
    for text in given:
        name, equals, factor = text.partition("=")
        if equals and not factor.strip().isdecimal():
            raise click.BadParameter(f"'{text}' should be written as bulbs or bulbs=4.")
        factors[name.strip()] = int(factor) if equals else 4
    return factors


@command.command("segment")
@click.option(
    "--images",
    type=_PATH,
    multiple=True,
    required=True,
    help="A folder or pattern of sections. Repeat it for channels in separate files.",
)
@click.option(
    "--masks",
    type=_PATH,
    multiple=True,
    required=True,
    help="One folder of masks for each structure, or drawings, or a label volume. It may repeat.",
)
@click.option("--table", type=_PATH, help="Names for the ids, if --masks is a label volume.")
@click.option("-o", "--output", type=_PATH, required=True, help="The model to write, as NAME.onnx.")
@click.option("--steps", type=click.IntRange(1), help="Default: 4500, a few minutes on a laptop.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Repeats a training.")
@click.option("--from", "start_from", type=_PATH, help="A model to go on training from.")
@click.option(
    "--coarse",
    multiple=True,
    callback=_factors,
    metavar="NAME[=4]",
    help="See a large structure at 2, 4 or 8 times the pixel size. It may repeat.",
)
@click.option(
    "--validate",
    "validation",
    multiple=True,
    metavar="SECTION",
    help="A drawn section to hold out, by its file name. It may repeat. Default: about a seventh.",
)
@click.option(
    "--keep-orientation",
    is_flag=True,
    help="All sections lie the same way up, so the model may rely on that.",
)
@click.option("--pixel-size", help='Such as "2 um", where the files state none or a wrong one.')
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"], case_sensitive=False),
    help="paper is the network and recipe of Low et al. (2024), and needs a GPU.",
)
@click.option("--batch", type=click.IntRange(1, 1024), help="Crops in a step. Default: 4.")
@click.option("--crop", type=click.IntRange(32, 4096), help="Their side in pixels. Default: 192.")
@click.option("--workers", type=click.IntRange(1), help="Cores to use. Default: all.")
def segment_command(**options: Any) -> None:
    """Learn to find structures from a few drawn sections.

    Masks are named as their images are, and are zero outside the structure. A section with no mask
    of a structure is ignored for it. If training is stopped, the same command resumes it.

    \b
    Example:
      atlaspress train segment --images scans --masks masks -o tissue.onnx
    """
    from atlaspress.conversion.segmentation.training import train_segmenter

    trained = train_segmenter(**options)
    width = max(map(len, trained.scores))
    click.echo("Agreement with the drawings that were held out (Dice: 1 is exact, 0 is none):")
    for name, score in trained.scores.items():
        verdict = f"{score.dice:.3f}" if score else "unknown: draw it on more sections"
        click.echo(f"  {name:<{width}}  {verdict}{'  poor' * bool(score and score.dice < _POOR)}")
    if any(score and score.dice < _POOR for score in trained.scores.values()):
        click.echo(
            "For the poor ones, give more --steps, draw more sections, or give --keep-orientation "
            "if all sections lie the same way up."
        )
    words = ["predict", trained.model, *options["images"], "-o", "found"]
    words += ["--pixel-size", options["pixel_size"]] if options["pixel_size"] else []
    click.echo(
        f"Wrote {trained.model}. Look at its mistakes in {trained.report}\n"
        f"For masks, run: atlaspress {shlex.join(map(str, words))}\n"
        "For an atlas, add this to its recipe, with the names of your image layers:\n\n"
        f"[labels.found]\nfrom = {json.dumps([path.name for path in options['images']])}\n"
        f"model = {json.dumps(trained.model.as_posix())}"
    )


command.add_command(stain_command, "stain")
