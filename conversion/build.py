"""`build`: starts the workers, and sends the data on its way through `route.py`."""

import errno
from pathlib import Path
from typing import TYPE_CHECKING

from atlaspress.atlas.errors import AtlaspressError
from atlaspress.atlas.units import parse_bytes
from atlaspress.conversion.tasks import open_crew

if TYPE_CHECKING:
    from atlaspress.atlas.folder import AtlasFolder

# Workers import these while this process imports the stages and opens the sources.
_EVERY_BUILD_NEEDS = (
    "atlaspress.conversion.pyramids.feeds",
    "atlaspress.conversion.series.readers.tiff",
    "cv2",
)


def build(
    recipe: Path | str = "atlas.toml",
    output: Path | str = "atlas",
    *,
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    every: int | None = None,
    quiet: bool = False,
) -> "AtlasFolder":
    """Run a recipe's stale stages, and put the atlas in the folder `output`.

    `memory` bounds all processes together, in bytes or as "4GB". `scheduler` is the address of a
    dask.distributed scheduler. `every` builds from every nth section, for a preview.
    """
    atlas = Path(output).resolve()
    budget = parse_bytes(memory) if isinstance(memory, str) else memory
    try:
        with open_crew(workers, budget, scheduler, _EVERY_BUILD_NEEDS) as crew:
            from atlaspress.conversion.route import follow_recipe

            return follow_recipe(Path(recipe), atlas, crew, every, quiet)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise AtlaspressError(
            f"The disk that holds {atlas} takes no more ({error.strerror}). Make room and run the "
            "same command again; finished work is kept, and any earlier atlas is untouched."
        ) from error
