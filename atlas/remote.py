"""A layer through cloud-volume, from a folder or over the web."""

from pathlib import Path
from typing import Any

from atlaspress.atlas.errors import InputError


def open_cloud_volume(atlas: Path | str, layer: str, *, level: int = 0) -> Any:
    """One level of a layer as a `cloudvolume.CloudVolume`, indexed `[x, y, z]`, with its meshes.

    `atlas` is a folder, or the address of a public one: `https://HOST/data/<id>`, or `s3://…`.
    """
    from cloudvolume import CloudVolume
    from cloudvolume.exceptions import InfoUnavailableError, ScaleUnavailableError

    root = str(atlas).rstrip("/") if "://" in str(atlas) else f"file://{Path(atlas).absolute()}"
    try:
        # Chunks of zeros are not stored.
        return CloudVolume(f"precomputed://{root}/layers/{layer}", mip=level, fill_missing=True)
    except (InfoUnavailableError, ScaleUnavailableError) as error:
        raise InputError(
            f"{atlas} has no layer '{layer}' with a level {level}. Its atlas.json lists the layers."
        ) from error
