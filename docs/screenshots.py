"""Takes the screenshots in docs/pictures, of the demo: `python -m docs.screenshots ATLAS`."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array
from tests.browser import PHONE, Visit, launched
from tests.serving import serving

PICTURES = Path(__file__).parent / "pictures"
_DESKTOP = {"viewport": {"width": 1100, "height": 700}}
_PATIENCE_MS = 300_000


def _save(name: str, width: int, *screens: Array) -> None:
    gap = np.full((len(screens[0]), 12, 3), 255, np.uint8)
    row = Image.fromarray(np.hstack([part for screen in screens for part in (gap, screen)][1:]))
    row.thumbnail((width, width), Image.Resampling.LANCZOS)
    row.save(PICTURES / f"{name}.jpg", quality=82, optimize=True)


def _open(browser: Any, device: object, url: str) -> Any:
    visit = Visit(browser, device)
    visit.context.set_default_timeout(_PATIENCE_MS)
    return visit.open(url).use("Not now")  # to the tour


def _cut(visit: Any, kind: str) -> Any:
    visit.press(visit.page.get_by_role("group", name="Kind of cut").get_by_text(kind))
    return visit.sharp()


def main(atlas: str) -> None:
    PICTURES.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as state,
        serving(atlas, state=state) as server,
        launched() as browser,
    ):
        url = f"{server.url}/v/{AtlasFolder.open(atlas).manifest.id}/"
        visit = _open(browser, _DESKTOP, url)
        _save("viewer", 1100, visit.screen())
        cut = _cut(visit.use("Cut"), "Cut").screen(visit.pane())
        _cut(visit, "Book").slide("Opening", 130)
        _save("cuts", 1000, cut, visit.sharp().screen(visit.pane()))
        visit.context.close()

        visit = _open(browser, PHONE, url)
        section = visit.screen()
        named = visit.use("Structures", "Olfactory bulbs", "3D").sharp().screen()
        _save("phone", 900, section, named, _cut(visit.use("Close", "Cut"), "Slab").screen())


if __name__ == "__main__":
    main(sys.argv[1])
