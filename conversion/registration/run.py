"""One registration from start to end: read, align, store, even out and report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from atlaspress.atlas.transforms import write_transforms
from atlaspress.conversion.registration.alignment import Aligner
from atlaspress.conversion.registration.framing import frame
from atlaspress.conversion.registration.landmarks import Landmarks
from atlaspress.conversion.registration.matching import Matcher
from atlaspress.conversion.registration.outcome import Outcome
from atlaspress.conversion.registration.reference import follow_reference
from atlaspress.conversion.registration.report import compose_report
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.shelves import Stack
from atlaspress.conversion.registration.tones import tone_curves
from atlaspress.conversion.sections import Series


def run_registration(
    layers: Sequence[Series],
    guides: Sequence[Series],
    reference: Series | None,
    settings: RegistrationSettings,
    matcher: Matcher,
    out: Path,
    scratch: Path,
) -> Outcome:
    """Register the sections of `layers`, and write their transforms to `out`."""
    numbers = sorted({number for layer in layers for number in layer.sections})
    landmarks = (
        Landmarks.read(settings.landmarks, layers[0]) if settings.landmarks else Landmarks({})
    )
    matcher.survey(layers, guides, numbers)
    stack = Stack(scratch)
    aligner = Aligner(stack, matcher, settings, landmarks)
    aligner.align_sound()
    if reference:
        follow_reference(stack, reference, layers[0].spacing_nm, matcher)
    aligner.add_bridged()
    findings = aligner.remarks()
    kept = [n for n in numbers if not (n in findings and findings[n].left_out)]
    size_nm = frame(stack, {n: matcher.sketches[n] for n in kept}, layers[0].pixel_size_nm)
    write_transforms(out, stack)
    tones = [
        {n: tone for n in kept if (tone := matcher.sketches[n].tones[index])}
        for index in range(len(layers))
    ]
    report = compose_report(matcher, out, kept, size_nm, findings, layers[0], settings.method)
    matcher.forget_unused()
    return Outcome(
        size_nm,
        findings,
        frozenset(
            n for n, t in stack.items() if t.grid_nm is not None or (t.affine != np.eye(3)).any()
        ),
        [{n: tuple(tone.background.tolist()) for n, tone in own.items()} for own in tones],
        [tone_curves(own) if own else {} for own in tones],
        report,
    )
