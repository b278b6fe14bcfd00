"""The loop of a training, whichever framework takes its steps."""

import math
import sys
import time
from collections.abc import Callable

from atlaspress.atlas.errors import AtlaspressError
from atlaspress.conversion.progress import progress

SECONDS_BETWEEN_CHECKPOINTS = 20.0


def take_steps(
    title: str,
    steps: range,
    learn: Callable[[int], float],
    save: Callable[[], None],
    *,
    quiet: bool,
) -> None:
    """Learn each of the steps that are left, which gives its loss, and save now and then."""
    if steps.start and not quiet:
        print(f"Resuming at step {steps.start} of {steps.stop}.", file=sys.stderr)
    saved = time.monotonic()
    with progress(title, len(steps), quiet=quiet) as advance:
        for step in steps:
            if not math.isfinite(learn(step)):
                raise AtlaspressError(
                    f"Training failed at step {step + 1}: the loss is not a number. Check the "
                    "images for a few pixels with enormous values, or try another --seed."
                )
            if step == steps[-1] or time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS:
                save()
                saved = time.monotonic()
            advance()
