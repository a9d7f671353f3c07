"""The evaluator process's handle on the process that compiles its programs."""

import marshal
import socket
import subprocess
import sys
from collections.abc import Mapping

from evaluators.sandbox import bytecode

MOST_CHARACTERS = 20_000
_MOST_SECONDS = 0.25


class Precompiler:
    """Compiles the files of one working folder, in the programs' own `environment`."""

    def __init__(self, folder: str, environment: Mapping[str, str]) -> None:
        self._folder, self._environment = folder, environment
        self._process: subprocess.Popen[bytes] | None = None

    def compile(self, name: str, source: str) -> list[bytes] | None:
        """What `bytecode.Compiler` gives, or None if the program's process is to do it."""
        # Only Linux would hold the compiler to its limit on memory.
        if len(source) > MOST_CHARACTERS or sys.platform != "linux":
            return None
        try:
            self._process = self._process or self._start()
            self._channel.send(marshal.dumps((f"{self._folder}/{name}", source)))
            code: list[bytes] | None = marshal.loads(self._channel.recv(bytecode.MOST_BYTES))
        except (OSError, EOFError, ValueError):
            self.stop()
            return None
        except BaseException:
            self.stop()  # Or the next program would get this one's answer.
            raise
        return code

    def _start(self) -> "subprocess.Popen[bytes]":
        self._channel, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(_MOST_SECONDS)
        with far:
            return subprocess.Popen(
                [sys.executable, "-S", "-P", bytecode.__file__],
                stdin=far.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=self._environment,
            )

    def stop(self) -> None:
        """Ends the process. The next program starts another."""
        if self._process:
            self._channel.close()
            self._process.kill()
            self._process.wait()
            self._process = None
