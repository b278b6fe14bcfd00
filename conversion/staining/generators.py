"""The networks that stain: `(n, 1, rows, columns)` in 0–1 to `(n, 3, rows, columns)` in 0–1.

Neither looks at statistics of its input, so tiles with a halo equal the whole image.
"""

from abc import ABC, abstractmethod

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

_LEAK = 0.1  # at a high learning rate, plain rectifiers die for good


class Generator(nn.Module, ABC):
    """A stain's network, whose first half also serves the contrastive loss."""

    halo: int  # the pixels around an output pixel that it depends on
    multiple: int  # of which the sides of an input must be
    tile: int  # the side at which it runs fastest without taking much memory
    widths: tuple[int, ...]  # of the feature maps that `encode` gives

    @abstractmethod
    def encode(self, image: Tensor) -> list[Tensor]:
        """Feature maps of an input, or of a stained picture."""

    @abstractmethod
    def decode(self, features: list[Tensor]) -> Tensor:
        """The stained picture for what `encode` gave."""

    def forward(self, image: Tensor) -> Tensor:
        return self.decode(self.encode(image))


def _convolve(before: int, after: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(before, after, 3, stride, 1)
    nn.init.kaiming_normal_(layer.weight, _LEAK)
    return nn.Sequential(layer, nn.LeakyReLU(_LEAK, inplace=True))


class LightGenerator(Generator):
    """A U-Net that never works at full resolution: 3,500 multiplications a pixel."""

    halo, multiple, tile, widths = 40, 8, 768, (1, 16, 32, 64)

    centre: Tensor
    spread: Tensor

    def __init__(self, centre: ArrayLike = (0.5,) * 3, spread: ArrayLike = (0.25,) * 3) -> None:
        """Before any training, an input `x` gives the colour `centre + spread * (4 * x - 2)`."""
        super().__init__()
        for name, colour in (("centre", centre), ("spread", spread)):
            self.register_buffer(name, torch.tensor(colour).float().repeat_interleave(4))
        _, fine, middle, coarse = self.widths
        # A strided 6×6 kernel is a 3×3 one behind a pixel unshuffle, without moving any pixels.
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(1, fine, 6, 2, 2), nn.LeakyReLU(_LEAK, inplace=True)),
                nn.Sequential(_convolve(fine, middle, 2), _convolve(middle, middle)),
                nn.Sequential(_convolve(middle, coarse, 2), _convolve(coarse, coarse)),
            ]
        )
        self.narrow = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.up = nn.ModuleList([_convolve(middle, middle), _convolve(fine, fine)])
        self.colour = nn.Conv2d(fine, 12, 3, padding=1)
        self.direct = nn.Conv2d(1, 12, 4, 2, 1, bias=False)
        with torch.no_grad():
            # Training starts from the input itself, lightly smoothed, and learns what to add.
            for parameter in self.colour.parameters():
                parameter.zero_()
            taps = torch.tensor([[1.0, 2.0, 1.0, 0.0], [0.0, 1.0, 2.0, 1.0]]) / 4
            smooth = torch.einsum("ay,bx->abyx", taps, taps).reshape(4, 1, 4, 4)
            self.direct.weight.copy_(smooth.repeat(3, 1, 1, 1))

    def encode(self, image: Tensor) -> list[Tensor]:
        features = [4 * (image if image.shape[1] == 1 else image.mean(dim=1, keepdim=True)) - 2]
        for stage in self.down:
            features.append(stage(features[-1]))
        return features

    def decode(self, features: list[Tensor]) -> Tensor:
        image, *skips, merged = features
        for narrow, stage, skip in zip(self.narrow, self.up, reversed(skips), strict=True):
            merged = stage(skip + functional.interpolate(narrow(merged), scale_factor=2.0))
        # No sigmoid: it would never reach the white of the glass. Whoever reads the output clips.
        change = (self.colour(merged) + self.direct(image)).float()
        colours = torch.addcmul(self.centre.view(-1, 1, 1), self.spread.view(-1, 1, 1), change)
        return functional.pixel_shuffle(colours, 2)

    def tint(self, white: ArrayLike) -> None:
        """Multiply all output by a colour in 0–1."""
        factors = torch.tensor(white).to(self.centre).repeat_interleave(4)
        self.centre *= factors
        self.spread *= factors


class BlurDown(nn.Module):
    """Halves a picture behind a binomial filter."""

    filt: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        row = torch.tensor([1.0, 2.0, 1.0]) / 4
        self.register_buffer("filt", torch.outer(row, row).repeat(channels, 1, 1, 1), False)

    def forward(self, image: Tensor) -> Tensor:
        padded = functional.pad(image, (1, 1, 1, 1), "reflect")
        return functional.conv2d(padded, self.filt, stride=2, groups=len(self.filt))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (
            (nn.ReflectionPad2d(1), nn.Conv2d(width, width, 3), nn.BatchNorm2d(width))
            for _ in range(2)
        )
        self.conv_block = nn.Sequential(*first, nn.ReLU(inplace=True), *second)

    def forward(self, image: Tensor) -> Tensor:
        return image.add(self.conv_block(image))


def _normalised(before: int, after: int, size: int = 3, padding: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(before, after, size, padding=padding), nn.BatchNorm2d(after), nn.SiLU()]


class PublishedGenerator(Generator):
    """The generator of Cheng et al. (2025), with the names of weights that their files have."""

    halo, multiple, tile, widths = 96, 4, 512, (3, 128, 256, 256, 256)
    _CONTRASTED = (0, 4, 8, 12, 16)

    def __init__(self) -> None:
        super().__init__()
        self.model = nn.Sequential(
            *(nn.ReflectionPad2d(3), *_normalised(3, 64, 7, 0)),
            *(*_normalised(64, 128), BlurDown(128), *_normalised(128, 256), BlurDown(256)),
            *(_Residual(256) for _ in range(9)),
            *(nn.Upsample(scale_factor=2, mode="bilinear"), *_normalised(256, 128)),
            *(nn.Upsample(scale_factor=2, mode="bilinear"), *_normalised(128, 64)),
            *(nn.ReflectionPad2d(3), nn.Conv2d(64, 3, 7), nn.Sigmoid()),
        )

    def encode(self, image: Tensor) -> list[Tensor]:
        image, features = image.expand(-1, 3, -1, -1), []
        for index in range(self._CONTRASTED[-1] + 1):
            image = self.model[index](image)
            if index in self._CONTRASTED:
                features.append(image)
        return features

    def decode(self, features: list[Tensor]) -> Tensor:
        image = features[-1]
        for index in range(self._CONTRASTED[-1] + 1, len(self.model)):
            image = self.model[index](image)
        return image.float()
