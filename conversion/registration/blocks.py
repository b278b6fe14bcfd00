"""The method of Low et al. 2024 (Communications Biology): blocks of five sections.

In each block every section is matched to the one whose mask agrees best with the others', by
Dice. The best-agreeing pair of sections across each border then says how two blocks differ, and
that difference is spread evenly over the sections between the blocks' references.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.grids import Grid
from atlaspress.conversion.registration.matches import Match, Pair
from atlaspress.conversion.registration.matching import Matcher, Stored
from atlaspress.conversion.registration.pictures import Picture
from atlaspress.conversion.registration.poses import Poses
from atlaspress.conversion.registration.shelves import Stack

_BLOCK = 5
_DICE_PX = 192


def solve_blocks(
    stack: Stack,
    matcher: Matcher,
    poses: Poses,
    match_finely: Callable[[list[Pair]], Mapping[Pair, Match]],
) -> None:
    """Put the transforms of rigidly posed sections on the stack, block by block."""
    numbers = list(poses)
    blocks = [numbers[start : start + _BLOCK] for start in range(0, len(numbers), _BLOCK)]
    references, borders = _choose(matcher, poses, blocks)
    inner = [(r, n) for r, block in zip(references, blocks, strict=True) for n in block if n != r]
    matches = match_finely([*inner, *borders])
    grid = Grid.around(poses, matcher.sketches, (match.cell_nm for match in matches.values()))
    nodes = grid.nodes_nm
    for r in references:
        stack[r] = grid.transform(poses[r], np.zeros_like(nodes))
    for r, n in inner:
        stack[n] = grid.reaching(poses[n], matches[r, n].to_moving(stack[r].to_section(nodes)))
    for (start, end), (a, b), later in zip(pairwise(references), borders, blocks[1:], strict=True):
        step = stack[b].to_atlas(matches[a, b].to_moving(stack[a].to_section(nodes))) - nodes
        for n in numbers[numbers.index(start) + 1 : numbers.index(end)]:
            share = (n in later) - (n - start) / (end - start)
            stack[n] = grid.reaching(poses[n], stack[n].to_section(nodes + share * step))


def _choose(
    matcher: Matcher, poses: Poses, blocks: Sequence[Sequence[int]]
) -> tuple[list[int], list[Pair]]:
    """Each block's reference, and the pair that joins it to the next."""
    jobs = {}
    for index, block in enumerate(blocks):
        both = [*block, *(blocks[index + 1] if index + 1 < len(blocks) else ())]
        back = np.linalg.inv(poses[block[0]])
        relative = [poses[number] @ back for number in both]
        jobs[index] = partial(dice_table, [matcher.portraits[n] for n in both], relative)
    references, borders = [], []
    for index, table in matcher.run("Choosing each block's reference", jobs).items():
        block, size = blocks[index], len(blocks[index])
        references.append(block[int(table[:size, :size].sum(axis=1).argmax())])
        if len(table) > size:
            own, other = divmod(int(table[:size, size:].argmax()), len(table) - size)
            borders.append((block[own], blocks[index + 1][other]))
    return references, borders


def dice_table(sections: Sequence[Stored], from_first: Sequence[Floats]) -> Array:
    """The Dice coefficient of each two sections' guiding masks, or else of their tissue."""
    portraits = [stored.load() for stored in sections]
    guided = all(portrait.guide for portrait in portraits)
    pictures: list[Picture] = [(guided and p.guide) or p.tissue for p in portraits]
    pixel_nm = max(portraits[0].sketch.extent_nm / _DICE_PX, pictures[0].pixel_nm)
    centres = pictures[0].resampled(pixel_nm).centres()
    masks = np.stack(
        [
            picture.resampled(pixel_nm).at(apply_affine(matrix, centres)).ravel()
            for picture, matrix in zip(pictures, from_first, strict=True)
        ]
    )
    common = np.minimum(masks[:, None], masks).sum(axis=2)
    areas = masks.sum(axis=1)
    return np.asarray(2 * common / (areas[:, None] + areas + 1e-9))
