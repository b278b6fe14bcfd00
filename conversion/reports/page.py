"""A report as one HTML file that needs no other. Every piece escapes the text that it is given.

write_page(path, "Training", [heading("Scores"), table(["Name", "Dice"], [["bone", 0.9]])])
"""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from markupsafe import Markup

from atlaspress.atlas.files import write_bytes
from atlaspress.atlas.geometry import Array

_PAGE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
""")
_STYLE = Markup("""
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.7rem; line-height: 1.2 } h2 { font-size: 1.2rem; margin-top: 2.2rem }
p { max-width: 46rem }
.table { overflow-x: auto } table { border-collapse: collapse }
th, td { padding: .3rem .8rem; border-bottom: 1px solid #d8dde4; text-align: left }
.number { text-align: right; font-variant-numeric: tabular-nums }
.row { display: grid; gap: 1rem; align-items: start;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, var(--least)), 1fr)) }
figure { margin: 1rem 0 } .row figure { margin: 0 }
figcaption { font-size: .875rem; color: #4a5565 }
img, svg { max-width: 100%; height: auto; display: block } .row img { width: 100% }
""")


def write_page(path: Path, title: str, pieces: Iterable[Markup]) -> None:
    """Write a whole report, or nothing."""
    page = _PAGE.format(title=title, style=_STYLE, body=Markup("\n").join(pieces))
    write_bytes(path, page.encode(errors="replace"))


def heading(text: str) -> Markup:
    return Markup("<h2>{}</h2>").format(text)


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """Floats get three decimals, None is a dash, and columns with numbers are set right."""
    body = [list(cells) for cells in rows]
    numeric = [any(isinstance(r[i], int | float) for r in body) for i in range(len(header))]

    def line(tag: str, cells: Sequence[object]) -> Markup:
        cell = Markup('<{0} class="{1}">{2}</{0}>')
        return Markup("<tr>{}</tr>").format(
            Markup().join(
                cell.format(tag, "number" if right else "text", _cell_text(value))
                for value, right in zip(cells, numeric, strict=True)
            )
        )

    lines = Markup("\n").join([line("th", header), *(line("td", cells) for cells in body)])
    return Markup('<div class="table"><table>{}</table></div>').format(lines)


def picture(pixels: Array, caption: str, *, lossless: bool = False) -> Markup:
    """A grey or RGB uint8 picture, as JPEG or else PNG. Shrink it first: it is stored whole."""
    from PIL import Image

    kind, encoded = "png" if lossless else "jpeg", io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image.save(encoded, kind, quality=88, subsampling=0)
    return Markup(
        '<figure><img alt="{0}" src="data:image/{1};base64,{2}">'
        "<figcaption>{0}</figcaption></figure>"
    ).format(caption, kind, base64.b64encode(encoded.getvalue()).decode())


def row(figures: Iterable[Markup], *, least_width: int = 300) -> Markup:
    """Pictures or plots side by side, wrapping where each would get fewer CSS pixels than this."""
    inner = Markup("\n").join(figures)
    return Markup('<div class="row" style="--least: {}px">{}</div>').format(least_width, inner)


def _cell_text(value: object) -> object:
    if value is None:
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else value
