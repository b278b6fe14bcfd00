"""The cross-modality registration network, and the warps that it predicts.

A *field* is `(n, 2, rows, columns)`: for each place of the input, how far to the right and down
the same tissue lies in the slide, in halves of the picture's width and height.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_CUES = 7


def _convolve(before: int, after: int, stride: int = 1, size: int = 3) -> nn.Module:
    layer = nn.Conv2d(before, after, size, stride, size // 2)
    nn.init.kaiming_normal_(layer.weight, 0.2)
    return nn.Sequential(layer, nn.LeakyReLU(0.2, inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(_convolve(width, width), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, features: Tensor) -> Tensor:
        return features.add(self.change(features))


class RegistrationNetwork(nn.Module):
    """A U-Net from an input and a slide's optical density to a field, which starts at zero.

    The published size has seven levels and residual blocks. The light one has five, and stops
    at a quarter of the resolution.
    """

    def __init__(self, published: bool) -> None:
        super().__init__()
        widths = [32, *[64] * 6] if published else [16, 32, 32, 48, 48]
        self.down = nn.ModuleList(
            nn.Sequential(
                _convolve(before, after, 1 if published and before == _CUES else 2),
                *([_Residual(after)] if published else []),
            )
            for before, after in zip([_CUES, *widths], widths, strict=False)
        )
        last = widths[-1]
        self.bottom = _convolve(last, last)
        if published:
            blocks = (_Residual(2 * last) for _ in range(3))
            wider, narrower = _convolve(last, 2 * last, size=1), _convolve(2 * last, last, size=1)
            self.bottom = nn.Sequential(wider, *blocks, narrower)
        rising = widths[::-1] if published else widths[:0:-1]
        self.up = nn.ModuleList(
            _convolve(below + width, width)
            for below, width in zip([last, *rising], rising, strict=False)
        )
        self.field = nn.Conv2d(rising[-1], 2, 3, padding=1)
        for parameter in self.field.parameters():
            nn.init.zeros_(parameter)

    def forward(self, fixed: Tensor, moving: Tensor) -> Tensor:
        features, skips = _cues(fixed, moving), []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        features = self.bottom(features)
        for stage, skip in zip(self.up, reversed(skips), strict=False):
            features = functional.interpolate(features, skip.shape[2:], mode="bilinear")
            features = stage(torch.cat([features, skip], dim=1))
        field: Tensor = self.field(features)
        return 0.02 * field.float()


def _cues(fixed: Tensor, moving: Tensor) -> Tensor:
    """The pictures, their difference, and the shift that would explain it at two scales.

    Given these, the network learns in hundreds of steps what takes it thousands from pixels.
    """
    cues = [2 * fixed - 1, 2 * moving - 1, 4 * (fixed - moving)]
    for shrink in (2, 8):
        a, b = functional.avg_pool2d(fixed, shrink), functional.avg_pool2d(moving, shrink)
        slope = torch.cat(torch.gradient((a + b) / 2, dim=(3, 2)), dim=1)
        shift = (a - b) * slope / (slope.square().sum(dim=1, keepdim=True) + 1e-3)
        cues.append(functional.interpolate(shift, fixed.shape[2:], mode="bilinear"))
    return torch.cat(cues, dim=1).contiguous(memory_format=torch.channels_last)


def warp(pictures: Tensor, field: Tensor) -> Tensor:
    """Pictures of the slides, moved onto the inputs."""
    still = torch.eye(2, 3, device=field.device)[None]
    grid = functional.affine_grid(still, [1, 1, *pictures.shape[2:]], align_corners=False)
    shift = functional.interpolate(field, pictures.shape[2:], mode="bilinear").permute(0, 2, 3, 1)
    return functional.grid_sample(pictures, grid + shift, "bilinear", "border", False)


def total_variation(field: Tensor) -> Tensor:
    """The mean length of the field's steps between neighbours, as on a grid 1,000 places wide."""
    down = (field[..., 1:, :-1] - field[..., :-1, :-1]) * field.shape[2]
    right = (field[..., :-1, 1:] - field[..., :-1, :-1]) * field.shape[3]
    return (down.square() + right.square() + 1e-4).sqrt().mean() / 1000
