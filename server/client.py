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

_COMMENT = re.compile(rb"^ *(/\*\*(?s:.*?)\*/|//.*)", re.MULTILINE)  # those that begin a line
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
    # An atlas is precomputed data. The readers of other formats are a seventh of a first visit.
    (r'vI\(new class\{get scheme\(\)\{return"boss".*?(?=var ym=i\(3078\))', ""),  # to DVID
    (r"function yY\(e\).*?(?=class bi extends)", ""),  # Graphene and N5
    (r"function bd\(e\).*?(?=var bw=i\(2147\))", ""),  # nggraph
    (r"var bD=i\(7994\).*?vI\(new de\(e\)\);", ""),  # from Python to Zarr
)
_WORKER_EDITS = (
    (r"function nz\(e,t,r,n\).*?(?=let ie=)", ""),  # BossDB and Brainmaps
    (r"class ii\{baseUrl;nodeKey.*?(?=var ip=r\(3078\))", ""),  # DVID
    (r"var so=r\(835\);.*?(?=function s2\()", ""),  # from N5 to Zarr
    (r"s1=function\(e,t,r,n\).*?(?=class s3 extends)", ""),
    (r"var s4=r\(8779\).*?(?=var o6=r\(3126\))", ""),  # Icechunk and OCDBT
    (r"importScripts\(r\.p\+r\.u\(t\)", 'importScripts(r.p+(t=="451"?"decoders.js":r.u(t))'),
)
_NO_OTHER_DECODERS = r",8551:function.*", "}]);"
# A sixth of what a first visit downloads is a code editor, which visitors never see.
_NO_EDITOR = (
    r"5688:function.*?,4606:function",
    "".join(f"{module}:function(){{}}," for module in (5688, 8657, 3195, 3256, 6876))
    + "4631:function(t){t.exports={defineMode(){},defineMIME(){}}},4606:function",
)
_NOTICE = """\
This folder holds the client of Neuroglancer {version} (https://github.com/google/neuroglancer).
Atlaspress has changed expert.js, visitor.js, libraries.js, chunks.js and decoders.js, so that they
start without a Python back end and leave out what visitors do not use. The other files beside them
that have no digits in their names are part of Atlaspress.

{licence}"""


@cache
def assets() -> dict[str, bytes]:
    """Every file, by its path within the asset folder."""
    root = Path(static.__file__).parent
    own = {
        path.relative_to(root).as_posix(): _without_comments(path.read_bytes())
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


def _without_comments(source: bytes) -> bytes:
    """Types and reasons are a third of our modules. Lines keep their numbers, for stack traces."""
    return _COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), source)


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
        "chunks.js": _edited(files[named("790")], _WORKER_EDITS),
        "decoders.js": _edited(files[named("451")], [_NO_OTHER_DECODERS]),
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
