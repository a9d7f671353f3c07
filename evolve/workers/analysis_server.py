"""An analysis process. It has one thing to wait for, so it needs no event loop."""

import gc
import pickle
import socket

from evaluators.wire import HEADER
from evolve.syntax.regions import EditError
from evolve.syntax.structure import analyse


def main(descriptor: int) -> None:
    """Answers each program that comes over a socket, until that closes."""
    # What the imports made is never garbage, so the collector need not look at it again.
    gc.freeze()
    with socket.socket(fileno=descriptor) as channel, channel.makefile("rb") as incoming:
        while header := incoming.read(HEADER.size):
            files, entries = pickle.loads(incoming.read(*HEADER.unpack(header)))
            try:
                answer = pickle.dumps((analyse(files, entries),))
            except EditError as error:
                answer = pickle.dumps((error,))
            channel.sendall(HEADER.pack(len(answer)) + answer)
