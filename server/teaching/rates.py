"""How much one address may ask of tours and classes. 300 students may share that address."""

from dataclasses import dataclass, field

from flask import current_app

from atlaspress.server.limits import RateLimit


@dataclass(frozen=True)
class Rates:
    # Right codes count too, or a guesser would know them by not being refused.
    codes: RateLimit = field(default_factory=lambda: RateLimit(1500, per_second=0.5))
    joining: RateLimit = field(default_factory=lambda: RateLimit(3000, per_second=5))
    # Twenty answers at once from each student, and then one every six seconds.
    answers: RateLimit = field(default_factory=lambda: RateLimit(6000, per_second=50))


def rates() -> Rates:
    own: Rates = current_app.extensions.setdefault(__name__, Rates())
    return own
