"""The picture that a browser sends with a link."""

import base64
import io

from atlaspress.atlas.errors import InputError

MOST_PICTURE_BYTES = 400_000
_MOST_PIXELS = 4096 * 4096
_KEPT_SIDE = 1280


def clean_picture(data_url: object) -> bytes:
    """A JPEG or PNG data URL as a new JPEG, so that nothing but pixels is stored and served."""
    from PIL import Image

    refusal = InputError(
        f"The picture must be a JPEG or PNG data URL of at most {MOST_PICTURE_BYTES // 1000} kB "
        "and 4096 × 4096 pixels."
    )
    if not isinstance(data_url, str):
        raise refusal
    try:
        data = base64.b64decode(data_url.partition(";base64,")[2], validate=True)
        with Image.open(io.BytesIO(data), formats=("JPEG", "PNG")) as sent:
            if len(data) > MOST_PICTURE_BYTES or sent.width * sent.height > _MOST_PIXELS:
                raise refusal
            sent.thumbnail((_KEPT_SIDE, _KEPT_SIDE))
            picture = sent.convert("RGB")
    except (ValueError, OSError, SyntaxError, Image.DecompressionBombError):
        raise refusal from None
    picture.info.clear()
    kept = io.BytesIO()
    picture.save(kept, "JPEG", quality=88)
    return kept.getvalue()
