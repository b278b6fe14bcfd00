"""`atlaspress build`."""

import shlex
from pathlib import Path

import click


@click.command()
@click.argument("recipe", type=click.Path(path_type=Path), default="atlas.toml")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="ATLAS",
    default="atlas",
    help="The atlas folder to write or bring up to date. Default: atlas.",
)
@click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Processes. Default: one a core."
)
@click.option(
    "--memory",
    metavar="SIZE",
    help="The most that all processes hold together, such as 4GB. It changes speed alone. "
    "Default: 1 GB a worker, within half of this machine's.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the workers of this dask.distributed scheduler (extra cluster).",
)
@click.option(
    "--every", type=click.IntRange(min=1), metavar="N", help="Use every Nth section, as a preview."
)
def command(
    recipe: Path,
    output: Path,
    workers: int | None,
    memory: str | None,
    scheduler: str | None,
    every: int | None,
) -> None:
    """Build the atlas that a recipe describes.

    Only what has changed is redone, and a stopped build goes on where it was.

    \b
    Example:
      atlaspress build atlas.toml -o my-atlas
    """
    from atlaspress.conversion.build import build

    build(recipe, output, workers=workers, memory=memory, scheduler=scheduler, every=every)
    click.echo(f"Built {output}. To see it, run: atlaspress serve {shlex.quote(str(output))}")
