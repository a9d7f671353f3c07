"""What makes every test cheaper."""

import gc
import os

# As the `evolve` command does. Here it serves the evaluators that tests start from Python.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")


def pytest_collection_finish():
    """What the tests import stays for good, and need not be searched for garbage."""
    gc.freeze()
