"""The viewer in a headless Chromium, with a server of its own that lasts as long as it does."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image
from playwright import sync_api as playwright
from werkzeug.serving import WSGIRequestHandler, make_server

from atlaspress.atlas.errors import AtlaspressError
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.lineage import filing_key
from atlaspress.server.access import COOKIE_PREFIX
from atlaspress.server.application import create_application
from atlaspress.server.client import asset_folder
from atlaspress.server.database import open_database, sqlite_url

_LAYOUT_HEIGHT = 720  # CSS pixels; a taller picture gets finer pixels, not smaller text
_PATIENCE_MS = 180_000
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_START = """async ([module, captions]) => {
  window.movie = await (await import(module)).prepare(atlaspress, captions);
}"""
_CALL = """([name, argument, ms]) => Promise.race([
  movie[name](argument),
  new Promise((_, fail) => setTimeout(fail, ms, new Error("the view did not load"))),
])"""


@dataclass(frozen=True)
class Studio:
    """`static/teaching/movie.js`, from Python."""

    page: playwright.Page
    size: tuple[int, int]

    def call(self, name: str, argument: object = None) -> Any:
        return self.page.evaluate(_CALL, [name, argument, _PATIENCE_MS])

    def frame(self, share: float = 1) -> Image.Image:
        """The picture at a share of the way to the view last aimed at, with all its data."""
        self.call("frame", share)
        if self.page.locator("#notices p").count():
            raise AtlaspressError("Part of the atlas could not be read. Run 'atlaspress check'.")
        picture = Image.open(io.BytesIO(self.page.screenshot())).convert("RGB")
        return picture.resize(self.size, Image.Resampling.LANCZOS)  # by a pixel, if at all


@contextmanager
def open_studio(atlas: AtlasFolder, size: tuple[int, int], *, captions: bool) -> Iterator[Studio]:
    scale = max(1.0, size[1] / _LAYOUT_HEIGHT)
    viewport: playwright.ViewportSize = {
        "width": round(size[0] / scale),
        "height": round(size[1] / scale),
    }
    with _served(atlas) as (url, secret), playwright.sync_playwright() as driver:
        try:
            context = _launch(driver).new_context(viewport=viewport, device_scale_factor=scale)
            context.set_default_timeout(_PATIENCE_MS)
            context.add_cookies([{"name": f"{COOKIE_PREFIX}render", "value": secret, "url": url}])
            page = context.new_page()
            page.goto(f"{url}/v/{atlas.manifest.id}/?embed")
            page.wait_for_function("window.atlaspress || document.querySelector('.still-only')")
            if page.locator(".still-only").count():
                raise AtlaspressError("This Chromium cannot draw in 3D (WebGL 2). Update it.")
            page.evaluate(_START, [f"/{asset_folder()}/teaching/movie.js", captions])
            yield Studio(page, size)
        except playwright.Error as error:
            raise AtlaspressError(
                f"The browser failed: {error.message.splitlines()[0]}. Try a smaller --size."
            ) from error


def _launch(driver: playwright.Playwright) -> playwright.Browser:
    """The browser that ATLASPRESS_CHROMIUM names; or one on the path, Playwright's, or Chrome."""
    named = os.environ.get("ATLASPRESS_CHROMIUM")
    path = named or next(filter(None, map(shutil.which, _BROWSERS)), None)
    # Without the flag, a machine with no graphics card has no WebGL.
    arguments = ["--enable-unsafe-swiftshader", "--disable-lcd-text"]
    for channel in (None,) if path else (None, "chrome", "msedge"):
        try:
            return driver.chromium.launch(executable_path=path, channel=channel, args=arguments)
        except playwright.Error:
            continue
    problem = f"The browser {path} did not start" if path else "Rendering needs Chrome or Chromium"
    raise AtlaspressError(
        f"{problem}. Run 'playwright install chromium', or name one in ATLASPRESS_CHROMIUM."
    )


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


@contextmanager
def _served(atlas: AtlasFolder) -> Iterator[tuple[str, str]]:
    """The address of a server on loopback, and the secret that opens a private atlas there."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        database = sqlite_url(Path(folder) / "render.sqlite")
        open_database(database).dispose()
        application = create_application([str(atlas.path)], "http://127.0.0.1", database)
        stack.callback(application.server.database.dispose)
        server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=_Quiet)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(server.shutdown)
        secret = application.server.keys.issue("reviewer", atlas=filing_key(atlas.manifest))
        yield f"http://127.0.0.1:{server.port}", secret
