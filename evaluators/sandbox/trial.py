"""Work that must leave no mark on the fork server, of which every candidate is a copy."""

import marshal
import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_a_copy(work: Callable[[], T]) -> T:
    """The plain data that `work` returns in a fork. Raises ChildProcessError if it fails."""
    reading, writing = os.pipe()
    with open(reading, "rb") as results:
        with open(writing, "wb") as result:
            if (copy := os.fork()) == 0:
                try:
                    marshal.dump(work(), result)  # type: ignore[arg-type]
                    result.flush()
                    os._exit(0)
                finally:
                    os._exit(1)
        data = results.read()
    if os.waitpid(copy, 0)[1]:
        raise ChildProcessError("the trial failed")
    returned: T = marshal.loads(data)
    return returned
