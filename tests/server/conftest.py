import shutil

import numpy as np
import pytest

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.conversion.build import build
from tests.projects import edit, write_project
from tests.serving import change_manifest, client_of


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """Sources with several chunks along each axis, some of them empty in the labels."""
    folder = tmp_path_factory.mktemp("project")
    scans, labels = write_project(folder, shape=(20, 270, 300))
    edit(folder / "atlas.toml", "[labels.organs]", '[labels."órgans 1"]')
    np.savez(folder / "truth.npz", **{"scan": scans, "órgans 1": labels})
    return folder


@pytest.fixture(scope="session")
def built(project):
    """The atlas "phantom". Tests that change it take `atlas`."""
    return build(project / "atlas.toml", project / "atlas", workers=1, quiet=True).path


@pytest.fixture(scope="session")
def manifest(built):
    return AtlasFolder.open(built).manifest


@pytest.fixture
def atlas(built, tmp_path):
    return shutil.copytree(built, tmp_path / "atlas")


@pytest.fixture
def private(atlas):
    change_manifest(atlas, id="secret", title="Unpublished", private=True)
    return atlas


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def client(atlas, state):
    with client_of(atlas, state=state) as client:
        yield client
