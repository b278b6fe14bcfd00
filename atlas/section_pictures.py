"""A plane through the atlas, coloured as the viewer first colours it."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageColor, ImageFilter

from atlaspress.atlas.first_view import FirstView
from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.manifest import Layer
from atlaspress.atlas.precomputed import Level, Volume
from atlaspress.atlas.views import layer_to_frame

_MARGIN = 1.06
_TINT = 0.3
_GREY = 70  # of labelled tissue, where there is no image
_MOST_VOXELS = 12_000_000  # decoded for one layer; beyond that, a coarser level is read

Size = tuple[int, int]


def draw_section(
    atlas: AtlasFolder, view: FirstView, axes: Floats, size: Size, *, featured: bool = False
) -> Image.Image:
    """The view's bounds on the plane through its position. `axes` are as in `FirstView`.

    With `featured`, the tissue is grey and the structures that are shown are outlined.
    """
    reach = np.abs(view.bounds - view.position).max(axis=0) @ np.abs(axes[:, :2])
    sides = axes[:, :2].T * np.array(size)[:, None] * (2 * _MARGIN * reach / size).max()
    corner = view.position - sides.sum(axis=0) / 2
    corners = np.array([corner, corner + sides[0], corner + sides[1]])
    light = np.zeros((*size[::-1], 3), np.float32)
    for layer in sorted(atlas.manifest.layers, key=lambda layer: layer.kind):
        window = apply_affine(np.linalg.inv(layer_to_frame(atlas.manifest, layer)), corners)
        if layer.name in view.images:
            own = np.sum([*_image(atlas, layer, window, size, native=abs(axes[2, 2]) > 0.5)], 0)
            light += own.mean(axis=2, keepdims=True) if featured else own
        elif any(view.looks[layer.name].get(s.id) != "hidden" for s in layer.structures):
            ids = _sample(atlas.volume(layer.data), window, size)[..., 0]
            colors = _resized(_label_colors(layer, view, ids), size, Image.Resampling.BOX)
            opacity = colors[..., 3:] / 255 * (_TINT if view.images else 1)
            if featured:
                opacity[_rim(colors[..., 3] > 127)] = 1
            if featured and not view.images:
                light += _resized(np.uint8(_GREY) * (ids > 0), size, Image.Resampling.BOX)[
                    ..., None
                ]
            light = light.clip(0, 255) * (1 - opacity) + colors[..., :3] * opacity
    return Image.fromarray(light.clip(0, 255).astype(np.uint8))


def _image(
    atlas: AtlasFolder, layer: Layer, window: Floats, size: Size, *, native: bool
) -> Iterator[Array]:
    """The light of each of a layer's volumes."""
    sources = [(c.planes if native else c.blocks, c.channels) for c in layer.display]
    for address, numbers in sources or [(layer.data, tuple(range(len(layer.channels))))]:
        stored = _sample(atlas.volume(address), window, size)
        channels = [layer.channels[number] for number in numbers]
        values = stored.astype(np.float32)
        if layer.display:
            zero, full = np.array([channel.limits for channel in channels], np.float32).T
            values = zero + values * (full - zero) / 255
        low, high = np.array([channel.window for channel in channels], np.float32).T
        shares = np.nan_to_num((values - low) / np.maximum(high - low, 1e-30)).clip(0, 1)
        colors = [ImageColor.getrgb(channel.color) for channel in channels]
        light = shares * 255 if layer.rgb else shares @ np.array(colors, np.float32)
        if layer.brightfield:
            light[~stored.any(axis=2)] = 255
        yield _resized(light.clip(0, 255).astype(np.uint8), size, Image.Resampling.BICUBIC)


def _label_colors(layer: Layer, view: FirstView, ids: Array) -> Array:
    present, places = np.unique(ids, return_inverse=True)
    looks = view.looks[layer.name]
    colors = {s.id: s.color for s in layer.structures if looks.get(s.id) != "hidden"}
    table = [ImageColor.getcolor(colors.get(int(i)) or "#0000", "RGBA") for i in present]
    return np.array(table, np.uint8)[places.reshape(ids.shape)]


def _rim(mask: Array) -> Array:
    core = Image.fromarray(mask.astype(np.uint8)).filter(ImageFilter.MinFilter(5))
    return mask > np.asarray(core)


def _resized(pixels: Array, size: Size, method: Image.Resampling) -> Array:
    return np.asarray(Image.fromarray(pixels).resize(size, method), np.float32)


def _sample(volume: Volume, window: Floats, size: Size) -> Array:
    """`(rows, columns, channels)` of a window, given by three corners in layer space, at about the
    resolution of the level that suits `size`."""
    corner, sides = window[0], window[1:] - window[0]
    index = _choose_level(volume, window, size)
    level = volume.levels[index]
    voxels = np.linalg.norm(sides / level.voxel_size_nm, axis=1)
    columns, rows = np.minimum(np.ceil(voxels), 1.5 * np.array(size)).astype(int)
    across = (np.arange(columns)[None, :, None] + 0.5) / columns * sides[0]
    down = (np.arange(rows)[:, None, None] + 0.5) / rows * sides[1]
    # The small step keeps a plane that runs between two voxels within one of them.
    at = np.floor((corner + across + down) / level.voxel_size_nm + 1e-4).astype(np.intp)
    inside = ((at >= 0) & (at < level.size_xyz)).all(axis=2)
    pixels = np.zeros((rows, columns, volume.channels), volume.dtype)
    if inside.any():
        xyz = at[inside].T.copy()
        start, stop = xyz.min(axis=1), xyz.max(axis=1) + 1
        box = volume.read(tuple(start.tolist()), tuple(stop.tolist()), index)
        pixels[inside] = box[tuple((xyz - start[:, None])[::-1])]
    return pixels


def _choose_level(volume: Volume, window: Floats, size: Size) -> int:
    """The coarsest level that fills the picture, or else the finest that is cheap to read."""
    sides = window[1:] - window[0]

    def cost(level: Level) -> float:
        span = np.abs(sides).sum(axis=0) / level.voxel_size_nm + level.chunk_xyz
        return float(np.minimum(span, level.size_xyz).prod())

    def fills(level: Level) -> bool:
        return bool((np.linalg.norm(sides / level.voxel_size_nm, axis=1) / size).max() >= 0.75)

    index = len(volume.levels) - 1
    while (
        index and not fills(volume.levels[index]) and cost(volume.levels[index - 1]) <= _MOST_VOXELS
    ):
        index -= 1
    return index
