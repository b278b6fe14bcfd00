"""An atlas on disk: its manifest, and the way to its volumes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from atlaspress.atlas.errors import InputError, suggestion
from atlaspress.atlas.manifest import FORMAT_VERSION, MANIFEST, Layer, Manifest

if TYPE_CHECKING:
    from atlaspress.atlas.precomputed import Volume


@dataclass(frozen=True)
class AtlasFolder:
    """One build of an atlas. Every address in `manifest` is relative to `path`."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path | str) -> Self:
        file = Path(path) / MANIFEST
        if not file.is_file():
            raise InputError(
                f"{path} is not an atlas: it has no {MANIFEST}. "
                "Name a folder that 'atlaspress build' wrote."
            )
        return cls(Path(path).absolute(), parse_manifest(file.read_bytes(), str(file)))

    def layer(self, name: str) -> Layer:
        layers = {layer.name: layer for layer in self.manifest.layers}
        if name not in layers:
            raise InputError(f"{self.path} has no layer '{name}'. {suggestion(name, layers)}")
        return layers[name]

    def volume(self, address: str) -> "Volume":
        """The volume at an address, such as a layer's `data`."""
        from atlaspress.atlas.precomputed import Volume

        return Volume.open(self.path / address)

    def alias(self, layer: Layer) -> dict[str, Any]:
        """The `layers/<name>/info` by which stock tools find a layer's data, meshes and names."""

        def beside(address: str) -> str:
            return address.removeprefix(f"layers/{layer.name}/")

        info: dict[str, Any] = json.loads((self.path / layer.data / "info").read_bytes())
        for scale in info["scales"]:
            scale["key"] = f"{beside(layer.data)}/{scale['key']}"
        others = {
            "mesh": layer.meshes,
            "skeletons": layer.skeletons,
            "segment_properties": layer.properties,
        }
        return info | {key: beside(address) for key, address in others.items() if address}

    def changing_files(self) -> dict[str, bytes]:
        """The files that a rebuild replaces in place, by address. The manifest comes last."""
        aliases = {
            f"layers/{layer.name}/info": json.dumps(self.alias(layer)).encode()
            for layer in self.manifest.layers
        }
        return aliases | {MANIFEST: self.manifest.model_dump_json().encode()}


def parse_manifest(text: bytes, origin: str) -> Manifest:
    """The manifest in the bytes of an `atlas.json`, which messages call `origin`."""
    try:
        content = json.loads(text)
        if (version := content["format_version"]) <= FORMAT_VERSION:
            return Manifest.model_validate(content)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{origin} is damaged, or was not written by Atlaspress. Build the atlas again."
        ) from error
    raise InputError(
        f"{origin} has format version {version}, and this Atlaspress reads up to "
        f"{FORMAT_VERSION}. Update Atlaspress."
    )
