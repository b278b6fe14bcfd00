import importlib.util

import loky
import pytest


@pytest.fixture(scope="session")
def with_tensorflow():
    """Calls a function in a process of its own, because torch may be loaded in this one."""
    if not importlib.util.find_spec("tensorflow"):
        pytest.skip("the segment extra is not installed")
    executor = loky.ProcessPoolExecutor(1)
    yield lambda function, *given, **named: executor.submit(function, *given, **named).result()
    executor.shutdown(kill_workers=True)
