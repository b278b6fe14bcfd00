"""The two learned judges of a stain, as in contrastive unpaired translation (Park et al. 2020)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from atlaspress.conversion.staining.generators import BlurDown

_TEMPERATURE = 0.07


class Discriminator(nn.Module):
    """Scores each patch of a picture: 1 for a physical stain, 0 for a computed one."""

    def __init__(self, published: bool) -> None:
        super().__init__()
        widths = (3, 64, 128, 256, 512) if published else (3, 16, 32, 64)
        layers: list[nn.Module] = []
        for index, (before, after) in enumerate(pairwise(widths)):
            layers.append(nn.Conv2d(before, after, 4, 1 if published else 2, 1))
            if published and index:
                layers.append(nn.InstanceNorm2d(after))
            layers.append(nn.LeakyReLU(0.2, inplace=True))
            if published and index < 3:
                layers.append(BlurDown(after))
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, padding=1))

    def forward(self, picture: Tensor, wanted: Tensor | float) -> Tensor:
        """The least-squares distance of the scores from those wanted."""
        scores: Tensor = self.layers(4 * picture - 3)
        return (scores.float() - wanted).square().mean()


class PatchContrast(nn.Module):
    """PatchNCE: each place in the stain must resemble that place in the input, and no other."""

    def __init__(self, widths: Sequence[int], head: int, positions: int) -> None:
        super().__init__()
        self.positions = positions
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, head), nn.ReLU(inplace=True), nn.Linear(head, head))
            for width in widths
        )

    def forward(self, stained: Sequence[Tensor], inputs: Sequence[Tensor]) -> Tensor:
        """The loss for the two pictures' feature maps, averaged over the layers."""
        losses = []
        for head, of_stain, of_input in zip(self.heads, stained, inputs, strict=True):
            places = torch.randperm(of_stain[0, 0].numel())[: self.positions].to(of_stain.device)
            queries, keys = (
                functional.normalize(head(layer.flatten(2).mT[:, places]).float(), dim=2)
                for layer in (of_stain, of_input.detach())
            )
            similarity = (queries @ keys.detach().mT).float() / _TEMPERATURE
            losses.append(-similarity.log_softmax(dim=2).diagonal(dim1=1, dim2=2).mean())
        return torch.stack(losses).mean()
