"""Stored views stay on the same tissue when the atlas changes under them."""

import numpy as np
import pytest
from scipy import ndimage

from atlaspress.conversion.build import build
from tests.projects import edit, write_sections
from tests.serving import client_of

RECIPE = """\
title = "Beads"
id = "beads"
display_copies = false
[sections]
pixel_size = "2 um"
spacing = "10 um"
register = "rigid"
[images.scan]
source = "scans"
"""
BEAD_PLANE = 3


@pytest.fixture
def project(tmp_path):
    """Turned, shifted and bent copies of one section. One of them has a bright bead."""
    rng = np.random.default_rng(1)
    rows, columns = np.mgrid[:192, :192].astype(float)
    texture = ndimage.gaussian_filter(rng.normal(size=rows.shape), 3)
    tissue = (120 + 25 * texture / texture.std()) * (np.hypot(rows - 96, (columns - 96) / 1.3) < 55)
    planes = []
    for z in range(7):
        bend = 4 * np.sin(rows / 25) * (z == BEAD_PLANE)
        plane = ndimage.map_coordinates(tissue, [rows, columns + bend], order=1)
        plane = ndimage.rotate(plane, rng.uniform(-20, 20), reshape=False, order=1)
        planes.append(ndimage.shift(plane, rng.uniform(-9, 9, 2), order=1).astype(np.uint16))
    planes[BEAD_PLANE][116:119, 110:113] = 400
    write_sections(tmp_path / "scans", planes)
    (tmp_path / "atlas.toml").write_text(RECIPE)
    return tmp_path


def build_and_find_bead(project):
    """The bead's centre, counted in voxels from the volume's corner as Neuroglancer counts."""
    atlas = build(project / "atlas.toml", project / "atlas", workers=1, quiet=True)
    voxels = atlas.volume(atlas.layer("scan").data).read()[..., 0]
    z, y, x = ndimage.center_of_mass(np.maximum(voxels - 260.0, 0))
    return [x + 0.5, y + 0.5, z + 0.5]


def test_links_and_pins_stay_on_a_bead_through_new_registrations_and_a_new_folder(project, state):
    bead = build_and_find_bead(project)
    marks = {"name": "marks", "annotations": [{"type": "point", "point": bead}]}
    view = {"position": bead, "atlaspress": {"pins": [{"point": bead}]}, "layers": [marks]}
    with client_of(project / "atlas", state=state) as client:
        body = {"atlas": "beads", "state": view}
        snapshot = client.post("/api/links", json=body).json["id"]
        client.post("/api/links", json=body | {"name": "poster"}, headers=client.author)

    def check(folder, expected):
        assert np.linalg.norm(np.subtract(expected, bead)) > 1.5
        with client_of(folder, state=state) as client:
            for link_id in (snapshot, "poster"):
                shown = client.get(f"/api/links/{link_id}").json["state"]
                assert shown["position"] == pytest.approx(expected, abs=0.5)
                assert shown["atlaspress"]["pins"][0]["point"] == shown["position"]
                assert shown["layers"][0]["annotations"][0]["point"] == shown["position"]

    edit(project / "atlas.toml", '"rigid"', '"elastic"')
    check(project / "atlas", build_and_find_bead(project))

    edit(project / "atlas.toml", '"elastic"', '"none"')
    edit(project / "atlas.toml", '"2 um"', '"3 um"')
    (project / "scans" / "s1.tif").unlink()
    build_and_find_bead(project)
    check((project / "atlas").rename(project / "moved"), [111.5, 117.5, BEAD_PLANE - 0.5])
