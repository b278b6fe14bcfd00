"""Uploading a static site or an atlas to an S3 object store, each file with its right headers."""

import re
from pathlib import Path

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.manifest import MANIFEST
from atlaspress.server.hosting.contents import open_public, stored_files
from atlaspress.server.hosting.mirror import (
    INVENTORY,
    Folder,
    Progress,
    mirror,
    no_progress,
)
from atlaspress.server.media_types import FOR_EVER, media_type, never_changes

_DESTINATION = re.compile(r"s3://([\w.-]+)/?(.*)")


class Bucket:
    """A prefix in a bucket, through boto3, which cloud-volume brings.

    cloud-volume's own wrapper retries a wrong key for minutes, and needs a session token.
    """

    def __init__(self, url: str, endpoint: str | None) -> None:
        import boto3
        from botocore.config import Config

        match = _DESTINATION.fullmatch(url.rstrip("/"))
        if not match:
            raise InputError(
                f"'{url}' is not a place in an object store. Write s3://bucket/folder, and give "
                "--endpoint for any store but Amazon's."
            )
        self._url, self._name, self._prefix = url, match[1], match[2] and f"{match[2]}/"
        # Many S3-compatible stores refuse the newer checksums.
        config = Config(request_checksum_calculation="when_required", connect_timeout=10)
        try:
            self._client = boto3.client("s3", endpoint_url=endpoint, config=config)
        except ValueError:
            raise InputError(f"'{endpoint}' is no endpoint. Write https://host.") from None

    def __str__(self) -> str:
        return self._url

    def sizes(self) -> dict[str, int]:
        listing = self._client.get_paginator("list_objects_v2")
        return {
            item["Key"].removeprefix(self._prefix): item["Size"]
            for page in listing.paginate(Bucket=self._name, Prefix=self._prefix)
            for item in page.get("Contents", ())
            if not item["Key"].endswith("/")
        }

    def read(self, path: str) -> bytes:
        found = self._client.get_object(Bucket=self._name, Key=self._prefix + path)
        return bytes(found["Body"].read())

    def write(self, path: str, content: Path | bytes) -> None:
        headers = {
            "ContentType": media_type(path),
            "CacheControl": f"public, {FOR_EVER if never_changes(path) else 'no-cache'}",
        }
        key = self._prefix + path
        if isinstance(content, bytes):
            self._client.put_object(Bucket=self._name, Key=key, Body=content, **headers)
        else:
            self._client.upload_file(str(content), self._name, key, ExtraArgs=headers)

    def delete(self, path: str) -> None:
        self._client.delete_object(Bucket=self._name, Key=self._prefix + path)


def upload(
    folder: Path | str,
    destination: str,
    *,
    endpoint: str | None = None,
    progress: Progress = no_progress,
) -> int:
    """Upload an exported site or an atlas to `s3://bucket/folder`. Gives the number of files sent.

    Data that is there already is not sent again, and what an earlier upload left over is removed.
    """
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    files = _files(Path(folder))
    try:
        return mirror(files, Bucket(destination, endpoint), progress)
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise InputError(
            f"The upload to {destination} failed: {str(error).rstrip('.')}. Check the bucket's "
            "name, --endpoint, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, then run it again."
        ) from error


def _files(folder: Path) -> dict[str, Path | bytes]:
    if (folder / MANIFEST).is_file():
        return stored_files(open_public(folder))
    if (folder / INVENTORY).is_file():
        return {path: folder / path for path in Folder(folder).sizes() if path != INVENTORY}
    raise InputError(
        f"{folder} is neither an atlas nor a site. Name a folder that 'atlaspress build' or "
        "'atlaspress export --format site' wrote."
    )
