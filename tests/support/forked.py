"""Running `evolve` in a fork of a process that has the libraries loaded, which halves its start.

The command has a process, a folder, an environment and streams of its own, and imports all of
our code afresh.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import wait
from pathlib import Path

LIBRARIES = [
    *("aiohttp", "filelock", "jinja2", "msgspec", "numpy", "psutil"),
    *("rich.syntax", "rich.table", "sqlalchemy.dialects.sqlite"),
]
_context = multiprocessing.get_context("forkserver")
# Each fork imports the main module again, and that is pytest's script.
_context.set_forkserver_preload([*LIBRARIES, "pytest"])
# Starting a process polls the others, and two threads must not both read one's exit code.
_polling = threading.Lock()


def run_forked(words, timeout, cwd=".", input=""):
    """As `subprocess.run` of `python -m evolve`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as name:
        streams = [Path(name, stream) for stream in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input)
        arguments = words, os.path.abspath(cwd), dict(os.environ), streams
        process = _context.Process(target=_become_command, args=arguments)
        with _polling:
            process.start()
        try:
            if not wait([process.sentinel], timeout):
                raise subprocess.TimeoutExpired(words, timeout)
        finally:
            with _polling:
                if process.is_alive():
                    process.kill()
                process.join()
        printed = (stream.read_text() for stream in streams[1:])
        return subprocess.CompletedProcess(words, process.exitcode, *printed)


def _become_command(words, folder, environment, streams):
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv[1:] = words
    runpy.run_module("evolve", run_name="__main__", alter_sys=True)
