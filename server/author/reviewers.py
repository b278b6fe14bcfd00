"""Reviewer links: each opens one private atlas, until it ends or is revoked."""

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.lineage import filing_key
from atlaspress.atlas.manifest import Manifest
from atlaspress.atlas.texts import clean_text
from atlaspress.server.addresses import Address
from atlaspress.server.keys import Keys

MOST_DAYS = 3650


def invite(keys: Keys, address: Address, manifest: Manifest, label: str, days: float | None) -> str:
    """A new reviewer link. It cannot be had again."""
    if not manifest.private:
        raise InputError(
            f"The atlas '{manifest.id}' is public, so a reviewer link would guard nothing. "
            "Set `private = true` in its recipe and build it again."
        )
    if days is not None and not 0 < days <= MOST_DAYS:
        raise InputError(f"A reviewer link cannot last {days:g} days. Give 1 to {MOST_DAYS}.")
    label = clean_text(label, "label", 200)
    secret = keys.issue("reviewer", atlas=filing_key(manifest), label=label, days=days)
    return f"{address.url}/r/{secret}"


def dismiss(keys: Keys, key_id: str) -> None:
    found = [key for key in keys.of_kind("reviewer") if key.id == key_id]
    if not found:
        raise InputError(
            f"No reviewer link has the id '{key_id[:40]}'. List them to see their ids."
        )
    keys.revoke(*found)
