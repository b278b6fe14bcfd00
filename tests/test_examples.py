import shutil
from pathlib import Path

import pytest

from atlaspress.conversion.making import read_layers
from atlaspress.conversion.recipe import read_recipe

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "sections", "named"),
    [("mouse-nissl", 660, 0), ("frog", 136, 15), ("colin27", 181, 116)],
)
def test_an_example_opens_its_data(tmp_path, real_data, workshop, name, sections, named):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=shutil.ignore_patterns("data"))
    (folder / "data").symlink_to(real_data.resolve())
    layers = read_layers(read_recipe(folder / f"{name}.toml"), workshop).values()
    assert {len(series.sections) for series in layers} == {sections}
    assert sum(s.id < 256 for series in layers for s in series.structures) == named
