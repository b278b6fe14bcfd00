"""Pixel sizes and channel names, from the several places where TIFF files keep them."""

import re
from dataclasses import replace
from typing import Any

from atlaspress.conversion.series.stacks import Stack, pixel_size_from_dpi, stated_unit_nm

_INCHES = {2: 1.0, 3: 1 / 2.54, 4: 1 / 25.4, 5: 1 / 25400}  # in each ResolutionUnit


def described(stack: Stack, tiff: Any, series: int) -> Stack:
    """The stack with what the file states of it, in nanometres."""
    page = tiff.series[series].keyframe
    stack = replace(stack, unit_nm=1.0)
    if tiff.is_ome and tiff.series[series].kind == "ome":
        return _from_ome(stack, tiff.ome_metadata, series)
    if tiff.is_svs and (match := re.search(r"\|MPP\s*=\s*(\d*[.,]?\d+)", page.description)):
        return replace(stack, pixel_size=(1e3 * float(match[1].replace(",", ".")),) * 2)
    if tiff.is_lsm:
        x, y, z = (1e9 * tiff.lsm_metadata[f"VoxelSize{axis}"] for axis in "XYZ")
        return replace(stack, pixel_size=(x, y) if x and y else None, spacing=z or None)
    if inches := _INCHES.get(page.resolutionunit):
        dpi = [dots / inches for dots in page.resolution]
        stack = replace(stack, pixel_size=pixel_size_from_dpi(dpi))
    return _from_imagej(stack, tiff.imagej_metadata, page) if tiff.is_imagej else stack


def _from_ome(stack: Stack, xml: str, series: int) -> Stack:
    from xml.etree import ElementTree

    pixels = ElementTree.fromstring(xml).findall("{*}Image/{*}Pixels")[series]
    x, y, z = (
        float(pixels.get(f"PhysicalSize{axis}", 0))
        * (stated_unit_nm(pixels.get(f"PhysicalSize{axis}Unit", "um")) or 0)
        for axis in "XYZ"
    )
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))
    stack = replace(stack, pixel_size=(x, y or x) if x > 0 else None, spacing=z if z > 0 else None)
    return stack.named(names)


def _from_imagej(stack: Stack, stated: dict[str, Any], page: Any) -> Stack:
    if stated.get("mode") == "composite" and stack.planes[0].dtype.itemsize > 1:
        stack = replace(stack, rgb=False)
    labels = stated.get("Labels")
    if isinstance(labels, list) and stated.get("channels", 1) > 1:
        stack = stack.named([str(label) for label in labels[: stated["channels"]]])
    unit = stated_unit_nm(stated.get("unit"))
    if unit is None or not all(page.resolution):
        return stack
    if stated["unit"] == "inch" and pixel_size_from_dpi(page.resolution) is None:
        return replace(stack, pixel_size=None)
    y_unit, z_unit = (stated_unit_nm(stated.get(f"{axis}unit")) or unit for axis in "yz")
    return replace(
        stack,
        pixel_size=(unit / page.resolution[0], y_unit / page.resolution[1]),
        spacing=abs(float(stated.get("spacing", 0))) * z_unit or None,
    )
