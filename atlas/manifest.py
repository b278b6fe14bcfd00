"""`atlas.json`: everything that is known about an atlas, but for its bulk data.

Bulk data lies in *parts*: folders that are named by a hash of their content and never change.
The manifest refers to each by its address, a relative path with forward slashes.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT_VERSION = 1
MANIFEST = "atlas.json"
CHECKSUMS = "checksums.json"  # in each part: {relative path: [bytes, XXH3-64 in hex]}
PART_FOLDERS = ("layers", "display", "transforms", "pictures", "measurements", "tours")

ATLAS_ID = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"

Address = Annotated[str, Field(pattern=r"^[\w-][\w. -]*(/[\w-][\w. -]*)*$")]
Color = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
PointNm = tuple[float, float, float]
Row = tuple[float, float, float, float]


class Record(BaseModel):
    """A frozen piece of the manifest."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Structure(Record):
    """One id of a label layer, or a parent that groups others and may have no voxels itself."""

    id: int
    name: str
    color: Color | None = None  # a table may give none; in a manifest it is always set
    parent: int | None = None
    acronym: str = ""
    description: str = ""
    unnamed: bool = False  # an id in the data that no table names
    voxels: int = 0  # its own, as published, without those of its children
    # In layer space, children included:
    bounds_nm: tuple[PointNm, PointNm] | None = None
    inside_nm: PointNm | None = None  # a point well within it
    mesh_id: int | None = None  # the mesh of it with all its children


class Channel(Record):
    """One channel of an image layer."""

    name: str
    color: Color
    window: tuple[float, float]  # data values shown as black and as full colour at first
    limits: tuple[float, float]  # data values that 0 and 255 stand for in the display copy


class DisplayCopy(Record):
    """8-bit JPEG volumes of one channel, or of the three of a colour image."""

    channels: tuple[int, ...]
    blocks: Address  # deep chunks, for slicing in any direction
    planes: Address  # chunks one section deep, never reduced in z, for the cutting plane


class Layer(Record):
    """One volume of images or of labels."""

    name: Address  # "group/structure" for each structure of a segmenter
    kind: Literal["image", "labels"]
    description: str = ""
    computed: bool = False  # made by a model, a fit or an operation rather than observed or drawn
    data: Address  # lossless precomputed; `layers/<name>/info` points at the same files
    dtype: str
    size_xyz: tuple[int, int, int]
    voxel_size_nm: PointNm
    voxel_to_world_nm: tuple[Row, Row, Row, Row]  # from the index of a voxel's centre
    on_sections: bool = False  # plane z is section `first + step * z`, as in `Sections`
    missing_sections: tuple[int, ...] = ()
    made_from: tuple[str, ...] = ()

    channels: tuple[Channel, ...] = ()
    rgb: bool = False
    brightfield: bool = False  # dark tissue on a light slide
    projection: bool = False  # best seen as a maximum projection
    display: tuple[DisplayCopy, ...] = ()

    structures: tuple[Structure, ...] = ()
    coverage: Address | None = None  # uint8: the labelled share of each voxel, at every level
    meshes: Address | None = None
    skeletons: Address | None = None
    properties: Address | None = None  # Neuroglancer segment properties


class Sections(Record):
    """The series of sections that the layers `on_sections` share."""

    first: int
    last: int
    step: int = 1  # plane z is section `first + step * z`
    missing: tuple[int, ...] = ()  # with no file
    excluded: dict[int, str] = Field(default_factory=dict)  # left out and bridged, with the reason
    flagged: dict[int, str] = Field(default_factory=dict)  # kept, with what was found or put right
    pixel_size_nm: tuple[float, float]  # of the first layer on them, which `points` counts in
    spacing_nm: float  # between planes
    registration: str = "none"
    transforms: Address | None = None

    @property
    def absent(self) -> set[int]:
        """The numbers of those that are filled in."""
        return {*self.missing, *self.excluded}


class Manifest(Record):
    """The whole of `atlas.json`."""

    format: Literal["atlaspress"] = "atlaspress"
    format_version: int = FORMAT_VERSION
    id: Annotated[str, Field(pattern=ATLAS_ID)]
    lineage: Annotated[str, Field(pattern=r"^[0-9a-z]*$")] = ""  # see lineage.py
    title: str
    description: str = ""
    authors: tuple[str, ...] = ()
    license: str = ""
    citation: str = ""
    private: bool = False
    oriented: bool = False  # world space is RAS, so left and right may be named
    sections: Sections | None = None
    layers: tuple[Layer, ...]
    pictures: Address | None = None
    measurements: Address | None = None
    tours: Address | None = None
    parts: tuple[Address, ...] = ()  # every part, for copying and checking
