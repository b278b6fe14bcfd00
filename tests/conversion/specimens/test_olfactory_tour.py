from atlaspress.atlas.tours import built_tours
from atlaspress.atlas.views import EXTRAS
from atlaspress.conversion.build import build
from atlaspress.conversion.specimens.olfactory import write_olfactory
from tests.projects import edit


def test_the_tour_shows_and_asks_for_what_the_atlas_holds(tmp_path):
    recipe = write_olfactory(tmp_path, sections=4, shrink=4)
    edit(recipe, 'register = "elastic"', 'register = "none"')
    atlas = build(recipe, tmp_path / "atlas", workers=1, quiet=True)
    (tour,) = built_tours(atlas)
    shown = {name for step in tour.steps for name in step.view[EXTRAS].get("labels", ())}
    assert shown == {layer.name for layer in atlas.manifest.layers if layer.kind == "labels"}
    questions = [step.question for step in tour.steps if step.question]
    assert {question.kind for question in questions} == {"tap", "name"}
    for question in questions:
        layer, one = question.target(atlas.manifest)
        assert (layer.name, one.id, one.name) == (question.layer, question.id, question.name)
