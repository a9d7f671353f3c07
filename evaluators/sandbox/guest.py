"""Inside the sandbox: load the program and answer calls, or become a command.

The program can rewrite all of this, so nothing that it sends back is trusted.
"""

import importlib
import marshal
import os
import random
import signal
import site
import sys
import traceback
from functools import partial
from importlib.machinery import ModuleSpec
from os import access, getpid, read, write
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from evaluators import wire
from evaluators.sandbox.model_proxy import HANDLE, ModelProxy, swapped
from evaluators.sandbox.protocol import REPLIES, REQUESTS, SHIMS, Launch
from evaluators.sandbox.shims import sitecustomize

_FRAMES = 8
_CHUNK = 1 << 20
_REHEARSALS = 20
# What `random.seed` comes to for an integer, without the Python around it.
_seed_python = super(random.Random, random.seed.__self__).seed  # type: ignore[attr-defined]
_IMMUTABLE = frozenset({int, float, bool, str})


class MissingFunction(Exception):
    """The program lacks the function that the evaluator asked for."""


def prepare(shared_memory: bool, unix_sockets: bool) -> None:
    """Work done once in the fork server that each candidate would otherwise repeat."""
    for name in ("bisect", "copy", "heapq", "typing", "__future__"):
        importlib.import_module(name)
    site.setquit()
    del sys.argv[1:]
    sys.dont_write_bytecode = True
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    if sys.version_info >= (3, 14) or sys.platform != "linux":
        # The other methods start a new interpreter, which the program's state does not reach.
        sitecustomize.fork_by_default(importlib.import_module("multiprocessing.context"))
    if not shared_memory:
        os.environ[sitecustomize.NO_SHARED_MEMORY] = "1"
        # Its workers start afresh, so scikit-learn's `n_jobs` has to run in one process here.
        os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    if not (shared_memory and unix_sockets):
        sitecustomize.install()
        paths = filter(None, [SHIMS, os.environ.get("PYTHONPATH")])
        os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    # A worker that starts afresh inherits the server's -S flag, and would find no packages.
    # Commands are given `os.environ`, which this leaves as it is.
    os.putenv("PYTHONPATH", os.pathsep.join(sys.path))
    for _ in range(_REHEARSALS):
        _rehearse()


def _rehearse() -> None:
    """Answer a call of an empty program.

    Python fills its caches and rewrites its bytecode as it first runs them. Done here, that is
    shared; in a candidate, each page that it wrote would have to be copied.
    """
    reading, writing = os.pipe()
    os.write(writing, wire.frame(["__dir__", [[]], {}, b""]))
    _seed(0)
    _send(writing, _answer(Loader("/dev", "null"), *receive(reading)))
    _flush()
    compile("def f(x: int) -> float:\n    return x / 2.0\n", "", "exec")
    del sys.modules["null"]
    os.close(reading)
    os.close(writing)


def receive(descriptor: int) -> Any:
    """The next message from the evaluator's process."""
    (size,) = wire.HEADER.unpack(_read(descriptor, wire.HEADER.size))
    return wire.decode_trusted(_read(descriptor, size))


def _read(descriptor: int, size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(chunk := read(descriptor, size if size < _CHUNK else _CHUNK))
        if not chunk:
            os._exit(0)
        size -= len(chunk)
    return b"".join(chunks)


def _send(descriptor: int, data: bytes | memoryview) -> None:
    while (written := write(descriptor, data)) < len(data):
        data = memoryview(data)[written:]


def _exchange(message: list[Any]) -> Any:
    _send(REPLIES, wire.frame(message))
    return receive(REQUESTS)


def main(
    folder: str,
    command: Launch | None,
    module: str | None = None,
    code: list[bytes] | None = None,
    seed: int = 0,
    has_model: bool = False,
) -> NoReturn:
    """Become `command`, or serve the evaluator from the working `folder` until it has finished."""
    if command:
        _send(REPLIES, b".")
        _read(REQUESTS, 1)  # The evaluator has started its clock.
        _execute(**command)
    _seed(seed)
    sys.argv[0] = module or ""
    sys.path[:0] = [folder, f"{folder}/src"] if access(b"src/", 0) else [folder]
    program = Loader(folder, module, code)
    process = getpid()
    model = ModelProxy(_exchange) if has_model else None
    while True:
        name, batch, kwargs, driver = receive(REQUESTS)
        if model:
            batch, kwargs = swapped(batch, kwargs, HANDLE, model)
        reply = _answer(program, name, batch, kwargs, driver)
        _flush()
        if getpid() != process:  # The program forked, and this is the copy.
            os._exit(0)
        _send(REPLIES, reply)


def _seed(seed: int) -> None:
    _seed_python(seed)
    if generator := sys.modules.get("numpy.random"):
        generator.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105 - this runs after every call
            stream.flush()
        except (OSError, ValueError, AttributeError):
            pass


def _execute(argv: list[str], env: dict[str, str], cwd: str) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    step = f"enter the folder {cwd!r}"
    try:
        os.chdir(cwd)
        step = f"run {argv[0]!r}"
        os.execvpe(argv[0], argv, {**os.environ, **env})
    except (OSError, ValueError) as error:
        os.write(2, f"cannot {step}: {getattr(error, 'strerror', error)}\n".encode())
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _answer(
    program: "Loader", name: str, batch: list[list[Any]], kwargs: dict[str, Any], driver: bytes
) -> bytes:
    try:
        function = program.function(name)
        if driver:
            function = partial(FunctionType(marshal.loads(driver), {}), function)
        results: list[Any] = []
        for arguments in batch:
            value = function(*arguments, **kwargs)
            # In a batch, the next call might change an object that this one returned.
            if type(value) not in _IMMUTABLE and len(batch) > 1:
                value = wire.decode_trusted(wire.encode(value))
            results.append(value)
        return wire.frame(["ok", results])
    except MissingFunction as error:
        return wire.frame(["error", str(error)])
    except wire.WireError as error:
        return wire.frame(["error", f"`{name}` returned what cannot be sent back: {error}"])
    except BaseException as error:  # noqa: BLE001 - whatever a program raises is its result
        status = "memory" if isinstance(error, MemoryError) else "error"
        return wire.frame([status, _describe(error, program.folder)])


class Loader:
    """Finds functions in `module`, a file in the working folder, or else by dotted path."""

    def __init__(self, folder: str, module: str | None, code: list[bytes] | None = None) -> None:
        self._code = code
        self.folder = folder
        self._file = module
        self._module: ModuleType | None = None
        self._failure: BaseException | None = None

    def function(self, name: str) -> Any:
        found, path = self._locate(name)
        for part in path:
            if not hasattr(found, part):
                raise MissingFunction(f"the program does not define `{name}`{_alternatives(found)}")
            found = getattr(found, part)
        if not callable(found):
            raise MissingFunction(
                f"`{name}` must be a function, but is of type {type(found).__name__}"
            )
        return found

    def _locate(self, name: str) -> tuple[Any, list[str]]:
        parts = name.split(".")
        if self._file is not None:
            return self._load(self._file), parts
        for split in range(len(parts) - 1, 0, -1):
            module = ".".join(parts[:split])
            try:
                return importlib.import_module(module), parts[split:]
            except ModuleNotFoundError as error:
                if not f"{module}.".startswith(f"{error.name}."):
                    raise
        raise MissingFunction(f"the program has no module that defines `{name}`")

    def _load(self, file: str) -> ModuleType:
        if self._failure:
            raise self._failure.with_traceback(self._failure.__traceback__)
        if self._module is None:
            stem = file.rpartition("/")[2].rsplit(".", 1)[0] or "."
            name = "program" if stem in sys.modules or "." in stem else stem
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = path = f"{self.folder}/{file}"
            module.__spec__ = ModuleSpec(name, None, origin=path)
            try:
                for code in map(marshal.loads, self._code) if self._code else [_compiled(path)]:
                    exec(code, module.__dict__)
            except BaseException as error:
                self._failure = error
                raise
            self._module = module
        return self._module


def _compiled(path: str) -> Any:
    with open(path, "rb", buffering=0) as source:
        return compile(source.read(), path, "exec")


def _alternatives(module: Any) -> str:
    names = [
        name
        for name, value in getattr(module, "__dict__", {}).items()
        if callable(value) and getattr(value, "__module__", "") == getattr(module, "__name__", None)
    ]
    return f"; it defines {', '.join(names[:10])}" if names else ""


def _describe(error: BaseException, folder: str) -> str:
    """The traceback, cut down to the program's own lines."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(folder)]
    lines = ["Traceback (most recent call last):\n"] if own else []
    for frame in own[-_FRAMES:]:
        lines.append(f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}\n')
        lines.append(f"    {(frame.line or '')[:200]}\n")
    lines += traceback.format_exception_only(error)
    if isinstance(error, SystemExit):
        lines.append("The program must return its result, not exit.")
    return "".join(lines).replace(folder + os.sep, "").strip()
