"""`demo`: the generated specimens, taken through every stage."""

import shutil
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import PARTIAL
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.build import build
from atlaspress.conversion.progress import progress
from atlaspress.conversion.recipe import RECIPE
from atlaspress.conversion.tasks import local_executor


def demo(folder: Path | str = "atlaspress-demo", *, quiet: bool = False) -> list[AtlasFolder]:
    """Generate the specimens in `folder`, each with its recipe, and build their atlases.

    Specimens that are there already are kept, with any change to their recipes.
    """
    writers = {Path(folder).absolute() / name: write for name, write in _WRITERS.items()}
    absent = [home for home in writers if not (home / RECIPE).is_file()]
    for home in (home for home in absent if home.exists()):
        raise InputError(f"{home} exists and is not a specimen. Give the demo another folder.")
    with (
        local_executor(len(writers)) as executor,
        progress("Generating the specimens", len(absent), quiet=quiet) as advance,
    ):
        for job in [executor.submit(partial(_generate, writers[home], home)) for home in absent]:
            job.result()
            advance()
    return [build(home / RECIPE, home / "atlas", quiet=quiet) for home in writers]


def _generate(write: Callable[[Path], Path], home: Path) -> None:
    unfinished = home.with_name(f"{PARTIAL}{home.name}")
    shutil.rmtree(unfinished, ignore_errors=True)
    write(unfinished)
    unfinished.rename(home)


def _write_olfactory(folder: Path) -> Path:
    from atlaspress.conversion.specimens.olfactory import write_olfactory

    model = Path(str(files("atlaspress.conversion.specimens") / "olfactory.onnx"))
    return write_olfactory(folder, model=model)


def _write_cortex(folder: Path) -> Path:
    from atlaspress.conversion.specimens.cortex import write_cortex

    return write_cortex(folder)


_WRITERS = {"olfactory": _write_olfactory, "cortex": _write_cortex}
