"""Messages between the coordinator and a process that it started, which trust each other."""

import asyncio
import pickle
import socket
from collections.abc import AsyncIterator
from typing import Any, Self

from evaluators.wire import HEADER


class Link:
    """One end of a connection that carries Python objects."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def over(cls, channel: socket.socket) -> Self:
        return cls(*await asyncio.open_connection(sock=channel))

    def send(self, *message: Any) -> None:
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self._writer.write(HEADER.pack(len(data)) + data)

    async def messages(self) -> AsyncIterator[tuple[Any, ...]]:
        """Ends when the other side has gone."""
        while True:
            try:
                (size,) = HEADER.unpack(await self._reader.readexactly(HEADER.size))
                data = await self._reader.readexactly(size)
            except (EOFError, ConnectionError):
                return
            yield pickle.loads(data)

    def close(self) -> None:
        self._writer.transport.abort()
