"""QR codes, as pictures that print and scan well."""

import io

import segno

from atlaspress.atlas.errors import InputError

QR_FORMATS = ("svg", "png")
_MOST_BYTES = 1000  # a denser code does not scan from paper


def qr_code(url: str, kind: str) -> bytes:
    """Black on opaque white, with the standard's quiet zone, so that it scans on a dark poster."""
    if len(url.encode()) > _MOST_BYTES:
        raise InputError(f"{url[:60]}… is too long for a QR code. Use the short link from Share.")
    picture = io.BytesIO()
    code = segno.make(url, error="m", micro=False)
    if kind == "svg":
        code.save(picture, kind, scale=8, light="#fff", omitsize=True)
    else:
        code.save(picture, kind, scale=24)
    return picture.getvalue()
