"""Gives a stack back the slow bends and twists that aligning each section to the next takes out.

Sections are put down at about one place and angle on their slides. Where the aligned stack
wanders slowly against that place, it is the anatomy that wanders.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.mounting import rigid_mountings
from atlaspress.conversion.registration.pictures import angle_of, is_mirrored, shift, turn
from atlaspress.conversion.registration.portraits import Sketch
from atlaspress.conversion.registration.poses import Poses

_FEWEST = 5  # sections, for statistics
# Between what bounds anatomy is expected to move from one section to the next, in radians
# and in shares of the tissue's size:
_USUAL_TWIST = np.radians([0, 0.06])
_USUAL_DRIFTS = np.array([(0, 0.0005), (0.0005, 0.0012)])  # across the midline, and along it
_STILL = 0.004  # a step so small that the stack must have been aligned before


def keep_shape(
    poses: Poses, sketches: Mapping[int, Sketch], depths: Array, reflections: Sequence[Floats]
) -> Poses:
    """For each section, the matrix from the final atlas to the stack that `poses` describe.

    The result is upright as most sections are. If the scans were cropped to their tissue, their
    place on the slide is lost, and only the twist is given back. `reflections` are the best
    mirrorings of the stack's sections onto their neighbours.
    """
    centres = {n: apply_affine(np.linalg.inv(p), sketches[n].centre_nm) for n, p in poses.items()}
    twists = _slow_angles(poses, depths)
    upright = turn(-float(np.mean(twists)))
    changes = {
        n: shift(centres[n]) @ turn(np.mean(twists) - twist) @ shift(-centres[n]) @ upright
        for n, twist in zip(poses, twists, strict=True)
    }
    inverses = np.linalg.inv([poses[n] @ changes[n] for n in poses])
    spot, places = _steadiest_spot(inverses, [sketches[n] for n in poses])
    drifts = np.broadcast_to(places.mean(axis=0), places.shape)
    if len(poses) >= _FEWEST and not _cropped([sketches[n] for n in poses], places, inverses):
        extent_nm = float(np.median([sketches[n].extent_nm for n in poses]))
        axes = upright[:2, :2].T @ _natural_axes(reflections)
        along = [
            rigid_mountings(own, depths, usual * extent_nm)
            for own, usual in zip((places @ axes).T, _USUAL_DRIFTS, strict=True)
        ]
        drifts = places - np.column_stack(along) @ axes.T
    return {n: changes[n] @ shift(drift - spot) for n, drift in zip(poses, drifts, strict=True)}


def _natural_axes(reflections: Sequence[Floats]) -> Floats:
    """Columns across and along the midline. A symmetric specimen bends only along it."""
    doubled = np.mean(np.exp([1j * angle_of(reflection) for reflection in reflections]))
    return turn(float(np.angle(doubled)) / 2)[:2, :2]


def _slow_angles(poses: Poses, depths: Array) -> Floats:
    """The part of each section's angle on the slide that is not mounting."""
    angles = np.array([angle_of(p) * (-1 if is_mirrored(p) else 1) for p in poses.values()])
    # Doubling makes a half-turned section count like its neighbours.
    axes = np.exp(2j * angles)
    usual = float(np.angle(axes.sum())) / 2
    usual += np.pi * (np.cos(angles - usual).sum() < 0)
    if len(angles) < _FEWEST or abs(np.mean(axes[1:] * axes[:-1].conj())) < 0.4:
        return np.full(len(angles), np.angle(np.exp(1j * angles).sum()))
    trend = np.unwrap(np.angle(np.convolve(axes, np.ones(15))[7:-7])) / 2
    trend += np.pi * np.round(np.median(usual - trend) / np.pi)
    angles = trend + np.angle(axes * np.exp(-2j * trend)) / 2
    slow: Floats = angles - rigid_mountings(angles, depths, _USUAL_TWIST)
    return slow


def _steadiest_spot(inverses: Array, sketches: list[Sketch]) -> tuple[Floats, Floats]:
    """The spot of the slide about which sections were turned, and its place in each."""
    middle = np.mean([sketch.centre_nm for sketch in sketches], axis=0)
    places = inverses[:, :2, :2] @ middle + inverses[:, :2, 2]
    levers = np.diff(inverses[:, :2, :2], axis=0).reshape(-1, 2)
    offset = np.linalg.solve(
        levers.T @ levers + 0.05 * np.eye(2), -levers.T @ np.diff(places, axis=0).ravel()
    )
    return middle + offset, places + inverses[:, :2, :2] @ offset


def _cropped(sketches: list[Sketch], places: Floats, inverses: Array) -> bool:
    """Whether the scans follow their tissue: they differ in size, or each has it in the middle."""
    sizes = np.array([sketch.size_nm for sketch in sketches])
    if np.mean(np.abs(np.diff(sizes, axis=0)).max(axis=1) > 0.002 * sizes.max()) > 0.3:
        return True
    unsteady = float(np.median(np.hypot(*np.diff(places, axis=0).T)))
    turning = float(np.median(np.linalg.norm(np.diff(inverses[:, :2, 0], axis=0), axis=1)))
    still = unsteady / np.median([sketch.extent_nm for sketch in sketches]) + turning / 2 < _STILL
    if still or any(sketch.fills_scan for sketch in sketches):
        return False
    middles = np.array([s.outline_nm.min(axis=0) + s.outline_nm.max(axis=0) for s in sketches]) / 2
    centres = np.array([sketch.centre_nm for sketch in sketches])
    return any(
        np.quantile(np.hypot(*(points - np.median(points, axis=0)).T), 0.8) < 0.5 * unsteady
        for points in (middles, centres)
    )
