"""Running the garbage collector less often, since a search makes many objects and few cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 20_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Within the block. A program that has turned the collector off or down keeps its choice."""
    before = gc.get_threshold()[0]
    if not 0 < before < YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(before)
