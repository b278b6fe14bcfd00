"""What registering a series yields besides its transforms. An unchanged build reads only this."""

from dataclasses import dataclass

from markupsafe import Markup

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.registration.findings import Finding


@dataclass(frozen=True)
class Outcome:
    size_nm: tuple[float, float]  # of the atlas's plane: x, y
    findings: dict[int, Finding]
    moved: frozenset[int]  # the sections whose transform is not the identity
    # For each matched layer, by section:
    backgrounds: list[dict[int, tuple[float, ...]]]
    curves: list[dict[int, Array]]
    report: list[Markup]
