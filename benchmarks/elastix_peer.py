"""itk-elastix, run as Low et al. 2024 describe: our reading of their text, not their code.

In each block of five, sections are registered to the one with the best Dice: rigidly, by
B-splines, and by B-splines on masks. Each block then follows the one before it, through the pair
of their sections that agrees best. The peer is helped: it starts from the true turn and shift of
every section, and only its registrations are timed.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import itk
import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.atlas.transforms import Transform
from atlaspress.conversion.registration.grids import unfolded
from atlaspress.conversion.registration.pictures import fit_rigid, lattice, remapped
from benchmarks.mismounting import Slides

Move = Callable[[Floats], Floats]

_BLOCK = 5
_CELLS = 6.5  # of the finest B-spline grid, across the specimen
_NODE_STEP = 4


@dataclass
class Elastix:
    """Registers pairs on one thread, and adds up the CPU time that they take."""

    cell_px: float
    cpu_s: float = 0.0

    def pair(self, fixed: Array, moving: Array, *, masks: bool) -> Transform:
        """The way from the pixel indices of `fixed` to those of `moving`."""
        shape = fixed.shape
        index = self._register(fixed, moving, (("rigid", 4), ("bspline", 3)))
        if masks:
            outlines = _mask(fixed), remapped(_mask(moving), index)
            finer = self._register(*outlines, (("bspline", 3),))
            index = remapped(index, finer, cv2.BORDER_REPLICATE)
        field = (index - lattice(*shape))[::_NODE_STEP, ::_NODE_STEP]
        return Transform(np.eye(3), unfolded(field, _NODE_STEP), _NODE_STEP)

    def _register(self, fixed: Array, moving: Array, steps: tuple[tuple[str, int], ...]) -> Array:
        itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
        parameters: Any = itk.ParameterObject.New()
        for kind, levels in steps:
            step = parameters.GetDefaultParameterMap(kind, levels, float(self.cell_px))
            step["WriteResultImage"] = ["false"]
            # The paper names mutual information alone, without the default bending penalty.
            step["Registration"] = ["MultiResolutionRegistration"]
            step["Metric"] = ["AdvancedMattesMutualInformation"]
            parameters.AddParameterMap(step)
        images = [itk.image_from_array(np.asarray(a, np.float32)) for a in (fixed, moving)]
        method = itk.ElastixRegistrationMethod.New(*images, parameter_object=parameters)
        method.SetNumberOfThreads(1)
        started = time.process_time()
        method.UpdateLargestPossibleRegion()
        self.cpu_s += time.process_time() - started
        with tempfile.TemporaryDirectory() as folder:
            field = itk.transformix_deformation_field(
                images[1], method.GetTransformParameterObject(), output_directory=folder
            )
        return np.asarray(lattice(*fixed.shape) + itk.array_from_image(field), np.float32)


def register_in_blocks(slides: Slides) -> tuple[dict[int, Floats], float]:
    """Where the tracked points end up, and the CPU seconds of the registrations."""
    scans, points = _truly_posed(slides)
    numbers = list(scans)
    elastix = Elastix(float(np.ptp(np.concatenate([*points.values()]), axis=0).max()) / _CELLS)
    masks = {number: _mask(scan) > 0.5 for number, scan in scans.items()}

    def dice(a: int, b: int) -> float:
        return float(2 * (masks[a] & masks[b]).sum() / (masks[a].sum() + masks[b].sum() + 1))

    ways: dict[int, list[Move]] = {}  # the moves that take a section's points to the stack
    before: list[int] = []
    for block in (numbers[start : start + _BLOCK] for start in range(0, len(numbers), _BLOCK)):
        middle = max(block, key=lambda n: sum(dice(n, other) for other in block))
        inner = {middle: Transform()} | {
            n: elastix.pair(scans[middle], scans[n], masks=True) for n in block if n != middle
        }
        onward: list[Move] = []
        if before:
            a, b = max(((a, b) for a in before for b in block), key=lambda pair: dice(*pair))
            border = elastix.pair(scans[a], scans[b], masks=True)
            onward = [inner[b].to_section, border.to_atlas, *ways[a]]
        ways |= {n: [inner[n].to_atlas, *onward] for n in block}
        before = block
    for number in numbers:
        for move in ways[number]:
            points[number] = move(points[number])
    return points, elastix.cpu_s


def _truly_posed(slides: Slides) -> tuple[dict[int, Array], dict[int, Floats]]:
    """The scans and their points in one frame, with each section's turn and shift undone."""
    every = np.concatenate(list(slides.truth.values()))
    margin = 0.12 * np.ptp(every, axis=0).max()
    corner = every.min(axis=0) - margin
    columns, rows = (np.ptp(every, axis=0) + 2 * margin).astype(int)
    scans, points = {}, {}
    for number, tracked in slides.tracked.items():
        pose = fit_rigid(slides.truth[number] - corner, tracked, np.ones(len(tracked)))
        grey = np.atleast_3d(slides.scans[number]).mean(axis=2, dtype=np.float32)
        index = apply_affine(pose, lattice(rows, columns)).astype(np.float32)
        scans[number] = remapped(grey, index, cv2.BORDER_REPLICATE)
        points[number] = apply_affine(np.linalg.inv(pose), tracked)
    return scans, points


def _mask(scan: Array) -> Array:
    """The brighter half of the tissue, which stands in for the paper's segmented structures."""
    smooth = cv2.GaussianBlur(scan, (0, 0), 1.5)
    return np.asarray(smooth > np.median(smooth[smooth > 0.1 * smooth.max()]), np.float32)
