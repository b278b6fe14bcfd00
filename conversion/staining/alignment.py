"""Bringing each slide onto its input while a stain trains: rigidly once, then by the network."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from atlaspress.atlas.geometry import Array, Floats, apply_affine
from atlaspress.conversion.registration.pairwise import match_pair
from atlaspress.conversion.sections import Box, shrunk
from atlaspress.conversion.staining.deformation import RegistrationNetwork, total_variation, warp
from atlaspress.conversion.staining.levels import overview_shrink
from atlaspress.conversion.staining.pairs import Pair
from atlaspress.conversion.staining.presets import Preset

WHITE = (255, 255, 255)
_BATCH_PIXELS = 65_536
_INPUT_WEIGHT, _STAIN_WEIGHT = 50.0, 10.0
_ALIKE, _STIFF = 0.06, 8000.0
_MAP_STEP = 4
_SMALL_TURN = np.cos(np.radians(15))
_DECISIVE = 0.6


class Alignment:
    """The registration network, with whole sections reduced to one size for it."""

    def __init__(self, pairs: Sequence[Pair], preset: Preset, device: torch.device) -> None:
        self.pairs, self.preset, self.device = pairs, preset, device
        self.network = RegistrationNetwork(preset.published).to(device)
        self.optimiser = torch.optim.Adam(
            self.network.parameters(), preset.registration_rate, preset.betas, fused=True
        )
        self.size = _working_size(pairs, preset.published)
        self.batch = min(len(pairs), 4, max(1, _BATCH_PIXELS // (self.size[0] * self.size[1])))
        self.rigid = [_rigid(pair) for pair in pairs]
        self.inputs = torch.cat([self.reduced(pair.table[pair.levels]) for pair in pairs])
        placed = zip(*map(self._placed, range(len(pairs))), strict=True)
        self.pseudo, self.slides = (torch.cat(pictures) for pictures in placed)
        self._fields: dict[int, Array] = {}

    def reduced(self, picture: Array) -> Tensor:
        """A whole section as a batch of one, in the working size."""
        small = np.atleast_3d(cv2.resize(picture, self.size, interpolation=cv2.INTER_AREA))
        return torch.from_numpy(small).permute(2, 0, 1)[None].float().to(self.device)

    def learn(self, chosen: list[int], stained: Tensor | None, rate: float) -> float:
        """One step on whole sections: equation 6 of the paper, and 8 once there is a stain."""
        inputs, pseudo = self.inputs[chosen], self.pseudo[chosen]
        field = self.network(inputs, pseudo)
        mismatch = _distance(inputs, warp(pseudo, field))
        # Where the pictures cannot be made alike, a supple warp would melt the slide in trying.
        supple = self.preset.published or mismatch.item() < _ALIKE
        stiffness = self.preset.smoothness if supple else _STIFF
        loss = _INPUT_WEIGHT * mismatch + stiffness * total_variation(field)
        if stained is not None:
            loss = loss + _STAIN_WEIGHT * _distance(stained, warp(self.slides[chosen], field))
        self.optimiser.param_groups[0]["lr"] = rate * self.preset.registration_rate
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimiser.step()
        self._fields.clear()
        return mismatch.item()

    def agreement(self) -> float:
        """The median correlation of an input with its registered slide's density, in tissue."""
        found = []
        for inputs, pseudo in zip(self.inputs[:, None], self.pseudo[:, None], strict=True):
            with torch.no_grad():
                moved = warp(pseudo, self.network(inputs, pseudo))
            tissue = moved < moved.max() - 0.02
            found.append(torch.corrcoef(torch.stack([inputs[tissue], moved[tissue]]))[0, 1])
        return torch.stack(found).nan_to_num().median().item()

    def registered(self, index: int, box: Box) -> Array:
        """The slide's pixels that belong on a box of its input."""
        pair, field = self.pairs[index], self._field(index)
        size = np.array(pair.levels.shape[::-1])
        # The warp is smooth, so it is worked out on a sparse grid, one node wider than the box.
        n = _MAP_STEP
        rows, columns = (-(-side // n) + 2 for side in box.shape)
        xy = (np.dstack(np.meshgrid(range(columns), range(rows))) - 0.5) * n + (box.left, box.top)
        x, y = cv2.split((xy / size * field.shape[1::-1] - 0.5).astype(np.float32))
        shift = cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        sparse = (apply_affine(self.rigid[index], xy + shift * size / 2) - 0.5).astype(np.float32)
        where = cv2.resize(sparse, None, fx=n, fy=n)[n : n + box.shape[0], n : n + box.shape[1]]
        return cv2.remap(
            pair.slide.pixels, where[..., 0], where[..., 1], cv2.INTER_LINEAR, borderValue=WHITE
        )

    def _field(self, index: int) -> Array:
        if index not in self._fields:
            with torch.no_grad():
                field = self.network(self.inputs[[index]], self.pseudo[[index]])
            self._fields[index] = field[0].permute(1, 2, 0).contiguous().cpu().numpy()
        return self._fields[index]

    def _placed(self, index: int) -> tuple[Tensor, Tensor]:
        """The pseudo-input and the slide, moved rigidly into the input's frame."""
        pair, rigid = self.pairs[index], self.rigid[index]
        pseudo = _moved(pair.pseudo, rigid, pair.levels.shape, (int(pair.pseudo.max()),))
        slide = _moved(pair.slide.pixels, rigid, pair.levels.shape, WHITE)
        return self.reduced(pair.table[pseudo]), self.reduced(slide) / 255


def _rigid(pair: Pair) -> Floats:
    """The 3×3 matrix from the input to the slide, in pixels from their corners.

    Unlike modalities can mislead the search, so it must do better than centring the slide, and
    far better if it turns the slide far.
    """
    shrink = overview_shrink(pair.levels.shape, 256)
    fixed, moving = (shrunk(a[..., None], shrink)[..., 0] for a in (pair.levels, pair.pseudo))
    centred = np.eye(3)
    centred[:2, 2] = np.subtract(moving.shape, fixed.shape)[::-1] / 2

    def misfit(matrix: Floats) -> float:
        placed = _moved(moving, matrix, fixed.shape, (int(moving.max()),))
        a, b = (cv2.GaussianBlur(p.astype(np.float32), (0, 0), 2) for p in (fixed, placed))
        return 1 - float(cv2.matchTemplate(a, b, cv2.TM_CCOEFF_NORMED)[0, 0])

    found = match_pair(fixed, moving, elastic=False).affine
    margin = 1.0 if found[0, 0] > _SMALL_TURN else _DECISIVE
    chosen = found if misfit(found) < margin * misfit(centred) else centred
    scale = np.diag([shrink, shrink, 1.0])
    return np.asarray(scale @ chosen @ np.linalg.inv(scale))


def _moved(pixels: Array, rigid: Floats, shape: tuple[int, ...], blank: tuple[int, ...]) -> Array:
    matrix = np.column_stack([rigid[:2, :2], apply_affine(rigid, (0.5, 0.5)) - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, shape[::-1], flags=flags, borderValue=blank)


def _working_size(pairs: Sequence[Pair], published: bool) -> tuple[int, int]:
    """Columns and rows: a quarter of the sections' as published, or at most 256 pixels."""
    rows, columns = np.median([pair.levels.shape for pair in pairs], axis=0)
    longest = max(rows, columns)
    side = max(longest / 4, 128) if published else np.clip(longest / 3, 96, 256)
    width, height = (32 * max(2, round(n / longest * side / 32)) for n in (columns, rows))
    return width, height


def _distance(a: Tensor, b: Tensor) -> Tensor:
    """The L1 distance, also at a quarter of the size, where distant matches are in reach."""
    return ((a - b).abs().mean() + functional.avg_pool2d(a - b, 4).abs().mean()) / 2
