"""`render`: a picture of a view, or a movie of a tour, drawn by the viewer itself."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import sqlalchemy as sa

from atlaspress.atlas.errors import AtlaspressError, InputError, require_extra
from atlaspress.atlas.files import replacing
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.stored_views import clean_view, restore_view
from atlaspress.atlas.tours import Step, Tour, read_tour
from atlaspress.atlas.views import State as View
from atlaspress.server.hosting.mirror import Progress, no_progress
from atlaspress.server.link_store import LinkStore
from atlaspress.server.state import State
from atlaspress.server.teaching.presenting import present_step
from atlaspress.server.teaching.shelf import Shelf

if TYPE_CHECKING:
    from PIL.Image import Image

    from atlaspress.server.teaching.studio import Studio

_SIDES = range(200, 7681)
_FRAME_RATES = range(1, 61)
_FLIGHT_S, _SWING_S = 1.5, 6.0
_LEAST_HOLD_S, _MOST_HOLD_S = 2.0, 20.0
_LETTERS_PER_S = 20  # the pace of subtitles for adults


def render(
    atlas: Path | str,
    output: Path | str,
    *,
    link: str | None = None,
    tour: Path | str | None = None,
    step: int | None = None,
    size: str | tuple[int, int] = (1280, 720),
    fps: int = 24,
    captions: bool = True,
    state: Path | str | None = None,
    database: str | None = None,
    progress: Progress = no_progress,
) -> Path:
    """Write a .png of a `link`, of a `tour`'s `step` or of the first view, or an .mp4 of a `tour`.

    A `link` is one from Share, short or long. A `tour` is a tour file or a tour's id. Short links,
    and tours that the recipe does not name, are found in the server's `state` or `database`.
    """
    folder, target, size = AtlasFolder.open(atlas), Path(output), _parse_size(size)
    movie = _is_movie(target, size, fps)
    if link and (tour or movie):
        raise InputError("A link is one view, and makes a .png. Give either --link or --tour.")
    if not tour and (movie or step is not None):
        raise InputError("A movie or a --step needs --tour, a tour's file or id.")
    with ExitStack() as stack:
        place = State.locate(state, database)
        engine = stack.enter_context(place.open()) if place.exists else None
        if tour:
            steps = _chosen_steps(_find_tour(tour, folder, engine), step, movie)
        else:
            steps = (Step(id="view", view=_linked_view(link, folder, engine) if link else {}),)
    shots = [present_step(one, folder, solved=True) for one in steps]
    require_extra("render", "playwright", "Rendering")
    require_extra("render", "imageio_ffmpeg", "Rendering")
    from atlaspress.server.teaching.studio import open_studio

    with open_studio(folder, size, captions=captions) as studio, replacing(target) as partial:
        if movie:
            _encode(_film(studio, shots, fps, progress), partial, size, fps)
        else:
            studio.call("headFor", shots[0])
            studio.frame().save(partial, "PNG")
    return target


def _parse_size(size: str | tuple[int, int]) -> tuple[int, int]:
    text = size if isinstance(size, str) else "x".join(map(str, size))
    match = re.fullmatch(r"\s*(\d{1,5})\s*[x×X]\s*(\d{1,5})\s*", text)
    if not match or not all(int(side) in _SIDES for side in match.groups()):
        raise InputError(
            f"'{text}' is not a size. Write it as 1920x1080, with sides from {_SIDES[0]} to "
            f"{_SIDES[-1]} pixels."
        )
    return int(match[1]), int(match[2])


def _is_movie(target: Path, size: tuple[int, int], fps: int) -> bool:
    if target.suffix.lower() == ".png":
        return False
    if target.suffix.lower() != ".mp4":
        raise InputError(f"{target} must end in .png for a picture, or in .mp4 for a movie.")
    if size[0] % 2 or size[1] % 2:
        raise InputError(f"A movie cannot be {size[0]}x{size[1]}. Make both sides even.")
    if fps not in _FRAME_RATES:
        raise InputError(f"A movie cannot have {fps} frames a second. Give 1 to 60.")
    return True


def _find_tour(name: Path | str, atlas: AtlasFolder, engine: sa.Engine | None) -> Tour:
    if Path(name).suffix or Path(name).is_file():
        tour = read_tour(Path(name))
        tour.check_views(atlas, str(name))
        return tour
    return Shelf(atlas, engine).require(str(name)).tour


def _chosen_steps(tour: Tour, step: int | None, movie: bool) -> tuple[Step, ...]:
    number = 1 if step is None else step
    if not 1 <= number <= len(tour.steps):
        raise InputError(f"The tour '{tour.id}' has {len(tour.steps)} steps, so no step {number}.")
    return tour.steps if movie and step is None else (tour.steps[number - 1],)


def _linked_view(link: str, atlas: AtlasFolder, engine: sa.Engine | None) -> View:
    if "#!" in link:
        try:
            return clean_view(json.loads(unquote(link.partition("#!")[2])), atlas.manifest.id)
        except (json.JSONDecodeError, RecursionError):
            raise InputError("This link is incomplete. Copy all of it, within quotes.") from None
    if not engine:
        raise InputError(f"To find the link '{link}', give --state the server's state folder.")
    return restore_view(LinkStore(engine).resolve_in(link, atlas).view, atlas)


def _film(
    studio: "Studio", shots: list[dict[str, Any]], fps: int, progress: Progress
) -> Iterator["Image"]:
    def move(seconds: float) -> Iterator["Image"]:
        count = round(seconds * fps)
        return (studio.frame(index / count) for index in range(1, count))

    def hold(already_s: float = 0) -> list["Image"]:
        reading_s = min(_MOST_HOLD_S, studio.call("letters") / _LETTERS_PER_S) - already_s
        return [studio.frame()] * round(max(_LEAST_HOLD_S, reading_s) * fps)

    with progress("Filming the tour", len(shots)) as advance:
        for index, shot in enumerate(shots):
            studio.call("headFor", shot)
            yield from move(_FLIGHT_S if index else 0)
            if shot["turn"]:
                yield studio.frame()
                studio.call("swing")
                yield from move(_SWING_S)
            yield from hold(_SWING_S if shot["turn"] else 0)
            if shot["question"]:
                studio.call("reveal", shot)
                yield from hold()
            advance()


def _encode(frames: Iterator["Image"], path: Path, size: tuple[int, int], fps: int) -> None:
    """H.264 in the form that browsers, phones and slide programs all play."""
    from imageio_ffmpeg import get_ffmpeg_exe

    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {fps} -i -"
    colours = "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p"
    coding = "-c:v libx264 -preset fast -crf 18 -movflags +faststart -loglevel error"
    command = [get_ffmpeg_exe(), *f"{source} {colours} {coding}".split(), str(path.absolute())]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        with suppress(BrokenPipeError):
            for frame in frames:
                encoder.stdin.write(frame.tobytes())
    if encoder.returncode:
        raise AtlaspressError("The movie could not be written. The cause is shown above.")
