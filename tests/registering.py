"""Registers generated slides in memory, and scores the result against their truth."""

import numpy as np

from atlaspress.atlas.transforms import read_transform
from atlaspress.conversion.registration.settings import RegistrationSettings
from atlaspress.conversion.registration.stage import register
from benchmarks.mismounting import errors
from tests.series import series_of

PIXEL_NM = 1000.0


def registered(scans, workshop, labels=(), **settings):
    settings = RegistrationSettings.model_validate({"register": "elastic", **settings})
    return register([series_of(scans)], labels, settings, workshop)


def in_atlas(registration, number, points):
    transform = read_transform(registration.folder, number)
    return transform.to_atlas((np.asarray(points) + 0.5) * PIXEL_NM) / PIXEL_NM - 0.5


def errors_of(registration, slides, without=()):
    found = {n: in_atlas(registration, n, p) for n, p in slides.tracked.items() if n not in without}
    return errors(slides.truth, found)


def mirror(slides, number):
    slides.scans[number] = slides.scans[number][:, ::-1].copy()
    slides.tracked[number][:, 0] = slides.scans[number].shape[1] - 1 - slides.tracked[number][:, 0]


def half_turn(slides, number):
    slides.scans[number] = slides.scans[number][::-1, ::-1].copy()
    slides.tracked[number] = (
        np.array(slides.scans[number].shape[1::-1]) - 1 - slides.tracked[number]
    )
