"""Importing libraries into a process that will be forked, so that its copies need not."""

import contextlib
import importlib
import os
import sys

import psutil

from evaluators.sandbox import linux, scratch
from evaluators.sandbox.protocol import TEMPORARY


def preload(libraries: list[str], folder: str) -> None:
    """`folder` is the scratch folder, which is empty before and after."""
    os.mkdir(f"{folder}/{TEMPORARY}")  # PyTorch makes a cache there.
    for library in libraries:
        # A library that is missing or broken is for the program to report.
        with contextlib.suppress(Exception):
            importlib.import_module(library)
    scratch.wipe(folder)
    if sys.platform == "linux":
        _gather_pages()


def _gather_pages() -> None:
    """A fork and an exit each take time for every page, so a large heap is better in huge ones."""
    for region in psutil.Process().memory_maps(grouped=False):
        # What is only reserved, such as a BLAS buffer, would become real memory.
        if region.path in ("[anon]", "[heap]") and 2 * region.rss > region.size:
            with contextlib.suppress(OSError):
                linux.use_huge_pages(*(int(end, 16) for end in region.addr.split("-")))
