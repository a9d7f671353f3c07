"""Running the garbage collector less often, since a search makes many objects and few cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

YOUNG_OBJECTS = 20_000
# More than the imports of a search make, of which next to none are garbage.
IMPORTED_OBJECTS = 250_000


@contextmanager
def seldom_collected(young: int = YOUNG_OBJECTS) -> Iterator[None]:
    """Within the block. A program that has turned the collector off or down keeps its choice."""
    before = gc.get_threshold()[0]
    if not 0 < before < young:
        yield
        return
    gc.set_threshold(young)
    try:
        yield
    finally:
        gc.set_threshold(before)


def keep_imports() -> None:
    """Exempts all that exists from collection, and ends the allowance of `IMPORTED_OBJECTS`."""
    gc.freeze()
    if gc.get_threshold()[0] == IMPORTED_OBJECTS:
        gc.set_threshold(YOUNG_OBJECTS)
