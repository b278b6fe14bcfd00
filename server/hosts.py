"""Diagnosing a web host: whether a browser could show the atlas that it serves."""

import json
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPException
from urllib.parse import quote, urljoin, urlsplit

import xxhash

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.folder import parse_manifest
from atlaspress.atlas.manifest import CHECKSUMS, MANIFEST, Manifest
from atlaspress.server.data.chunks import CHUNKS

_MOST_BYTES = 32 << 20
_MOST_HASHED = 4 << 20
_OTHER_ORIGIN = "https://viewer.example"  # only ever named in a header
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class _Answer:
    url: str
    status: int
    headers: Message
    body: bytes


def check_host(url: str) -> list[str]:
    """What is wrong with the host of a site, a viewer page or an atlas folder, and the remedies."""
    page = _get(quote(url.strip().partition("#")[0], safe="%/:?&=@[]+"))
    if page.status == 404 and not page.url.endswith("/"):
        page = _get(f"{page.url}/")
    folders, is_site = _find_atlases(page)
    if not folders:
        return [
            f"No public atlas was found at {url} (status {page.status}). Give the address of a "
            f"site, or of the folder that holds {MANIFEST}, and check that anyone may read it."
        ]
    faults = list(_script_faults(folders[0])) if is_site else []
    for folder in folders:
        faults += _atlas_faults(folder, needs_cors=not is_site)
    return list(dict.fromkeys(faults))


def _get(url: str, most: int = _MOST_BYTES, **headers: str) -> _Answer:
    if urlsplit(url).scheme not in ("http", "https"):
        raise InputError(f"'{url}' is not a web address. Start it with http:// or https://.")
    sent = {name.replace("_", "-"): value for name, value in headers.items()}
    request = urllib.request.Request(url, headers={"Origin": _OTHER_ORIGIN, **sent})
    try:
        with urllib.request.urlopen(request, timeout=20) as response:
            return _Answer(response.url, response.status, response.headers, response.read(most))
    except urllib.error.HTTPError as error:
        with error:
            return _Answer(url, error.code, error.headers, b"")
    except (OSError, ValueError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise InputError(f"{url} cannot be reached: {reason}. Check the address.") from error


def _find_atlases(page: _Answer) -> tuple[list[str], bool]:
    """The addresses of atlas folders, and whether they belong to a site with its own viewer."""
    url = re.sub(rf"({MANIFEST}|index\.html)$", "", page.url.partition("?")[0]).rstrip("/") + "/"
    if _get(url + MANIFEST, most=200).body.lstrip().startswith((b"{", _GZIP_MAGIC)):
        return [url], False
    if viewer := re.fullmatch(r"(.*/)[va]/([\w.-]+)/", url):
        return [f"{viewer[1]}data/{viewer[2]}/"], True
    ids = re.findall(r'href="(?:[^"]*/)?v/([\w.-]+)/', page.body.decode(errors="replace"))
    return [f"{url}data/{atlas_id}/" for atlas_id in dict.fromkeys(ids)], True


def _script_faults(folder: str) -> Iterator[str]:
    site, _, atlas_id = folder.rstrip("/").rpartition("/data/")
    viewer = _get(f"{site}/v/{atlas_id}/")
    scripts = re.findall(r'<script[^>]* src="([^":]+)"', viewer.body.decode(errors="replace"))
    if not scripts:
        yield (
            f"{viewer.url} is not the viewer's page (status {viewer.status}). "
            "Have the host serve a folder's index.html."
        )
    for script in (_get(urljoin(viewer.url, path), most=1) for path in scripts):
        kind = script.headers.get_content_type()
        if script.status != 200:
            yield f"{script.url} has status {script.status}. Upload the whole site."
        elif "javascript" not in kind:
            yield f"Scripts are sent as {kind}, which browsers refuse. Send text/javascript."


def _atlas_faults(folder: str, needs_cors: bool) -> Iterator[str]:
    answer = _get(folder + MANIFEST)
    if answer.body.startswith(_GZIP_MAGIC):
        yield f"{answer.url} arrives compressed though that was not asked for. Upload it plain."
        return
    if answer.status != 200:
        yield f"{answer.url} has status {answer.status}. Upload it, and let anyone read it."
        return
    manifest = parse_manifest(answer.body, answer.url)
    age = re.search(r"max-age=(\d+)", answer.headers.get("Cache-Control", ""))
    if age and int(age[1]) > 3600:
        yield (
            f"Browsers may keep {MANIFEST} for {age[1]} s, and would ask for data that an update "
            "has removed. Send it with 'Cache-Control: no-cache'."
        )
    if needs_cors and answer.headers["Access-Control-Allow-Origin"] not in ("*", _OTHER_ORIGIN):
        yield (
            "Viewers on other sites cannot load the data, because the host sends no CORS header. "
            "Send 'Access-Control-Allow-Origin: *', and allow the request header Range."
        )
    if (status := _get(f"{folder}no-such-chunk", most=1).status) not in (403, 404):
        yield (
            f"A file that does not exist gets status {status}, so empty chunks will fail. "
            "Turn off the fallback page for this folder."
        )
    yield from _data_faults(folder, manifest)


def _data_faults(folder: str, manifest: Manifest) -> Iterator[str]:
    """Try the smallest file with any data in each part, and a range of one shard."""
    shard = None
    for part in manifest.parts:
        listing = _get(f"{folder}{quote(part)}/{CHECKSUMS}")
        try:
            files = json.loads(listing.body)
        except ValueError:
            if not _get(f"{folder}{CHUNKS}{quote(part)}/info").body.startswith(b"{"):
                yield f"{part} is missing (status {listing.status}). Upload the whole folder."
            continue
        if not files:
            continue
        name = min(files, key=lambda one: (not one.endswith(".shard"), files[one][0]))
        url, (size, digest) = f"{folder}{quote(part)}/{quote(name)}", files[name]
        answer = _get(url, _MOST_HASHED + 1)
        if answer.status != 200:
            yield f"{url} has status {answer.status}. Upload it, and have the host serve it."
        elif size <= _MOST_HASHED and xxhash.xxh3_64_hexdigest(answer.body) != digest:
            yield f"{url} differs from the file that was built. Upload it again, in binary mode."
        elif name.endswith(".shard") and len(answer.body) >= 16:
            shard = answer
    if shard:
        yield from _range_faults(shard)


def _range_faults(shard: _Answer) -> Iterator[str]:
    answer = _get(shard.url, 64, Range="bytes=5-14", Accept_Encoding="identity")
    if answer.status != 206:
        yield (
            f"The host ignores Range requests (status {answer.status}), so visitors download "
            "whole shards, and other viewers fail. Use another host, or "
            "'atlaspress export --format site --unsharded'."
        )
    elif answer.body != shard.body[5:15]:
        yield "The host answers Range requests with the wrong bytes. Use '--unsharded'."
    if coding := answer.headers["Content-Encoding"] or shard.headers["Content-Encoding"]:
        yield (
            f"Shards are sent with 'Content-Encoding: {coding}', which breaks ranges. "
            "Upload them with no encoding, as 'atlaspress upload' does."
        )
