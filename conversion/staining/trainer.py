"""The steps of training a stain, after Cheng et al. (2025). No files are touched here.

The registration network is first trained alone. Then the generator learns from patches, and
after each pass over a few sections' worth of them the registration network takes a step on whole
sections. Each step draws from its own seed, so that a resumed run equals an unbroken one.
"""

import copy
import math
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from atlaspress.atlas.geometry import Array
from atlaspress.conversion.sections import Box
from atlaspress.conversion.staining.alignment import Alignment
from atlaspress.conversion.staining.critics import Discriminator, PatchContrast
from atlaspress.conversion.staining.generators import Generator, LightGenerator, PublishedGenerator
from atlaspress.conversion.staining.pairs import TrainingSet
from atlaspress.conversion.staining.patches import draw_patches
from atlaspress.conversion.staining.presets import Part, Preset

_WARM_UP = 50
_GOOD_AGREEMENT = 0.6


class Trainer:
    """The networks and optimisers of one run."""

    def __init__(
        self, data: TrainingSet, preset: Preset, parts: Collection[Part], seed: int
    ) -> None:
        preset = preset.for_parts(parts)
        self.data, self.preset, self.parts, self.seed = data, preset, parts, seed
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.precision = _reduced_precision(self.device)
        torch.manual_seed(seed)
        self.generator: Generator = (
            PublishedGenerator() if preset.published else LightGenerator(*_tones(data))
        )
        self.discriminator = Discriminator(preset.published)
        self.contrast = PatchContrast(self.generator.widths, preset.head_width, preset.positions)
        self.networks = nn.ModuleList([self.generator, self.contrast, self.discriminator])
        self.networks.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimisers = [
            torch.optim.Adam(networks.parameters(), preset.rate, preset.betas, fused=True)
            for networks in (self.networks[:2], self.discriminator)
        ]
        self.scaler = torch.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        registering = "registration" in parts
        self.alignment = Alignment(data.pairs, preset, self.device) if registering else None
        self.pretraining = math.ceil(preset.pretraining * preset.steps) if registering else 0
        self.total = self.pretraining + preset.steps
        self.losses: list[dict[str, float]] = []  # of each step so far
        self.agreement: float | None = None  # of inputs with density, once they are registered

    def step(self) -> float:
        """Take the next of `total` steps, and give the sum of its losses."""
        rng = np.random.default_rng((self.seed, len(self.losses)))
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        done = len(self.losses) - self.pretraining
        if self.alignment and done < 0:
            rate = _schedule(len(self.losses), self.pretraining)
            losses = self._register(self.alignment, rng, rate, with_stain=False)
        else:
            losses = self._alternate(rng, done)
        self.losses.append(losses)
        return sum(losses.values())

    def weight(self, part: Part) -> float:
        """The weight of a loss. Pseudo-pairs count for less where density is unlike the input."""
        if part != "pseudo" or self.agreement is None or self.preset.published:
            return self.preset.weights[part]
        return self.preset.weights[part] * min(max(self.agreement, 0) / _GOOD_AGREEMENT, 1) ** 4

    def stain(self, image: Array) -> Array:
        """A prepared `(rows, columns)` input, stained in 0–1 as the generator now stands."""
        whole, halo = Box(0, 0, *image.shape), self.generator.halo
        stained = np.empty((*image.shape, 3), np.float32)
        self.generator.eval()
        for tile in whole.tiles(self.generator.tile, self.generator.tile):
            around = tile.grown(halo).clipped(whole)
            padding = [(0, -side % self.generator.multiple) for side in around.shape]
            padded = np.pad(image[around.slices], padding, "reflect")[None, ..., None]
            with torch.no_grad(), self._autocast():
                answer = self.generator(self._tensor(padded))[0].permute(1, 2, 0)
            stained[tile.slices] = answer.cpu().numpy()[tile.within(around).slices]
        self.generator.train()
        return np.clip(stained, 0, 1)

    def finished(self) -> Generator:
        """A copy of the generator whose white is the slides' glass."""
        generator = copy.deepcopy(self.generator)
        if isinstance(generator, LightGenerator):
            generator.tint(self.data.white / 255)
        return generator

    def state(self) -> dict[str, Any]:
        """All that `restore` needs, as tensors and plain values."""
        parts = [part.state_dict() for part in self._stateful()]
        return {"losses": self.losses, "agreement": self.agreement, "parts": parts}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from an earlier `state` of the same run."""
        self.losses, self.agreement = state["losses"], state["agreement"]
        for part, saved in zip(self._stateful(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def _stateful(self) -> list[Any]:
        registration = [self.alignment.network, self.alignment.optimiser] if self.alignment else []
        return [self.networks, *self.optimisers, self.scaler, *registration]

    def _alternate(self, rng: np.random.Generator, done: int) -> dict[str, float]:
        if self.alignment and self.agreement is None:
            self.agreement = self.alignment.agreement()
        rate, losses = _schedule(done, self.preset.steps), {}
        if self.alignment and done and done % self._round(self.alignment) == 0:
            losses = self._register(self.alignment, rng, 0.2 * rate, with_stain=True)
        return losses | self._learn_patches(rng, rate)

    def _round(self, alignment: Alignment) -> int:
        """The steps whose patches add up to one batch of whole sections."""
        area = alignment.batch * np.mean([pair.levels.size for pair in self.data.pairs])
        return max(10, round(area / (self.preset.batch * self.preset.crop**2)))

    def _register(
        self, alignment: Alignment, rng: np.random.Generator, rate: float, *, with_stain: bool
    ) -> dict[str, float]:
        chosen = rng.choice(len(self.data.pairs), alignment.batch, replace=False).tolist()
        stained = None
        if with_stain:
            pairs = (self.data.pairs[index] for index in chosen)
            stained = torch.cat([alignment.reduced(self.stain(p.table[p.levels])) for p in pairs])
        return {"misalignment": alignment.learn(chosen, stained, rate)}

    def _learn_patches(self, rng: np.random.Generator, rate: float) -> dict[str, float]:
        patches = draw_patches(self.data, self.alignment, self.preset.crop, self.preset.batch, rng)
        inputs, registered, pseudo, slides = map(self._tensor, patches)
        self.discriminator.requires_grad_(False)
        with self._autocast():
            stained, losses = self._generator_losses(inputs, registered, pseudo, slides)
        total = torch.stack([self.weight(part) * loss for part, loss in losses.items()]).sum()
        self._descend(self.optimisers[0], total, rate)
        if "adversarial" in self.parts:
            self.discriminator.requires_grad_(True)
            wanted = torch.tensor([0.0, 1.0], device=self.device).repeat_interleave(len(slides))
            with self._autocast():
                both = torch.cat([stained.detach(), slides])
                judged = self.discriminator(both, wanted.view(-1, 1, 1, 1))
            self._descend(self.optimisers[1], judged, rate)
        self.scaler.update()
        return {part: loss.item() for part, loss in losses.items()}

    def _generator_losses(
        self, inputs: Tensor, registered: Tensor, pseudo: Tensor, slides: Tensor
    ) -> tuple[Tensor, dict[Part, Tensor]]:
        count, losses = len(inputs), dict[Part, Tensor]()
        features = self.generator.encode(
            torch.cat([inputs, pseudo]) if "pseudo" in self.parts else inputs
        )
        outputs = self.generator.decode(features)
        stained = outputs[:count]
        if "adversarial" in self.parts:
            losses["adversarial"] = self.discriminator(stained, 1.0)
        if "contrastive" in self.parts:
            keys = [layer[:count] for layer in features]
            losses["contrastive"] = self.contrast(self.generator.encode(stained), keys)
        if "pseudo" in self.parts:
            error = outputs[count:] - slides
            edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
            losses["pseudo"] = error.abs().mean() + self.preset.edges * edges
        if "registration" in self.parts:
            difference = functional.avg_pool2d(stained - registered, self.preset.compare_shrink)
            losses["registration"] = difference.abs().mean()
        return stained, losses

    def _descend(self, optimiser: torch.optim.Optimizer, loss: Tensor, rate: float) -> None:
        optimiser.param_groups[0]["lr"] = rate * self.preset.rate
        optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.step(optimiser)

    def _tensor(self, batch: Array) -> Tensor:
        return torch.from_numpy(batch).permute(0, 3, 1, 2).to(self.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision is not None)


def _tones(data: TrainingSet) -> tuple[Array, Array]:
    """The straight line from pseudo-inputs to slides, in the terms of `LightGenerator`."""
    inputs = np.concatenate([p.table[p.pseudo[::5, ::5]].ravel() for p in data.pairs])
    colours = np.concatenate([p.slide.pixels[::5, ::5].reshape(-1, 3) for p in data.pairs])
    spread, centre = np.polyfit(4.0 * inputs.astype(float) - 2, colours / 255, 1)
    return centre, np.maximum(spread, 0.02)


def _schedule(step: int, steps: int) -> float:
    """The share of the learning rate: a short rise, then level, then a straight fall to zero."""
    return min((step + 1) / min(_WARM_UP, steps), 1.0, (steps - step) / (0.75 * steps))


def _reduced_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware multiplies natively, if any."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
