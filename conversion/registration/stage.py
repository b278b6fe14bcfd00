"""The registration stage: from the series on the sections to one transform for each section."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from markupsafe import Markup

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.geometry import Array
from atlaspress.atlas.transforms import Transform, write_transforms
from atlaspress.conversion.fingerprints import file_stamp, fingerprint
from atlaspress.conversion.registration.outcome import Outcome
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.warping import PaddedSection, WarpedSection
from atlaspress.conversion.reports.page import write_page
from atlaspress.conversion.sections import Section, Series
from atlaspress.conversion.series.settings import GeometrySettings, SourceSettings
from atlaspress.conversion.workshop import Workshop


@dataclass(frozen=True)
class Registration:
    """How the sections lie in the atlas."""

    size_nm: tuple[float, float]  # of the atlas's plane, x and y; zero if it is that of the scans
    excluded: dict[int, str]  # left out, with the reason
    flagged: dict[int, str] = field(default_factory=dict)  # kept, with what was found or done
    transforms: str | None = None  # the address of their part
    folder: Path | None = None  # where that part lies during the build
    moved: frozenset[int] = frozenset()  # the sections whose transform is not the identity
    # By a layer's name, then by section:
    backgrounds: Mapping[str, Mapping[int, tuple[float, ...]]] = field(default_factory=dict)
    curves: Mapping[str, dict[int, Array]] = field(default_factory=dict)
    report: Sequence[Markup] = ()

    def align(self, series: Series) -> Series:
        """A series as it lies in the atlas: of one shape, and resampled only when it is read."""
        columns, rows = (
            math.ceil(size / pixel - 1e-3)
            for size, pixel in zip(self.size_nm, series.pixel_size_nm, strict=True)
        )
        shape = (rows, columns) if any(self.size_nm) else series.shape
        sections = {
            number: self._place(series, number, (*shape, series.channels))
            for number in series.sections
            if number not in self.excluded
        }
        if not sections:
            raise InputError(
                f"Every section of layer '{series.name}' is left out. "
                "Check 'exclude' under [sections]."
            )
        return replace(series, sections=sections)

    def tones(self, series: Series) -> dict[int, Array]:
        """For each section, `(channels, 2, knots)`: data values, and what evens their staining."""
        return self.curves.get(series.name, {})

    def write_report(self, path: Path) -> bool:
        """Write the HTML report, if anything was registered."""
        if self.report:
            write_page(path, "Registration", self.report)
        return bool(self.report)

    def _place(self, series: Series, number: int, shape: tuple[int, int, int]) -> Section:
        scan = series.sections[number]
        if number not in self.moved and scan.shape == shape:
            return scan
        if self.folder is None or not (number in self.moved or any(self.size_nm)):
            return PaddedSection.like(scan, shape=shape, stamp=fingerprint(scan, shape), scan=scan)
        fill = self.backgrounds.get(series.name, {}).get(number, (0.0,) * series.channels)
        return WarpedSection.like(
            scan,
            shape=shape,
            stamp=fingerprint(scan, shape, self.transforms, number, fill, series.pixel_size_nm),
            scan=scan,
            transforms=self.folder,
            number=number,
            pixel_size_nm=series.pixel_size_nm,
            fill=fill,
            labels=series.labels,
        )


def register(
    images: Sequence[Series],
    labels: Sequence[Series],
    settings: RegistrationSettings,
    workshop: Workshop,
) -> Registration:
    """Align the sections that these series share."""
    layers = [*images, *labels]
    numbers = {number for layer in layers for number in layer.sections}
    excluded = {n: "excluded by the recipe" for n in settings.exclude if n in numbers}
    if settings.method == "none" or numbers <= excluded.keys():
        return _as_scanned(layers, sorted(numbers), excluded, settings.flip, workshop)
    kept = numbers - excluded.keys()
    matched = [own for layer in images or labels if (own := layer.only(kept)).sections]
    address, outcome = _registered(matched, _guides(labels, settings.guides), settings, workshop)
    names = [layer.name for layer in matched if not layer.labels]
    unmatched = kept.difference(*(layer.sections for layer in matched))
    excluded |= dict.fromkeys(unmatched, "it has no image to be registered by")
    excluded |= {n: finding.reason for n, finding in outcome.findings.items() if finding.left_out}
    return Registration(
        size_nm=outcome.size_nm,
        excluded=dict(sorted(excluded.items())),
        flagged={n: f.reason for n, f in outcome.findings.items() if not f.left_out},
        transforms=address,
        folder=workshop.root / address,
        moved=outcome.moved,
        backgrounds=dict(zip(names, outcome.backgrounds, strict=False)),
        curves=dict(zip(names, outcome.curves, strict=False)) if settings.even_staining else {},
        report=outcome.report,
    )


def _registered(
    layers: Sequence[Series],
    guides: Sequence[Series],
    settings: RegistrationSettings,
    workshop: Workshop,
) -> tuple[str, Outcome]:
    """The part that holds the transforms, from the cache unless an input has changed."""
    # Asked for on every build, so that the matches outlast builds that do not need them.
    matches = workshop.folder("matches")
    reference = _open_reference(settings, layers[0], workshop)
    if settings.landmarks and not settings.landmarks.is_file():
        raise InputError(
            f"The landmarks table {settings.landmarks} does not exist. Check its path."
        )
    landmarks = settings.landmarks and file_stamp(settings.landmarks)

    def make(out: Path, scratch: Path) -> Outcome:
        from atlaspress.conversion.registration.matching import Matcher
        from atlaspress.conversion.registration.run import run_registration

        matcher = Matcher(workshop, matches)
        return run_registration(layers, guides, reference, settings, matcher, out, scratch)

    inputs = layers, guides, reference, landmarks, settings.method, settings.flip, settings.keep
    return workshop.part("transforms", inputs, make)


def _guides(labels: Sequence[Series], names: Sequence[str]) -> list[Series]:
    known = {name for layer in labels for name in (layer.name, layer.name.partition("/")[0])}
    for name in names:
        if name not in known:
            advice = suggestion(name, known) if known else "Add one, or remove 'guides'."
            raise InputError(f"The guide '{name}' is not a label layer on the sections. {advice}")
    return [s for s in labels if s.name in names or s.name.partition("/")[0] in names]


def _open_reference(
    settings: RegistrationSettings, layer: Series, workshop: Workshop
) -> Series | None:
    if settings.reference is None:
        return None
    from atlaspress.conversion.series.sources import open_sources

    source = SourceSettings.model_construct(**dict(settings.reference))
    like_sections = GeometrySettings.model_construct(
        pixel_size=layer.pixel_size_nm, spacing=layer.spacing_nm
    )
    return open_sources({"reference": source}, {}, like_sections, workshop)["reference"]


def _as_scanned(
    layers: Sequence[Series],
    numbers: Sequence[int],
    excluded: dict[int, str],
    flip: Sequence[int],
    workshop: Workshop,
) -> Registration:
    """Every section where it is, but for those that the recipe mirrors."""
    widths_nm = {
        number: layer.sections[number].shape[1] * layer.pixel_size_nm[0]
        for layer in reversed(layers)
        for number in flip
        if number in layer.sections
    }
    if not widths_nm:
        return Registration((0.0, 0.0), excluded)
    transforms = dict.fromkeys(numbers, Transform()) | {
        number: Transform(np.array([[-1, 0, width], [0, 1, 0], [0, 0, 1]], float))
        for number, width in widths_nm.items()
    }
    address, _ = workshop.part(
        "transforms", (numbers, widths_nm), lambda out, _: write_transforms(out, transforms)
    )
    return Registration(
        (0.0, 0.0), excluded, {}, address, workshop.root / address, frozenset(widths_nm)
    )
