"""Projects that come by the same id share nothing on a server, and each keeps what is its own."""

import shutil

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.lineage import trace_lineage
from atlaspress.conversion.build import build
from atlaspress.server.author import desk
from atlaspress.server.site import export_site
from tests.projects import edit, write_project
from tests.serving import client_of

VIEW = {"atlas": "atlas", "state": {"layout": "3d"}, "name": "poster"}


def rebuild(project):
    return build(project, project / "atlas", workers=1, quiet=True).path


def nameless(folder, top="private = true"):
    write_project(folder, shape=(3, 24, 32))
    edit(folder / "atlas.toml", 'id = "phantom"', top)
    edit(folder / "atlas.toml", '[labels.organs]\nsource = "organs"\ntable = "organs.csv"\n', "")
    return rebuild(folder)


def test_two_projects_built_into_folders_of_one_name_share_nothing(state, tmp_path):
    first, second = nameless(tmp_path / "first"), nameless(tmp_path / "second")
    with client_of(first, state=state) as client:
        author = {"headers": client.author}
        client.post("/api/links", json=VIEW, **author)
        client.post("/api/tours/atlas", json={"title": "Mine"}, **author)
        code = client.post("/api/classes", json={"atlas": "atlas"}, **author).json["code"]
    reviewer = {"Authorization": f"Bearer {desk.add_reviewer(first, state=state)[-32:]}"}

    def seen(atlas):
        with client_of(atlas, state=state) as client:
            return [
                client.get("/s/poster", **author).status_code == 302,
                client.get("/v/atlas/?link=poster", **author).status_code == 200,
                bool(client.get("/api/tours/atlas/index.json", **author).json["tours"]),
                client.get(f"/j/{code}").status_code == 302,
                client.get("/data/atlas/atlas.json", headers=reviewer).status_code == 200,
                bool(desk.list_links(atlas, state=state)),
            ]

    assert not any(seen(second))
    moved = first.parent.rename(tmp_path / "moved")
    edit(moved / "atlas.toml", "Phantom", "Another title")
    assert all(seen(rebuild(moved).rename(tmp_path / "published")))

    with client_of(second, state=state) as client:
        own = client.post("/api/links", json=VIEW | {"name": ""}, **author).json["id"]
        with pytest.raises(InputError, match="belongs to another atlas"):
            desk.point_link("poster", own, state=state)
        client.post(f"/author/links/{own}/delete", **author)
        advice = client.get("/author/", **author).text.split("<code>")[1].split("</code>")[0]
    edit(second.parent / "atlas.toml", "private = true", f"private = true\n{advice}")
    assert all(seen(rebuild(second.parent)))


def test_one_project_does_not_replace_the_site_of_its_namesake(state, tmp_path):
    export_site(nameless(tmp_path / "first", ""), tmp_path / "site", state=state)
    with pytest.raises(InputError, match="holds the atlas"):
        export_site(nameless(tmp_path / "second", ""), tmp_path / "site", state=state)


def test_a_moved_project_keeps_its_lineage_and_a_copy_starts_its_own(tmp_path):
    def trace(name, atlas_id="atlas", named=False):
        recipe, atlas, cache = (tmp_path / name / p for p in ("atlas.toml", "atlas", "atlas.cache"))
        recipe.parent.mkdir(exist_ok=True)
        recipe.touch()
        return trace_lineage(recipe, atlas_id, atlas, cache, named=named)

    own = trace("first")
    shutil.rmtree(tmp_path / "first/atlas.cache")
    assert trace("first") == own
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    assert trace("copy") not in (own, "")
    (tmp_path / "first").rename(tmp_path / "moved")
    assert trace("moved") == trace("moved", named=True) == own
    assert trace("moved", "mouse", named=True) == trace("new", named=True) == ""
