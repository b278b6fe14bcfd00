"""Publishing the tour files that a recipe names."""

from collections.abc import Sequence
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.files import write_json
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.tours import TOURS_FILE, Tour, read_tour
from atlaspress.conversion.workshop import Workshop


def read_tours(paths: Sequence[Path]) -> dict[Path, Tour]:
    """The tours in some files. It needs no atlas, so a build can check them before it starts."""
    tours = {path: read_tour(path) for path in paths}
    files: dict[str, Path] = {}
    for path, tour in tours.items():
        if (first := files.setdefault(tour.id, path)) != path:
            raise InputError(
                f"{first} and {path} both have the id '{tour.id}'. Take one out of the recipe's "
                "tours, or change its id."
            )
    return tours


def publish_tours(paths: Sequence[Path], atlas: AtlasFolder, workshop: Workshop) -> str:
    """The address of the part that holds the tours."""
    tours = read_tours(paths)
    for path, tour in tours.items():
        tour.check_views(atlas, str(path))
        for number, step in enumerate(tour.steps, 1):
            if step.question and not step.question.target(atlas.manifest):
                workshop.say(
                    f"{path}, step {number} asks for '{step.question.name}', which this atlas "
                    "does not hold. The step is shown without its question."
                )
    content = [tour.to_json() for tour in tours.values()]
    return workshop.part("tours", content, lambda out, _: write_json(out / TOURS_FILE, content))[0]
