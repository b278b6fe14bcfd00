"""Posing a question without giving it away, and judging an answer against the segmentation."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.first_view import FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Floats, apply_affine
from atlaspress.atlas.hierarchy import families
from atlaspress.atlas.manifest import Layer, Structure
from atlaspress.atlas.stored_views import position_nm
from atlaspress.atlas.tours import Question, explain
from atlaspress.atlas.views import (
    EXTRAS,
    State,
    dimensions,
    extras_of,
    layer_to_frame,
    reference_layer,
)
from atlaspress.server.teaching.probing import structures_near
from atlaspress.server.teaching.prose import render_markdown

MARK = "?"  # the text of the pin that a question points at; as a pin, it is anchored to the tissue
NOTHING = "(no structure)"
_CHOICES = 4
_LIT_TINT = 0.65
_TELLING = ("selected", "spotlight", "feature", "caption", "pins")
_MOST_REACH = 0.03  # of the specimen's length: a fingertip, with all of it on a phone's screen
_SURFACE_VOXELS = 1.5  # how far a smoothed mesh may lie from its voxels

_Number = Annotated[float, Field(gt=-1e15, lt=1e15)]


class _Answer(BaseModel):
    choice: str | None = None
    point: tuple[_Number, _Number, _Number] | None = None  # in a view's units
    normal: tuple[_Number, _Number, _Number] | None = None  # of the section; none on a surface
    reach_nm: Annotated[_Number, Field(ge=0)] = 0


@dataclass(frozen=True)
class Verdict:
    given: str
    correct: bool
    point: tuple[float, ...] = ()


def conceal(view: State) -> State:
    """A view without the selection, caption and labels that could give an answer away."""
    extras = {key: value for key, value in extras_of(view).items() if key not in _TELLING}
    if pins := [pin | {"text": ""} for pin in _pins(view) if pin.get("text") != MARK]:
        extras["pins"] = pins
    return {key: value for key, value in view.items() if key != "title"} | {EXTRAS: extras}


@dataclass(frozen=True)
class Quiz:
    """One question in one build of an atlas."""

    atlas: AtlasFolder
    question: Question
    layer: Layer
    target: Structure

    @classmethod
    def of(cls, question: Question | None, atlas: AtlasFolder) -> Self | None:
        """None for no question, and for one whose structure has gone."""
        found = question and question.target(atlas.manifest)
        return cls(atlas, question, *found) if question and found else None

    @property
    def heading(self) -> str:
        return f"{'Find' if self.question.kind == 'tap' else 'Name'}: {self.target.name}"

    @property
    def solution(self) -> dict[str, Any]:
        """What is shown once the question has been answered."""
        return {
            "structure": {"layer": self.layer.name, "id": self.target.id, "name": self.target.name},
            "html": render_markdown(self.question.explanation),
        }

    def pose(self, view: State, *, live: bool) -> tuple[State, dict[str, Any]]:
        """The view and the question as students get them.

        A structure to be named is marked by a point. Lacking one, it is lit up. But that would tell
        a live class its id, and does not show on sections of labels alone. There a section through
        it is shown, with a mark.
        """
        shown = conceal(view)
        if self.question.kind == "tap":
            return shown, {"kind": "tap", "name": self.target.name}
        pins = (pin for pin in _pins(view) if pin.get("text") == MARK)
        mark = position_nm(view | {"position": next(pins, {}).get("point")}, self.atlas)
        imaged = any(layer.kind == "image" for layer in self.atlas.manifest.layers)
        if mark is None and (live or not (imaged or view.get("layout") == "3d")):
            mark = self._centre(self.layer, self.target)
            shown = self._section_through(shown, mark)
        elif mark is None:
            ref = {"layer": self.layer.name, "id": self.target.id}
            in_view = view.get("layout") == "3d" or extras_of(view).get("spotlight")
            shown[EXTRAS] |= {"selected": ref, "spotlight": True} if in_view else {"feature": ref}
            shown[EXTRAS]["tint"] = _LIT_TINT  # the author may have taken the colours off
        point = None if mark is None else (mark / self._unit_nm).tolist()
        return shown, {"kind": "name", "choices": self._choices(mark), "mark": point}

    def judge(self, sent: object) -> Verdict:
        try:
            answer = _Answer.model_validate(sent)
        except ValidationError as error:
            raise explain(error, "The answer") from None
        if self.question.kind == "name":
            if answer.choice not in {one.name for _, one in self._structures}:
                raise InputError("The answer's 'choice' must be one of the names on offer.")
            return Verdict(answer.choice, answer.choice == self.target.name)
        if answer.point is None:
            raise InputError("The answer needs the 'point' that was tapped.")
        touch = self.atlas, answer.point * self._unit_nm, *self._probe(answer)
        accepted = self.accepted()
        finds = structures_near(*touch, layers={layer for layer, _ in accepted})
        if any((find.layer.name, find.structure.id) in accepted for find in finds):
            return Verdict(self.target.name, True, answer.point)
        finds = structures_near(*touch)
        return Verdict(finds[0].structure.name if finds else NOTHING, False, answer.point)

    def accepted(self) -> set[tuple[str, int]]:
        """The layer and id of each structure that bears the name asked for, and of its parts."""
        return {
            (layer.name, member)
            for layer, one in self._structures
            if one.name == self.target.name
            for member in families(layer.structures)[one.id]
        }

    @property
    def _structures(self) -> list[tuple[Layer, Structure]]:
        layers = self.atlas.manifest.layers
        return [(layer, one) for layer in layers for one in layer.structures if one.inside_nm]

    @property
    def _unit_nm(self) -> Floats:
        return np.array(reference_layer(self.atlas.manifest).voxel_size_nm)

    def _centre(self, layer: Layer, structure: Structure) -> Floats:
        return apply_affine(layer_to_frame(self.atlas.manifest, layer), structure.inside_nm or ())

    def _probe(self, answer: _Answer) -> tuple[float, Floats | None]:
        length_nm = np.multiply(self.layer.size_xyz, self.layer.voxel_size_nm).max()
        reach_nm = min(answer.reach_nm, _MOST_REACH * float(length_nm))
        if answer.normal and any(answer.normal):
            return reach_nm, np.array(answer.normal)
        return max(reach_nm, _SURFACE_VOXELS * max(self.layer.voxel_size_nm)), None

    def _section_through(self, view: State, point_nm: Floats) -> State:
        panel = FirstView.of(self.atlas.manifest).native_panel
        return {
            "dimensions": dimensions(self.atlas.manifest),
            "position": (point_nm / self._unit_nm).tolist(),
            "layout": panel,
            EXTRAS: {key: view[EXTRAS][key] for key in ("images", "tint") if key in view[EXTRAS]},
        }

    def _choices(self, mark_nm: Floats | None) -> list[str]:
        """The right name and those of its neighbours, in an order that tells nothing."""
        manifest, also_right = self.atlas.manifest, self.accepted()
        if mark_nm is not None:
            finds = structures_near(self.atlas, mark_nm, 0, np.array([0.0, 0, 1]))
            also_right |= {(find.layer.name, find.structure.id) for find in finds}
        barred = {
            one.name
            for layer in manifest.layers
            for family in [families(layer.structures)]
            for one in layer.structures
            if any((layer.name, member) in also_right for member in family[one.id])
        }
        others = [(layer, one) for layer, one in self._structures if one.name not in barred]
        others = [(layer, one) for layer, one in others if self.target.unnamed or not one.unnamed]
        here = self._centre(self.layer, self.target)
        frames = {layer.name: layer_to_frame(manifest, layer) for layer in manifest.layers}

        def remoteness(other: tuple[Layer, Structure]) -> tuple[bool, float]:
            layer, one = other
            there = apply_affine(frames[layer.name], one.inside_nm or ())
            return bool(one.voxels) != bool(self.target.voxels), float(np.linalg.norm(there - here))

        names = dict.fromkeys(one.name for _, one in sorted(others, key=remoteness))
        return sorted([self.target.name, *list(names)[: _CHOICES - 1]], key=str.casefold)


def _pins(view: State) -> list[State]:
    pins = extras_of(view).get("pins")
    return [pin for pin in pins if isinstance(pin, dict)] if isinstance(pins, list) else []
