"""Slides that hold several sections: each scene of each file becomes one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mode

from atlaspress.conversion.series.formats import open_stack
from atlaspress.conversion.series.stacks import Request, SeveralPicturesError, Stack

Scene = tuple[Path, int]  # a file, and one of its pictures, counted from 1


def open_scenes(files: Sequence[Path], request: Request) -> dict[Scene, Stack]:
    """Every picture of some files. One that several files describe is taken once."""
    request = replace(request, dataset=None, one_section=True, scenes=True)
    scenes: dict[Scene, Stack] = {}
    seen: set[str] = set()
    for path in files:
        for number, stack in enumerate(_scenes_of(path, request), 1):
            [plane] = stack.planes
            if plane.stamp not in seen:
                seen.add(plane.stamp)
                named = replace(plane, origin=f"scene {number} of {path}")
                scenes[path, number] = replace(stack, planes=[named])
    return scenes


def number_scenes(scenes: Sequence[Scene], slides: Mapping[int, Path]) -> dict[int, Scene]:
    """Sections from 1, slide by slide. A missing slide leaves a gap of the usual count."""
    held: dict[Path, list[Scene]] = {}
    for scene in scenes:
        held.setdefault(scene[0], []).append(scene)
    usual = mode(map(len, held.values()))
    numbered: dict[int, Scene] = {}
    section, expected = 1, min(slides)
    for slide, path in slides.items():
        section += usual * (slide - expected)
        numbered |= dict(enumerate(held[path], section))
        section, expected = section + len(held[path]), slide + 1
    return numbered


def _scenes_of(path: Path, request: Request) -> list[Stack]:
    try:
        return [open_stack(path, request)]
    except SeveralPicturesError as several:
        return [open_stack(path, replace(request, dataset=name)) for name in several.names]
