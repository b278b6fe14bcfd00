"""Tours: views in order, with text and questions. Files, atlases and the database hold one form."""

import json
import re
import unicodedata
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, FiniteFloat, ValidationError

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.manifest import Layer, Manifest, Record, Structure
from atlaspress.atlas.names import folder_name
from atlaspress.atlas.spreadsheets import read_text
from atlaspress.atlas.stored_views import STORED_VERSION, clean_view, restore_view, store_view
from atlaspress.atlas.texts import clean_text
from atlaspress.atlas.views import State

TOUR_FORMAT = "atlaspress-tour"
TOUR_VERSION = 1
TOURS_FILE = "tours.json"  # in an atlas's part: a list of tours
MOST_STEPS = 200
MOST_TOUR_BYTES = 2_000_000

Id = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,63}$")]
Title = Annotated[str, AfterValidator(partial(clean_text, what="title", most=200))]
Markdown = Annotated[str, AfterValidator(partial(clean_text, what="text", most=5000))]


class _Part(Record):
    model_config = ConfigDict(extra="forbid")


class Question(_Part):
    """Asks for a structure: to tap it, given its name, or to name it, given where it is."""

    kind: Literal["tap", "name"]
    layer: Title
    id: int
    name: Annotated[str, AfterValidator(partial(clean_text, what="name", most=1000))]
    explanation: Markdown = ""  # shown with the answer

    def target(self, manifest: Manifest) -> tuple[Layer, Structure] | None:
        """The structure in this build, which may have renumbered, moved or renamed it."""
        matches = [
            ((one.name == self.name, layer.name == self.layer, one.id == self.id), layer, one)
            for layer in manifest.layers
            for one in layer.structures
            if one.inside_nm
            and (one.name == self.name or (layer.name, one.id) == (self.layer, self.id))
        ]
        return max(matches, key=lambda match: match[0])[1:] if matches else None


class Anchoring(_Part):
    """What ties a step's view to the tissue. See `stored_views`."""

    version: Annotated[int, Field(le=STORED_VERSION)]
    layer: str
    anchors: tuple[tuple[FiniteFloat, FiniteFloat, FiniteFloat, int | None], ...]
    geometry: str


class Step(_Part):
    id: Id  # in the step's link, which therefore outlasts a new order
    title: Title = ""
    text: Markdown = ""
    view: State = Field(default_factory=dict)
    anchoring: Anchoring | None = None
    turn: bool = False  # whether the 3D view swings round after the camera has arrived
    question: Question | None = None

    def anchored(self, atlas: AtlasFolder) -> Self:
        """This step, whose view was taken in `atlas`, made to outlast a rebuild."""
        stored = store_view(self.view, atlas)
        view = stored.pop("state")
        return self.model_copy(update={"view": view, "anchoring": Anchoring(**stored)})

    def view_in(self, atlas: AtlasFolder) -> State:
        """The view that shows this step's tissue in the atlas as it is now."""
        view = clean_view(self.view, atlas.manifest.id)
        if not self.anchoring:
            return view
        try:
            return restore_view(self.anchoring.model_dump() | {"state": view}, atlas)
        except ValueError:
            raise InputError(
                "The view's points do not match its 'anchoring'. After editing a view by hand, "
                "delete that key."
            ) from None


class Tour(_Part):
    format: Literal["atlaspress-tour"] = "atlaspress-tour"
    version: int = TOUR_VERSION
    id: Id
    title: Title
    steps: Annotated[tuple[Step, ...], Field(max_length=MOST_STEPS)] = ()

    def to_json(self) -> dict[str, Any]:
        steps = [step.model_dump(exclude_defaults=True) for step in self.steps]
        return self.model_dump(exclude={"steps"}) | {"steps": steps}

    def to_file(self) -> bytes:
        text = json.dumps(self.to_json(), indent=2, ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace")  # half an emoji, in a cut caption

    def check_views(self, atlas: AtlasFolder, origin: str) -> None:
        """Refuse a tour with a view that this atlas cannot show."""
        for number, step in enumerate(self.steps, 1):
            try:
                step.view_in(atlas)
            except InputError as error:
                raise InputError(f"{origin}, step {number}: {error}") from None


def tour_id(title: str) -> str:
    """The nearest thing to a title that can stand in a link."""
    plain = unicodedata.normalize("NFKD", title.lower()).encode("ascii", "ignore").decode()
    name = "-".join(re.findall("[a-z0-9]+", plain))[:48].strip("-") or "tour"
    return name if folder_name(name) == name else f"{name}-tour"


def parse_tour(content: object, origin: str) -> Tour:
    """The tour in parsed JSON, which messages call `origin`."""
    if not isinstance(content, dict) or content.get("format") != TOUR_FORMAT:
        raise InputError(f"{origin} is not a tour. Use the file that a tour's Download gives.")
    if isinstance(version := content.get("version"), int) and version > TOUR_VERSION:
        raise InputError(
            f"{origin} has tour version {version}, and this Atlaspress reads up to "
            f"{TOUR_VERSION}. Update Atlaspress."
        )
    try:
        tour = Tour.model_validate(content)
    except ValidationError as error:
        raise explain(error, origin) from None
    if folder_name(tour.id) != tour.id:  # a static site keeps each tour in a folder
        raise InputError(f"{origin}: the id '{tour.id}' is reserved. Choose another.")
    for step_id, count in Counter(step.id for step in tour.steps).items():
        if count > 1:
            raise InputError(f"{origin}: {count} steps have the id '{step_id}'. Change one.")
    return tour


def read_tour(path: Path) -> Tour:
    if path.is_file() and path.stat().st_size > 4 * MOST_TOUR_BYTES:  # a file is indented
        raise InputError(f"{path} is larger than a tour may be. Split it into several tours.")
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a whole tour file ({error}). Download it again.") from None
    return parse_tour(content, str(path))


def built_tours(atlas: AtlasFolder) -> list[Tour]:
    """The tours that the atlas's recipe names."""
    if not atlas.manifest.tours:
        return []
    file = atlas.path / atlas.manifest.tours / TOURS_FILE
    return [parse_tour(content, str(file)) for content in json.loads(file.read_bytes())]


def explain(error: ValidationError, origin: str) -> InputError:
    """The first fault in a tour or an answer, with steps counted from one."""
    fault = error.errors()[0]
    place = list(fault["loc"])
    if place[:1] == ["steps"] and place[1:]:
        place[:2] = [f"step {int(place[1]) + 1}"]
    reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return InputError(f"{', '.join(map(str, [origin, *place]))}: {reason}.")
