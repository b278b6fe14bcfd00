"""The build cache: a folder beside the atlas, which one build at a time may use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.atlas.files import delete
from atlaspress.conversion.publishing import remove_stale
from atlaspress.conversion.workshop import Workshop

_TAG = "CACHEDIR.TAG"  # backup programs skip a folder that holds this
_TAG_TEXT = (
    "Signature: 8a477f597d28d172789f06886806bc55\n"
    "# Atlaspress keeps finished work here, so that the next build redoes only what changed.\n"
    "# The atlas does not need it: delete this folder whenever no build is running.\n"
)


@contextmanager
def claim_cache(atlas: Path) -> Iterator[Path]:
    """The cache of an atlas, locked against other builds until the block or the process ends."""
    from filelock import FileLock, Timeout

    cache = atlas.with_name(f"{atlas.name}.cache")
    if cache.exists() and not (cache / _TAG).exists() and any(cache.iterdir()):
        raise InputError(f"{cache} is needed for the build cache, but holds other files. Move it.")
    cache.mkdir(parents=True, exist_ok=True)
    (cache / _TAG).write_text(_TAG_TEXT)
    lock = FileLock(cache / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise AtlaspressError(
            f"Another build is writing {atlas}. Wait for it to end, or give -o another folder."
        ) from None
    try:
        yield cache
    finally:
        lock.release()


def prune_cache(workshop: Workshop) -> None:
    """Delete what the build that just ended did not use, so that the cache stays bounded."""
    for stage in list((workshop.cache / "stages").iterdir()):
        if stage not in workshop.used:
            delete(stage)
    remove_stale(workshop.root, set(workshop.sealed))
