"""The docs' examples run, and the references cover every key, command and function."""

import re
import shlex
import tomllib
from pathlib import Path

import click
import pytest

import atlaspress
from atlaspress.cli import main
from atlaspress.conversion.recipe import Recipe
from atlaspress.conversion.series.ordering import order_scenes
from atlaspress.conversion.specimens.olfactory import write_olfactory
from atlaspress.conversion.tables.structures import read_structures
from docs.reference import pages
from tests.projects import edit, run, write_project

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(text):
    lines = re.findall(r"^\s*atlaspress (.*)", text.replace("\\\n", " "), re.M)
    return [shlex.split(re.split(r" [>|] ", line)[0], comments=True) for line in lines]


def test_the_references_are_those_of_the_code():
    stale = [page.name for page, text in pages().items() if page.read_text("utf-8") != text]
    assert not stale, "Run: make reference"


def test_every_command_in_the_docs_is_one_that_exists_with_those_options():
    examples = [words for page in PAGES for words in commands(page.read_text("utf-8"))]
    assert len(examples) > 50
    for words in examples:
        command, rest = main, words
        while isinstance(command, click.Group):
            command, rest = command.get_command(click.Context(command), rest[0]), rest[1:]
            assert command, words
        known = {name for p in command.params for name in (*p.opts, *p.secondary_opts)}
        assert {word for word in rest if re.match(r"--?[a-z]", word)} <= known | {"--help"}, words


def test_every_piece_of_recipe_in_the_docs_is_valid():
    pieces = [piece for page in PAGES for piece in blocks(page, "toml")]
    assert len(pieces) > 8
    for piece in pieces:
        recipe = {"title": "Example", "images": {}} | tomllib.loads(piece)
        layers = recipe["images"] | recipe.get("labels", {})
        inputs = {name.split("/")[0] for layer in layers.values() for name in layer.get("from", ())}
        recipe["images"] |= {name: {"source": "x"} for name in {"other", *inputs} - set(layers)}
        assert Recipe.model_validate(recipe).title


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_tables_on_the_page_about_files_are_read_as_it_says(tmp_path):
    for name, text in zip("ab", blocks(ROOT / "docs" / "files.md", "csv"), strict=True):
        (tmp_path / f"{name}.csv").write_text(text, "utf-8")
    scenes = [(Path("slide1.czi"), 1), (Path("slide1.czi"), 2), (Path("slide2.czi"), 1)]
    placed, _ = order_scenes(scenes, tmp_path / "a.csv", None)
    assert placed == dict(zip((1, 3, 2), scenes, strict=True))
    group, heart, blood = read_structures(tmp_path / "b.csv")
    assert (group.name, heart.parent, blood.color) == ("Circulation", group.id, "#8b0000")


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("python.md", "exports.md"):
        for example in blocks(ROOT / "docs" / name, "python"):
            exec(example, {})
    said = capsys.readouterr().out
    assert "The atlas is whole." in said
    assert "1 Heart #ff0000" in said


def test_the_tutorial_runs(tmp_path):
    tutorial = ROOT / "docs" / "tutorial.md"
    write_olfactory(tmp_path, sections=12, shrink=4).unlink()
    for words in commands("".join(blocks(tutorial, "sh"))):
        if words[0] == "serve":
            continue
        training = words[0] == "train"
        result = run(*words, *["--steps", "3"] * training, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        if training:
            (addition,) = blocks(tutorial, "toml")
            edit(tmp_path / "atlas.toml", "[labels.bone]", f"{addition}\n[labels.bone]")
            assert run("build", "-o", "atlas", cwd=tmp_path).returncode == 0
    layers = [layer.name for layer in atlaspress.open_atlas(tmp_path / "atlas").manifest.layers]
    assert {"hoechst", "bone", "found/bone"} <= set(layers)
    assert (tmp_path / "site" / "index.html").is_file()
    assert list((tmp_path / "models").rglob("*.stl"))
