"""Authors' Markdown as HTML that can do nothing: no raw tags, no pictures, and only plain links."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_PLAIN_LINK = re.compile("https?://|mailto:", re.IGNORECASE)


def render_markdown(text: str) -> str:
    return str(_parser().render(text)) if text else ""


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Harmless(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_PLAIN_LINK.match(url))

    # People who have never met Markdown expect a new line where they pressed Enter.
    parser = Harmless("js-default", {"html": False, "breaks": True, "maxNesting": 20})
    parser.add_render_rule("link_open", _open_beside)
    return parser.disable("image")


def _open_beside(renderer: Any, tokens: Any, index: int, options: Any, env: Any) -> str:
    tokens[index].attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return str(renderer.renderToken(tokens, index, options, env))
