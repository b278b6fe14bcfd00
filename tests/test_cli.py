import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import atlaspress
from atlaspress.atlas import errors
from atlaspress.cli import main
from tests.projects import run, write_project

NAMES = main.list_commands(click.Context(main))


@pytest.mark.parametrize("name", NAMES)
def test_each_commands_help_has_an_example(name):
    result = CliRunner().invoke(main, [name, "--help"])
    assert result.exit_code == 0
    assert f"atlaspress {name}" in result.output


def test_help_lists_every_command_once_in_the_order_of_the_work():
    listing = CliRunner().invoke(main, ["--help"]).output.partition("Make an atlas:")[2]
    listed = re.findall(r"^  (\S+)", listing, re.M)
    assert listed[:3] == ["demo", "init", "build"]
    assert sorted(listed) == NAMES
    assert "..." not in listing


def test_a_mistyped_command_is_offered_the_nearest():
    result = CliRunner().invoke(main, ["biuld"])
    assert result.exit_code == 2
    assert "Did you mean 'build'?" in result.output


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "atlaspress", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pydantic", "flask", "rich"}


def test_bad_input_is_one_line_and_exit_status_2(tmp_path):
    result = run("build", cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "atlaspress init" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("cluster", "build --scheduler tcp://127.0.0.1:1"),
        ("segment", "train segment --images scans --masks . -o m.onnx"),
        ("stain", "train stain --inputs scans --targets scans -o m.onnx"),
    ],
)
def test_a_missing_extra_gives_the_command_that_installs_it(extra, words, tmp_path, monkeypatch):
    write_project(tmp_path, (3, 40, 60))
    monkeypatch.chdir(tmp_path)
    absent, find = ("distributed", "tensorflow", "keras", "torch"), errors.importlib.util.find_spec
    monkeypatch.setattr("importlib.util.find_spec", lambda n: None if n in absent else find(n))
    result = CliRunner().invoke(main, words.split())
    assert result.exit_code == 2
    assert f'-m pip install "atlaspress[{extra}]"' in result.output


def test_the_demo_builds_both_specimens_through_every_stage(tmp_path):
    olfactory, cortex = (atlas.manifest for atlas in atlaspress.demo(tmp_path, quiet=True))
    assert all("generated" in manifest.title.lower() for manifest in (olfactory, cortex))
    assert olfactory.sections.missing
    assert olfactory.sections.transforms
    found = [layer for layer in olfactory.layers if layer.computed and layer.meshes]
    assert len(found) == 6
    assert [layer for layer in cortex.layers if layer.computed and layer.rgb]


def test_the_demo_leaves_a_folder_of_the_users_alone(tmp_path):
    (tmp_path / "cortex").mkdir()
    with pytest.raises(atlaspress.InputError, match="not a specimen"):
        atlaspress.demo(tmp_path)


def test_what_the_system_refuses_is_told_with_its_file(tmp_path, monkeypatch):
    write_project(tmp_path, (3, 40, 60))
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["build", "-o", "organs.csv/atlas", "--workers", "1"])
    assert result.exit_code == 2
    assert re.fullmatch(r"Error: \S*organs\.csv\S*: Not a directory\. Check .*\n", result.output)
