import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from atlaspress.atlas.errors import InputError
from atlaspress.atlas.units import parse_bytes
from atlaspress.conversion.tasks import Task
from atlaspress.conversion.workshop import Workshop, open_workshop


@pytest.mark.parametrize(("needed", "at_once"), [(100, 4), (190, 2), (900, 1)])
def test_tasks_run_together_only_as_far_as_their_memory_fits(tmp_path, needed, at_once):
    running, most, company = [], [], threading.Barrier(at_once, timeout=60)

    def work():
        running.append(1)
        company.wait()
        time.sleep(0.01)
        most.append(len(running))
        running.pop()

    with ThreadPoolExecutor(4) as executor:
        workshop = Workshop(tmp_path, executor, 4, 100, pool_memory=400, quiet=True)
        workshop.run("Work", [Task(work)] * 8, memory=needed)
    assert max(most) == at_once


def test_work_that_does_not_fit_is_refused_with_a_budget_that_does(tmp_path):
    with (
        open_workshop(tmp_path, workers=2, memory=10**9) as workshop,
        pytest.raises(InputError, match="The model needs more memory") as refusal,
    ):
        workshop.share_out(5, 1_300_000_000, "The model")
    advised = parse_bytes(re.search(r"--memory (\S+)", str(refusal.value))[1])
    with open_workshop(tmp_path, workers=2, memory=advised) as workshop:
        at_once, each = workshop.share_out(5, 1_300_000_000, "The model")
    assert at_once == 1
    assert 1_300_000_000 <= each < advised
