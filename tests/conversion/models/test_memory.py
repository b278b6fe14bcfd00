import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper

from atlaspress.atlas.errors import InputError
from atlaspress.conversion.models.memory import Demand
from atlaspress.conversion.models.prediction import predict
from atlaspress.conversion.models.stage import apply_model
from tests import models
from tests.series import series_of

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 600, 700), np.uint8)
PEAK = """
import sys
from pathlib import Path
from atlaspress.conversion.models.prediction import predict
predict(*sys.argv[1:4], memory=sys.argv[4], workers=4, quiet=True)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def write_wide(path):
    """Its 128 features take 512 bytes a pixel, or 134 MB a tile."""
    nodes = [
        helper.make_node("Conv", ["x", "a"], ["h"]),
        helper.make_node("Conv", ["h", "b"], ["y"]),
    ]
    weights = {"a": np.ones((128, 1, 1, 1)), "b": np.full((1, 128, 1, 1), 1 / 128)}
    return models.give_card(models.write_network(path, nodes, weights, 1), tile=512)


@given(*[st.integers(1, 10**9)] * 3, st.integers(0, 10**10), *[st.integers(1, 64)] * 2)
def test_an_allowance_fits_its_budget_and_wastes_no_core(
    weights, section, tile, spare, cores, sections
):
    demand = Demand(weights, section, tile)
    threads, at_once, ahead = demand.within(demand.least + spare, cores, sections)
    assert 1 <= at_once <= min(threads, sections)
    assert ahead >= 0
    assert threads * tile + at_once * (section + ahead) <= section + tile + spare
    assert threads == cores or threads * (tile + section) > spare


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_predict_keeps_within_the_memory_that_its_refusal_asks_for(tmp_path):
    model, image = write_wide(tmp_path / "m.onnx"), tmp_path / "s.tif"
    tifffile.imwrite(image, np.tile(PIXELS[0], (2, 2)))
    with pytest.raises(InputError, match=r"does not fit into 250 MB. Give --memory \d+MB") as error:
        predict(model, image, tmp_path / "out", memory="250MB")
    assert not (tmp_path / "out").exists()
    enough = str(error.value).split()[-3]
    command = [sys.executable, "-c", PEAK, model, image, tmp_path / "out", enough]
    peak = 1024 * int(subprocess.check_output(command))
    assert 0.25 < peak / (1e6 * int(enough.removesuffix("MB"))) <= 1


@pytest.mark.parametrize("nm", [1000.0, 700.0])
def test_the_budget_and_the_workers_change_no_pixel(tmp_path, workshop, nm):
    card = {"halo": 12, "size_multiple": 4, "pixel_size_nm": (1000, 1000)}
    path = models.give_card(models.write_unet(tmp_path / "m.onnx"), 1, (), **card)
    tight = replace(workshop, cache=tmp_path / "tight", task_memory=1)
    roomy, narrow = (
        [s.read() for s in apply_model("a", path, [series], shop)[0].sections.values()]
        for series in [series_of(PIXELS, "scan", (nm, nm))]
        for shop in (replace(workshop, workers=8), tight)
    )
    assert np.array_equal(roomy, narrow)


def test_a_build_refuses_a_tile_that_cannot_fit_unless_its_work_is_done(tmp_path, workshop):
    path, inputs = write_wide(tmp_path / "m.onnx"), [series_of(PIXELS[:1])]
    tight = replace(workshop, task_memory=50_000_000, pool_memory=100_000_000)
    with pytest.raises(InputError, match=r"model of 'wide' needs more memory. Give --memory \d+"):
        apply_model("wide", path, inputs, tight)
    assert not list(workshop.cache.rglob("*.tif"))
    apply_model("wide", path, inputs, workshop)
    [found] = apply_model("wide", path, inputs, tight)
    assert np.array_equal(found.first.read()[..., 0], PIXELS[0] > 127)
