"""From traced voxels to centre lines whose length can be trusted.

A trace steps from voxel to voxel, which adds a tenth to its length, and it ends in the farthest
corner of a tube rather than on its axis.
"""

import numpy as np

from atlaspress.atlas.geometry import Array, Floats
from atlaspress.atlas.skeletons import Skeleton
from atlaspress.conversion.connected import linked_groups

_SPUR_RADII = 1.7  # a side branch that gets no further from the axis is a bump of the wall
_END_RADII = 2.0


def tidied(traced: Skeleton, voxel_nm: Floats) -> Skeleton:
    """Without spurs, smoothed, and with about one vertex for each radius of length."""
    skeleton = _with_junctions_merged(_without_spurs(_as_tree(traced), voxel_nm))
    free, paths = skeleton.degrees() == 1, skeleton.branches()
    if not paths:
        return skeleton
    points = np.c_[skeleton.vertices, skeleton.radii]
    lines = [_smoothed(points[path], free[path[[0, -1]]], voxel_nm) for path in paths]
    lengths = np.array([len(line) for line in lines])
    lasts = np.cumsum(lengths) - 1
    # The ends of the branches keep their old numbers, which makes those that meet one.
    numbers = len(points) + np.arange(lengths.sum())
    numbers[lasts - lengths + 1], numbers[lasts] = np.transpose([path[[0, -1]] for path in paths])
    _, kept, numbers = np.unique(numbers, return_index=True, return_inverse=True)
    edges, table = (
        np.delete(np.c_[numbers[:-1], numbers[1:]], lasts[:-1], 0),
        np.vstack(lines)[kept],
    )
    return Skeleton(table[:, :3], edges, table[:, 3])


def _along(points: Array) -> Floats:
    along: Floats = np.r_[0, np.linalg.norm(np.diff(points[:, :3], axis=0), axis=1).cumsum()]
    return along


def _as_tree(skeleton: Skeleton) -> Skeleton:
    """A tube along the wall between two blocks is traced in both. Its more central trace stays."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    weights = 1 / skeleton.radii[skeleton.edges].sum(axis=1)
    graph = coo_array((weights, skeleton.edges.T.astype(np.int32)), (len(skeleton.radii),) * 2)
    return skeleton._replace(edges=np.transpose(minimum_spanning_tree(graph).nonzero()))


def _without_spurs(skeleton: Skeleton, voxel_nm: Floats) -> Skeleton:
    """Without the side branches that never leave the tube around the rest."""
    from scipy.spatial import KDTree

    points, reach = skeleton.vertices, _SPUR_RADII * skeleton.radii + voxel_nm.max()
    tree, alive, pruned = KDTree(points), np.ones(len(points), bool), True

    def covered(vertex: int, within: float) -> bool:
        near = np.array(tree.query_ball_point(points[vertex], within))
        distances = np.linalg.norm(points[near] - points[vertex], axis=1)
        return bool((alive[near] & (distances < reach[near])).any())

    while pruned:
        degrees, pruned = skeleton.degrees(), False
        outward = (path if degrees[path[0]] == 1 else path[::-1] for path in skeleton.branches())
        for path in sorted((path for path in outward if degrees[path[0]] == 1), key=len):
            alive[path[:-1]], within = False, 1.5 * reach[path].max()
            if degrees[path[-1]] > 2 and all(covered(vertex, within) for vertex in path[:-1]):
                degrees[path[-1]], pruned = degrees[path[-1]] - 1, True
            else:
                alive[path[:-1]] = True
        skeleton = skeleton._replace(edges=skeleton.edges[alive[skeleton.edges].all(axis=1)])
    return skeleton


def _with_junctions_merged(skeleton: Skeleton) -> Skeleton:
    """Branch points that lie within one radius of each other become one."""
    degrees, links = skeleton.degrees(), [np.zeros((2, 0), int)]
    for path in (path for path in skeleton.branches() if (degrees[path[[0, -1]]] > 2).all()):
        if _along(skeleton.vertices[path])[-1] < skeleton.radii[path].max():
            links.append(np.array([path[:-1], path[1:]]))
    a, b = np.hstack(links)
    groups = linked_groups(a, b, len(degrees))
    busiest = np.argsort(-degrees, kind="stable")
    target = busiest[np.unique(groups[busiest], return_index=True)[1]][groups]
    edges = np.unique(np.sort(target[skeleton.edges], axis=1), axis=0)
    return skeleton._replace(edges=edges[edges[:, 0] != edges[:, 1]])


def _smoothed(line: Array, free_ends: Array, voxel_nm: Floats) -> Array:
    """Rows of x, y, z and radius. Ends at a branch point stay where they are."""
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d

    scale = max(float(np.median(line[:, 3])), 1.5 * voxel_nm.max())
    along = _along(line)
    even = np.linspace(0, along[-1], max(2, round(4 * along[-1] / scale)) + 1)
    line = np.transpose([np.interp(even, along, column) for column in line.T])
    # The trace strays from the axis, where a tube is widest.
    line[:, 3] = maximum_filter1d(line[:, 3], 5)
    for backwards in np.flatnonzero(free_ends):
        _straighten(line[::-1] if backwards else line)
    # Mirroring through the ends holds them still, and the second pass undoes the cutting of bends.
    padded = np.pad(line[:, :3], ((24, 24), (0, 0)), "reflect", reflect_type="odd")
    once = gaussian_filter1d(padded, 4, axis=0)
    line[1:-1, :3] = (2 * once - gaussian_filter1d(once, 4, axis=0))[25:-25]
    thinned: Array = line[np.linspace(0, len(line) - 1, max(3, len(line) // 2)).round().astype(int)]
    return thinned


def _straighten(line: Array) -> None:
    """Put the first points on the axis of those that follow, as far out as they reached."""
    count = round(4 * _END_RADII)
    if len(line) > 3 * count:
        outward = line[count, :3] - line[2 * count, :3]
        outward /= np.linalg.norm(outward) + 1e-9
        reach = (line[0, :3] - line[count, :3]) @ outward
        line[:count, :3] = line[count, :3] + np.linspace(reach, 0, count + 1)[:-1, None] * outward
        line[:count, 3] = line[count, 3]
