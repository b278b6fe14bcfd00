import pytest

from atlaspress import InputError
from atlaspress.conversion.recipe import read_recipe

GOOD = """\
title = "Frog"
[sections]
pixel_size = "1.5 µm"
spacing = "10 um"
[images.scan]
source = "scans/*.tif"
"""


def parse(tmp_path, text, encoding="utf-8"):
    (tmp_path / "atlas.toml").write_bytes(text.encode(encoding))
    return read_recipe(tmp_path)


def test_lengths_become_nanometres_and_paths_lie_beside_the_recipe(tmp_path):
    recipe = parse(tmp_path, GOOD)
    assert (recipe.sections.pixel_size, recipe.sections.spacing) == ((1500, 1500), 10_000)
    assert recipe.images["scan"].source == tmp_path / "scans" / "*.tif"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("1.5 µm", "1,5 Microns"),
        GOOD.replace("title", "Title").replace("[sections]", "[Sections]"),
        GOOD.replace("pixel_size", "pixel-size"),
        GOOD.replace('"Frog"', '"Frog\xa0"'),
        GOOD.replace('"scans/*.tif"', "'scans\\*.tif'"),
    ],
)
def test_a_recipe_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert parse(tmp_path, text) == parse(tmp_path, GOOD)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (GOOD.replace("pixel_size", "pixelsize"), "Did you mean 'pixel_size'"),
        (GOOD.replace('title = "Frog"', ""), "'title' is missing"),
        (
            GOOD.replace('"10 um"', "10"),
            "sections.spacing: '10' must be a positive number and a unit",
        ),
        (GOOD.replace("10 um", "10 parsec"), "'parsec' is not a unit"),
        (GOOD.replace("10 um", "1,097 um"), "ambiguous"),
        (GOOD.replace('"Frog"', "“Frog”"), "straight quotes"),
        (GOOD.replace("scans/", "C:\\scans\\"), "forward slashes"),
        (GOOD.replace("[images.scan]", "[images]"), r"under \[images.NAME\]"),
        (GOOD.replace("[images.scan]", '[images."a:b"]'), "Try 'a_b'"),
        (GOOD + '[labels.Scan]\nsource = "x"', "letter case"),
        (GOOD + '[labels.a]\nfrom = "scann"\nmodel = "m.onnx"', "Did you mean 'scan'"),
        (GOOD + '[labels.a]\nfrom = "a"\nmodel = "m.onnx"', "made from each other"),
        (GOOD + '[labels.a]\nfrom = "scan"', "exactly one of"),
        (GOOD + 'model = "m.onnx"', "works on other layers"),
        ('id = "my frog"\n' + GOOD, "Try 'my-frog'"),
        ('orientation = "RLS"\n' + GOOD, "not an orientation"),
        (GOOD.replace("[sections]", '[sections]\nregister = "affine"'), "'rigid'"),
        ('title = "Frog"', "no layer"),
        (GOOD.replace('"Frog"', '""'), "'title' is empty"),
        (GOOD + 'table = "names.csv"', r"head it \[labels.NAME\]"),
        (GOOD + 'pixel_size = ["1 um", "1 um", "5 um"]', "a width and a height"),
        (GOOD.replace('"scans/*.tif"', '["a.tif", "b.tif"]'), "give a folder or pattern"),
        (GOOD.replace("[images.scan]", "[[images]]"), r"such as \[images.NAME\]"),
        (GOOD + "private = true", r"stands under \[images.scan\].* at the top of the file"),
        (GOOD + "exclude = [65]", r"belongs under \[sections\]"),
        (GOOD + "[sections]\nexclude = [65]", "table stands twice"),
        (GOOD + 'source = "b"\n', "key stands twice"),
        (GOOD + "projection = True", "small letters"),
        (GOOD + "[labels.left eye]", "name with spaces"),
        (GOOD + "use_channels = [1 2]", "list with commas"),
        (GOOD.replace("scans/*", "scans\\thick"), "backslash code.*forward slashes"),
        (GOOD.replace("title =", "title\xa0="), "special space"),
        (f"```toml\n{GOOD}```", "backticks"),
        ("{\\rtf1\\ansi\n" + GOOD, "plain text"),
    ],
)
def test_a_wrong_recipe_names_the_file_and_the_remedy(tmp_path, text, said):
    with pytest.raises(InputError, match=said) as caught:
        parse(tmp_path, text)
    assert "atlas.toml" in str(caught.value)


def test_a_recipe_in_another_encoding_is_refused_with_the_cause(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        parse(tmp_path, GOOD, "utf-16")
