"""The two sizes of the one method: light enough for a CPU, and as published."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

Part = Literal["adversarial", "contrastive", "pseudo", "registration"]
Equalise = Literal["together", "each"]
PARTS: tuple[Part, ...] = ("adversarial", "contrastive", "pseudo", "registration")


@dataclass(frozen=True, kw_only=True)
class Preset:
    """Networks, preparation and schedule."""

    published: bool  # the paper's networks, and its plain pseudo-inputs and white background
    equalise: Equalise
    repair_vessels: bool
    steps: int
    crop: int
    batch: int
    rate: float
    betas: tuple[float, float]
    weights: dict[Part, float]  # of the generator's losses
    positions: int  # of each layer, in the contrastive loss
    head_width: int
    edges: float  # the weight of differences between neighbours, within the pseudo loss
    compare_shrink: int  # the registered slide is compared at this reduction
    pretraining: float  # steps of the registration network alone, for each of the generator
    registration_rate: float
    smoothness: float

    def for_parts(self, parts: Collection[Part]) -> "Preset":
        """With no pixel loss to steady it, the adversarial contest needs a lower rate."""
        if "pseudo" in parts or "registration" in parts:
            return self
        return replace(self, rate=min(self.rate, 1e-3), betas=(0.5, self.betas[1]))


PRESETS = {
    "light": Preset(
        published=False,
        equalise="together",
        repair_vessels=False,
        steps=4000,
        crop=64,
        batch=8,
        rate=4e-3,
        betas=(0.8, 0.99),
        weights={"adversarial": 1.0, "contrastive": 1.0, "pseudo": 400.0, "registration": 150.0},
        positions=64,
        head_width=64,
        edges=2.0,
        compare_shrink=4,
        pretraining=0.25,
        registration_rate=1e-3,
        smoothness=20.0,
    ),
    "published": Preset(
        published=True,
        equalise="each",
        repair_vessels=True,
        steps=200_000,
        crop=512,
        batch=1,
        rate=2e-4,
        betas=(0.5, 0.999),
        weights={"adversarial": 1.0, "contrastive": 20.0, "pseudo": 10.0, "registration": 1.0},
        positions=256,
        head_width=256,
        edges=0.0,
        compare_shrink=1,
        pretraining=0.0225,
        registration_rate=2e-4,
        smoothness=600.0,
    ),
}
