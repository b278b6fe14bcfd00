from pathlib import Path

import pytest

from atlaspress.atlas.folder import AtlasFolder
from tests.browser import PHONE, hued

pytestmark = pytest.mark.browser

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"

# Chromium blends 32-bit floats even where the extension is not asked for. This refuses, as the
# specification says a device without it must.
WITHOUT_FLOAT_BLEND = """{
  const gl = WebGL2RenderingContext.prototype;
  const wrap = (name, wrapper) => {
    const own = gl[name];
    gl[name] = function (...values) {
      return wrapper(this, values, () => own.apply(this, values));
    };
  };
  const wide = new WeakSet();
  wrap("getExtension", (_, [name], own) => (name === "EXT_float_blend" ? null : own()));
  wrap("texImage2D", (c, values, own) => {
    if (values[2] === c.RGBA32F) wide.add(c.getParameter(c.TEXTURE_BINDING_2D));
    own();
  });
  wrap("drawElements", (c, _, own) => {
    const target = c.getFramebufferAttachmentParameter(
      c.DRAW_FRAMEBUFFER, c.COLOR_ATTACHMENT0, c.FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
    if (!(c.isEnabled(c.BLEND) && wide.has(target))) own();
  });
}"""


def test_translucent_structures_show_without_float_blending(visitor, phantom_server):
    visit = visitor(PHONE)
    visit.page.add_init_script(WITHOUT_FLOAT_BLEND)
    faded = {"organs": {"all": "faded"}, "shell": {"all": "hidden", "looks": {}}}
    visit.open(f"{phantom_server.url}/v/phantom/")
    pixels = visit.show({"layout": "3d", "atlaspress": {"labels": faded}}).pixels("3d")
    assert hued(pixels, "magenta", least=20).sum() > 1000
    assert pixels.max() < 160


def test_failed_chunks_are_reported_and_retried(visitor, phantom_server):
    visit = visitor(PHONE)
    visit.context.route("**/display/**", lambda route: route.abort())
    visit.page.goto(f"{phantom_server.url}/v/phantom/")
    notice = visit.page.get_by_text("did not load")
    notice.wait_for()
    visit.context.unroute("**/display/**")
    notice.wait_for(state="hidden")
    assert hued(visit.pixels("xy"), "blue").mean() > 0.1
    visit.errors.clear()


def test_a_lost_graphics_context_is_reported_and_the_view_restored(visitor, phantom_server):
    visit = visitor(PHONE).open(f"{phantom_server.url}/v/phantom/")
    view = visit.show({"layout": "xz", "position": [50.5, 40.5, 20.5]}).view()
    with visit.page.expect_event("load"):
        visit.page.evaluate("viewer.display.gl.getExtension('WEBGL_lose_context').loseContext()")
        visit.page.get_by_text("graphics were interrupted").wait_for()
    assert visit.sharp().view() == view
    assert hued(visit.pixels("xz"), "blue").mean() > 0.1


def test_a_phone_loads_single_planes_and_next_to_nothing_again(visitor, phantom, phantom_server):
    visit = visitor(PHONE).open(f"{phantom_server.url}/v/phantom/")
    (copy,) = AtlasFolder.open(phantom).layer("nuclei").display
    assert any(copy.planes in url for url in visit.requests)
    assert not any(copy.blocks in url for url in visit.requests)
    visit.use("3D").sharp().page.goto("about:blank")
    visit.open(f"{phantom_server.url}/v/phantom/").use("3D").sharp()
    sizes = "performance.getEntriesByType('resource').map((e) => [e.name, e.transferSize])"
    loaded = [
        entry for scope in (visit.page, *visit.page.workers) for entry in scope.evaluate(sizes)
    ]
    assert sum("/chunks/" in name for name, _ in loaded) > 10
    assert sum(size for _, size in loaded) < 2000


def test_the_keyboard_reaches_the_picture_and_works_it(visitor, phantom_server):
    visit = visitor().open(f"{phantom_server.url}/v/phantom/")
    visit.show({"layout": "xy", "position": [94.5, 48.5, 24.5]})
    keyboard, surface = visit.page.keyboard, visit.page.get_by_role("application")
    for _ in range(8):
        if not surface.evaluate("element => element.matches(':focus')"):
            keyboard.press("Tab")
    assert surface.evaluate("element => getComputedStyle(element).outlineStyle") == "solid"
    keyboard.press("Enter")
    assert "Ball" in visit.page.locator("[aria-live]").inner_text()
    before = visit.view()
    for key in ("Escape", "ArrowLeft", "+", "PageUp"):
        keyboard.press(key)
    after = visit.view()
    assert "selected" not in after["atlaspress"]
    assert after["position"][0] < before["position"][0]
    assert after["crossSectionScale"] < before["crossSectionScale"]
    assert "Coronal · section 25" in visit.marks("xy")


@pytest.mark.parametrize(("motion", "passes_by"), [("reduce", False), ("no-preference", True)])
def test_the_camera_glides_unless_motion_is_reduced(visitor, phantom_server, motion, passes_by):
    visit = visitor(PHONE, reduced_motion=motion).open(f"{phantom_server.url}/v/phantom/")
    midway = visit.page.evaluate("""async () => {
      atlaspress.setView({ position: [100, 48, 24] }, 600000);
      await new Promise(requestAnimationFrame);
      return atlaspress.getView().position[0];
    }""")
    assert (midway < 100) == passes_by


def test_axe_finds_nothing_serious(visit, phantom_server):
    if not AXE.is_file():
        pytest.skip("axe-core is not installed: run 'npm ci'")

    def faults():
        if not visit.page.evaluate("Boolean(window.axe)"):
            visit.page.evaluate(AXE.read_text())
        found = visit.page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
        serious = (fault for fault in found if fault["impact"] in ("serious", "critical"))
        return [(fault["id"], fault["nodes"][0]["html"]) for fault in serious]

    cut = {"mode": "slab", "point": [64, 48, 24], "normal": [0, 0, 1]}
    extras = {"cut": cut, "pins": [{"point": [9, 9, 9]}], "selected": {"layer": "organs", "id": 1}}
    visit.show({"layout": "xy", "title": "A caption", "atlaspress": extras})
    for name in ("Images", "Cut", "Notes", "Structures", "Share"):
        visit.use(name)
        assert faults() == [], name
    for path in ("", "a/phantom/"):
        visit.page.goto(f"{phantom_server.url}/{path}")
        assert faults() == [], path
        assert visit.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
