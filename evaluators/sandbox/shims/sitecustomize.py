"""Lets `multiprocessing` and PyTorch's workers run without /dev/shm or Unix sockets.

Any Python that a program starts imports this file by itself, so it needs only the standard library.
Each library is adapted when it is imported.
"""

from __future__ import annotations

import errno
import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Set when /dev/shm is the host's, and so closed to a program.
NO_SHARED_MEMORY = "EVOLVE_NO_SHARED_MEMORY"


def anonymous_locks(_: Any) -> None:
    """Forked workers need no named semaphore: one in anonymous shared memory serves as well."""
    import ctypes
    import mmap

    native: Any = import_module("_multiprocessing")
    named, pages = native.SemLock, []

    class AnonymousLock:
        SEM_VALUE_MAX = named.SEM_VALUE_MAX

        def __new__(cls, kind: int, value: int, maximum: int, name: str, unlink: bool) -> Any:
            if not unlink:  # The name is to be handed to a worker that starts afresh.
                raise OSError(errno.ENOSYS, "in this sandbox, multiprocessing must start by 'fork'")
            pages.append(page := mmap.mmap(-1, mmap.PAGESIZE))
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
            return named._rebuild(address, kind, maximum, None)

    native.SemLock = AnonymousLock


def fork_by_default(context: Any) -> None:
    """Unlike `set_start_method`, this leaves a program free to make that call itself."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def heap_in_temporary_folder(heap: Any) -> None:
    """Shared values and arrays go to the scratch folder."""
    heap.Arena._dir_candidates = []


def tensors_by_value(torch: Any) -> None:
    """A `DataLoader`'s worker would put each batch in /dev/shm, and pass it over a socket."""
    reducers = import_module("multiprocessing.reduction").ForkingPickler._extra_reducers
    for kind, reducer in list(reducers.items()):
        if reducer.__module__ == "torch.multiprocessing.reductions":
            del reducers[kind]
    torch.UntypedStorage._new_shared = classmethod(
        lambda storage, size, *, device="cpu": storage(size, device=device)
    )


class AfterImport:
    """A finder that has a function applied to a module, once that has been imported."""

    def __init__(self, adaptations: dict[str, Callable[[Any], None]]) -> None:
        self._adaptations = adaptations

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """The usual spec, with a loader that adapts the module."""
        spec = PathFinder.find_spec(name, path) if name in self._adaptations else None
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_adapt(module: Any) -> None:
                execute(module)
                self._adaptations[name](module)

            loader.exec_module = execute_and_adapt
        return spec


def install() -> None:
    """Adapt these libraries in this process and its forks."""
    adaptations: dict[str, Callable[[Any], None]] = {
        "torch": tensors_by_value,
        # From Python 3.14 on, the default needs both Unix sockets and named semaphores.
        "multiprocessing.context": fork_by_default,
    }
    if NO_SHARED_MEMORY in os.environ:
        adaptations["multiprocessing.synchronize"] = anonymous_locks
        adaptations["multiprocessing.heap"] = heap_in_temporary_folder
    for name in adaptations.keys() & sys.modules.keys():
        adaptations.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, AfterImport(adaptations))


def _run_shadowed() -> None:
    """This Python may have a `sitecustomize` of its own."""
    others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec(__name__, others)) and spec.loader:
        spec.loader.exec_module(import_module("importlib.util").module_from_spec(spec))


if __name__ == "sitecustomize":
    install()
    _run_shadowed()
