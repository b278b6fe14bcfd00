import gc
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings

from atlaspress.conversion.workshop import Workshop

pytest_plugins = ["tests.browser"]

os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "ORT_DISABLE_TELEMETRY": "1",
}
settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _state_of_its_own(tmp_path_factory):
    os.environ["ATLASPRESS_STATE"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ATLASPRESS_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: set ATLASPRESS_TEST_DATA to its folder")
    return folder


@pytest.fixture
def workshop(tmp_path):
    with ThreadPoolExecutor(2) as executor:
        yield Workshop(tmp_path / "cache", executor, 2, 400_000_000, quiet=True)


@pytest.fixture(autouse=True)
def usual_garbage_collection():
    """A command that runs in this process collects less often, which tests of memory would see."""
    threshold = gc.get_threshold()
    yield
    gc.set_threshold(*threshold)
