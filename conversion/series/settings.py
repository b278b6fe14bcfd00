"""The keys of a recipe that say where a layer's pixels are, and how large."""

from atlaspress.conversion.settings import LengthNm, PixelSizeNm, RecipePath, Settings, UnitNm


class GeometrySettings(Settings):
    """Sizes that the files do not state. They stand in `[sections]`, or in one layer's table."""

    pixel_size: PixelSizeNm | None = None
    spacing: LengthNm | None = None
    unit: UnitNm | None = None


class SourceSettings(GeometrySettings):
    """A layer that is read from files."""

    source: RecipePath | None = None
    table: RecipePath | None = None
