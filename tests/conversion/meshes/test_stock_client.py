import base64
import io

import neuroglancer
import numpy as np
import pytest
from PIL import Image

from tests.browser import PATIENCE_MS, centre_of, hued
from tests.phantom import BALL, VOXEL_UM

DRAW = "() => { viewer.display.draw(); return viewer.display.canvas.toDataURL(); }"


@pytest.fixture
def stock_viewer():
    yield neuroglancer.Viewer()
    neuroglancer.stop()


@pytest.mark.browser
def test_stock_neuroglancer_draws_a_mesh_on_its_label(chromium, phantom_server, stock_viewer):
    with stock_viewer.txn() as state:
        state.dimensions = neuroglancer.CoordinateSpace(names=[*"xyz"], units="um", scales=VOXEL_UM)
        source = f"precomputed://{phantom_server.url}/data/phantom/layers/organs"
        state.layers["organs"] = neuroglancer.SegmentationLayer(
            source=source, segments=[1], segment_default_color="#ff00ff"
        )
        state.layout = neuroglancer.DataPanelLayout(type="3d", orthographic_projection=True)
        state.position, state.projection_scale, state.show_axis_lines = BALL, 72, False
    with chromium.new_context(viewport={"width": 500, "height": 400}) as context:
        page = context.new_page()
        page.goto(stock_viewer.get_viewer_url())
        loaded = "window.viewer?.layerManager.managedLayers[0]?.isReady() && viewer.isReady()"
        page.wait_for_function(loaded, timeout=PATIENCE_MS, polling=100)
        picture = Image.open(io.BytesIO(base64.b64decode(page.evaluate(DRAW).partition(",")[2])))
        panel = page.locator(".neuroglancer-rendered-data-panel").bounding_box()
    ball = hued(np.asarray(picture.convert("RGB")), "magenta", least=20)
    middle = panel["x"] + panel["width"] / 2, panel["y"] + panel["height"] / 2
    assert centre_of(ball) == pytest.approx(middle, abs=2)
    # The panel is 72 pixels of the labels high, and the ball 36.
    assert np.sqrt(ball.sum() / np.pi) == pytest.approx(panel["height"] / 4, rel=0.03)
