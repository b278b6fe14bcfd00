"""What registration finds out about single sections."""

from dataclasses import dataclass
from typing import Literal

Fault = Literal["blank", "foreign", "torn", "folded", "unlike", "face down", "half-turned"]


@dataclass(frozen=True)
class Finding:
    """Something to report about one section."""

    fault: Fault
    reason: str
    left_out: bool = False

    @property
    def bridged(self) -> bool:
        """Whether its neighbours are matched across it, so that it has no say in where they lie."""
        return self.fault not in ("face down", "half-turned")
