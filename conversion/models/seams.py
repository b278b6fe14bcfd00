"""Finding out by trial whether a network can be run in tiles, and with how wide a halo."""

from pathlib import Path

import numpy as np

from atlaspress.atlas.errors import AtlaspressError, InputError
from atlaspress.atlas.geometry import Array
from atlaspress.conversion.models.runtime import Network

_TOLERANCE = 1e-4  # of the output's range: above float32's rounding, far below one grey level
_STRIP_WIDTH = 64
_CORE = 32
_MULTIPLES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_HALOS = (0, 8, 16, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512, 768, 1024)
_CAUSES = (
    "Instance or group normalisation, global pooling and attention all have this effect. "
    "Train it with batch normalisation and local layers only."
)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def check_seamless(network: Network, channels: int, halo: int, multiple: int) -> None:
    """Stop unless a tile with this halo gets the output that it has within a whole image."""
    if not _seamless(network, channels, halo, multiple):
        raise InputError(
            f"{network.path} would leave seams: its output depends on pixels further away than "
            f"the {halo} that its card states. atlaspress import-model measures the true reach, "
            f"unless that has no limit. {_CAUSES}"
        )


def measure_reach(path: Path, layout: str = "NCHW", channels: int | None = None) -> tuple[int, int]:
    """The halo and the size multiple with which a network leaves no seams."""
    network = Network(path, layout, gpu=False)
    count = channels or network.channels or 1
    failure: AtlaspressError | None = None
    for multiple in _MULTIPLES:
        try:
            if not _seamless(network, count, _HALOS[-1], multiple):
                failure = None
                continue
        except AtlaspressError as error:  # most networks fail on sizes that they cannot halve
            failure = error
            continue
        halo = next(halo for halo in _HALOS if _seamless(network, count, halo, multiple))
        # The furthest pixels weigh too little to be noticed on every image, so allow for them.
        return round_up(halo + halo // 4, multiple), multiple
    raise failure or InputError(
        f"{path} would leave seams: its output depends on pixels over {_HALOS[-1]} away. {_CAUSES}"
    )


def _seamless(network: Network, channels: int, halo: int, multiple: int) -> bool:
    """Compares the middle of a strip, run with only its halo, to the same within the strip."""
    halo, core = round_up(halo, multiple), round_up(_CORE, multiple) // multiple | 1
    beyond = core = core * multiple  # odd multiples, so that a network that needs more is caught
    strip = trial_image(2 * (beyond + halo) + core, round_up(_STRIP_WIDTH, multiple), channels)
    strip[:beyond] = 3 * strip[:beyond] + 2  # what a network with unlimited reach would notice
    for axis in (0, 1):
        whole, tile = (
            _same_size_output(network, pixels.swapaxes(0, axis)).swapaxes(0, axis)
            for pixels in (strip, strip[beyond:-beyond])
        )
        difference = np.abs(whole[beyond + halo :][:core] - tile[halo:][:core]).max()
        if not difference <= _TOLERANCE * np.ptp(whole) + 1e-6 * np.abs(whole).max():
            return False
    return True


def trial_image(rows: int, columns: int, channels: int) -> Array:
    """Noise on blocks of every size and of either sign, so that no output stays saturated."""
    random = np.random.default_rng(0)
    strip = np.zeros((rows, columns, channels), np.float32)
    for side in (1, 4, 16, 64):
        blocks = random.normal(0.1, 0.4, (-(-rows // side), -(-columns // side), channels))
        strip += blocks.repeat(side, 0).repeat(side, 1)[:rows, :columns]
    return strip


def _same_size_output(network: Network, pixels: Array) -> Array:
    output = network(pixels)
    if output.ndim != 3 or output.shape[:2] != pixels.shape[:2]:
        raise InputError(
            f"{network.path} turns an image of {pixels.shape[:2]} pixels into an array of "
            f"{output.shape}. A model must give an image of the size that it takes."
        )
    if not np.isfinite(output).all():
        raise InputError(f"{network.path} gives values that are not numbers. Train it again.")
    return output
