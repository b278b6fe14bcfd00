import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
from PIL import Image

from atlaspress.conversion.reports.page import heading, paragraph, picture, row, table, write_page
from atlaspress.conversion.reports.plots import line_plot


def test_users_text_stays_text_in_every_piece(tmp_path):
    text = '"><b>{0}</b> & µm'
    plot = line_plot({text: ([0, 1], [0, 1])}, text, x_label=text, y_label=text)
    figures = row([picture(np.zeros((4, 4, 1), np.uint8), text), plot])
    pieces = [heading(text), paragraph(text), table([text], [[text]]), figures]
    write_page(tmp_path / "report.html", text, pieces)

    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.handle_data = lambda data: texts.append(data.strip())
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    assert "b" not in tags
    assert texts.count(text) == 11


def test_a_picture_is_held_in_the_page():
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
    encoded = re.search(r'base64,([^"]+)', picture(pixels, "noise", lossless=True))[1]
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(encoded))), pixels)


def test_a_line_rises_upwards_and_breaks_at_a_missing_value():
    plot = line_plot({"a": (range(4), [0, 1, np.nan, 3])}, "", x_label="", y_label="")
    steps = re.search(r'd="([^"]+)M[^"]+h18"', plot)[1]
    points = re.findall(r"([ML])[\d.]+ ([\d.]+)", steps)
    assert [verb for verb, _ in points] == ["M", "L", "M"]
    assert float(points[0][1]) > float(points[1][1]) > float(points[2][1])


def test_empty_and_constant_lines_can_be_plotted():
    for values in ([], [2.0]):
        assert "nan" not in line_plot({"a": (values, values)}, "", x_label="", y_label="")
