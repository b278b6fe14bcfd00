"""The files that browsers load: our own, and the Neuroglancer client from its wheel.

They lie under one folder that is named by their content, so that browsers keep them for ever.
The wheel's client expects a Python back end and a page to itself. It is adapted here by edits of
its text, each of which must match exactly once; that is why its version is pinned.
"""

import gzip
import importlib.metadata
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import brotli
import xxhash

from atlaspress import static
from atlaspress.atlas.errors import AtlaspressError

Edit = tuple[str, str]  # a pattern, and what takes the place of its match

_NO_TOKEN = r"window\.location\.pathname\.match\(/\^\(\.\*\)\\/v\\/\(\[\^/\]\+\)/\)", '["","",""]'
_EXPERT_EDITS = (
    _NO_TOKEN,
    (r"window\.location\.hash&&\(", "("),  # keep the state in the address, never on a back end
    # On a slow device, this would write the address while layers are half made, and lose them.
    (r"(?<=setUrlHash\(\),\w),\{maxWait:2\*\w\}", ""),
    (r"new C2\(TB,TK\),", ""),  # the back end's event stream
)
_VISITOR_EDITS = (
    _NO_TOKEN,
    # The back end, the address, the title, the clipboard and the page's menus stay ours.
    (r"let TW=TU\.state;.*\(TU\.title\)\)", ""),
    (
        r'\(0,em\.H0\)\(document,"contextmenu",[^}]*\}\),\(0,em\.H0\)\(document,"wheel",.*?!1\}\),',
        "",
    ),
    (r'(?<=style\.zIndex="0",)\w\.observe\(\w\),', ""),  # it would draw even without WebGL
    (r'i\.p\+i\.u\("790"\)', 'i.p+"worker.js"'),
    (r"return i\(5562\)", "globalThis.startNeuroglancer=()=>i(5562)"),
)
# A sixth of what a first visit downloads is a code editor, which visitors never see.
_NO_EDITOR = (
    r"5688:function.*?,4606:function",
    "".join(f"{module}:function(){{}}," for module in (5688, 8657, 3195, 3256, 6876))
    + "4631:function(t){t.exports={defineMode(){},defineMIME(){}}},4606:function",
)
_NOTICE = """\
This folder holds the client of Neuroglancer {version} (https://github.com/google/neuroglancer).
Atlaspress has changed expert.js, visitor.js and libraries.js, so that they start without a Python
back end and without a code editor. The files beside them that have no digits in their names,
but for chunks.js, are part of Atlaspress.

{licence}"""


@cache
def assets() -> dict[str, bytes]:
    """Every file, by its path within the asset folder."""
    root = Path(static.__file__).parent
    own = {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted(root.rglob("*"))
        if path.suffix in (".js", ".css", ".svg")
    }
    return own | {f"engine/{name}": content for name, content in _client().items()}


@cache
def asset_folder() -> str:
    digest = xxhash.xxh3_64()
    for name, content in assets().items():
        digest.update(name.encode() + content)
    return f"assets/{digest.hexdigest()[:10]}"


def client_file(prefix: str, suffix: str = ".js") -> str:
    """The asset that the wheel calls `<prefix>.<hash><suffix>`."""
    return next(n for n in assets() if n.startswith(f"engine/{prefix}.") and n.endswith(suffix))


@cache
def compressed_asset(name: str, encoding: str) -> bytes:
    return compress(assets()[name], encoding, thorough=True)


def compress(content: bytes, encoding: str, *, thorough: bool = False) -> bytes:
    """Content in the encoding "br" or "gzip"."""
    if encoding == "gzip":
        return gzip.compress(content, 9 if thorough else 5, mtime=0)
    # Brotli's two highest levels would keep the first visitor waiting for seconds.
    return bytes(brotli.compress(content, quality=9 if thorough else 5))


def _client() -> dict[str, bytes]:
    # Importing neuroglancer would start its Python side, which takes a second and is not needed.
    wheel = importlib.metadata.distribution("neuroglancer")
    folder = Path(str(wheel.locate_file("neuroglancer/static/client")))
    files = {
        path.name: re.sub(rb"/[/*]# sourceMappingURL=\S+( ?\*/)?\s*$", b"", path.read_bytes())
        for path in sorted(folder.iterdir())
        if path.suffix in (".js", ".css", ".wasm")
    }

    def named(prefix: str) -> str:
        return next((n for n in files if n.startswith(f"{prefix}.") and n.endswith(".js")), "")

    main = files.pop(named("main"), b"")
    licence = next(file for file in wheel.files or () if file.name == "LICENSE").read_text()
    return files | {
        "expert.js": _edited(main, _EXPERT_EDITS),
        "visitor.js": _edited(main, _VISITOR_EDITS),
        "libraries.js": _edited(files[named("205")], [_NO_EDITOR]),
        "chunks.js": files[named("790")],
        "NOTICE.txt": _NOTICE.format(version=wheel.version, licence=licence).encode(),
    }


def _edited(script: bytes, edits: Sequence[Edit]) -> bytes:
    for pattern, replacement in edits:
        script, count = re.subn(pattern.encode(), replacement.encode(), script, flags=re.DOTALL)
        if count != 1:
            raise AtlaspressError(
                "The installed neuroglancer package is not the version that Atlaspress needs. "
                "Install Atlaspress again, in an environment of its own."
            )
    return script
