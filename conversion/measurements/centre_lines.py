"""The length, radius and branch points of the centre lines."""

from collections.abc import Iterator

import numpy as np

from atlaspress.atlas.folder import AtlasFolder
from atlaspress.atlas.geometry import Array, apply_affine
from atlaspress.atlas.skeletons import Skeleton, read_skeleton
from atlaspress.atlas.voxels import NM_PER_MM, layer_to_world
from atlaspress.conversion.measurements import spreads
from atlaspress.conversion.measurements.results import Plot, Result, Table, rounded
from atlaspress.conversion.reports import plots


def centre_line_reports(atlas: AtlasFolder) -> Iterator[Result]:
    """For every structure of the layers that have centre lines."""
    rows = []
    boxes: dict[str, list[plots.Marks]] = {"length": [], "diameter": []}
    for layer in atlas.manifest.layers:
        for structure in layer.structures if layer.skeletons else ():
            stored = read_skeleton(atlas.path / str(layer.skeletons), structure.id)
            if stored is not None:
                world = apply_affine(layer_to_world(layer), stored.vertices)
                lengths, radii = _branch_sizes(stored._replace(vertices=world))
                degrees, radius_um = stored.degrees(), np.average(radii, weights=lengths) / 1000
                counts = len(lengths), int((degrees > 2).sum()), int((degrees == 1).sum())
                sizes = rounded(lengths.sum() / NM_PER_MM), rounded(radius_um, 4)
                rows.append((layer.name, structure.id, structure.name, *sizes, *counts))
                for marks, values in zip(boxes.values(), (lengths, 2 * radii), strict=True):
                    summary = spreads.summary_um(spreads.spread_of(values))
                    marks.append(plots.Marks.of(structure, summary))
    if rows:
        header = "layer id name length_mm mean_radius_um branches branch_points ends"
        note = "In the aligned volume. A branch runs between two ends or branch points."
        yield Table("centre-lines.csv", "Centre lines", note, header.split(), rows)
        for quantity, marks in boxes.items():
            content = spreads.box_plots(marks, quantity.capitalize())
            yield Plot(
                f"branches-{quantity}.svg", f"Branches: {quantity}", spreads.WHISKERS, content
            )


def _branch_sizes(skeleton: Skeleton) -> Array:
    """The length and the mean radius of each branch, as two rows."""
    sizes = []
    for path in skeleton.branches():
        steps = np.linalg.norm(np.diff(skeleton.vertices[path], axis=0), axis=1) + 1e-6
        radii = (skeleton.radii[path[1:]] + skeleton.radii[path[:-1]]) / 2
        sizes.append((steps.sum(), np.average(radii, weights=steps)))
    return np.transpose(sizes)
