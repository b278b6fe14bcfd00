"""Pictures too large to hold, decoded from top to bottom by libvips."""

from collections.abc import Iterator
from pathlib import Path

from atlaspress.conversion.series.raw import PIECE_BYTES


def streamed_rows(path: Path) -> Iterator[bytes]:
    """The plain pixels of a PNG, JPEG or TIFF file, a band of rows at a time."""
    import pyvips

    pyvips.cache_set_max(0)  # its cache knows files by name alone, and keeps them open
    picture = pyvips.Image.new_from_source(
        pyvips.Source.new_from_file(str(path)),
        "",
        access="sequential",
        fail_on="error",
        unlimited=True,
    )
    region = pyvips.Region.new(picture)
    rows = max(1, PIECE_BYTES // (picture.width * picture.bands))
    for top in range(0, picture.height, rows):
        yield region.fetch(0, top, picture.width, min(rows, picture.height - top))
