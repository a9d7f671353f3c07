"""The caller's side of ask and tell.

A run has one writer. A client leaves a letter in its inbox, and whoever holds the run answers: a
search that is going, another client, or this one, which takes the run whenever it is free.
"""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from threading import RLock
from typing import TYPE_CHECKING, Any

from evaluators.seeds import MAX_PROGRAM_BYTES
from evolve import config
from evolve.engine import start
from evolve.engine.plugins import Plugins
from evolve.engine.setup import Setup
from evolve.errors import EvolveError, UsageError
from evolve.problem.task import TaskSource
from evolve.runs import inbox
from evolve.runs.folder import RunFolder
from pool_store.errors import Busy
from pool_store.records import Candidate

if TYPE_CHECKING:
    from evolve.engine.search import OpenSearch

# A program of the greatest size, with room for its explanation.
MAX_REPLY_BYTES = 2 * MAX_PROGRAM_BYTES
OWN_POLL_SECONDS, OTHERS_POLL_SECONDS = 0.002, 0.05
UNAFFORDABLE = (
    "the run has reached its --max-cost before scoring a reply. The reply is stored, and is scored "
    "once the run has a higher one."
)


class RunClient:
    """Asks and tells. Once it has taken the run, with the `given` settings, it keeps it."""

    def __init__(
        self, folder: RunFolder, given: Mapping[str, Any], watch: start.Watch, how: start.Resumption
    ) -> None:
        self.folder = folder
        self._reopen = partial(start.stored_run, folder, given, watch, how)
        self._held: tuple[ExitStack, OpenSearch] | None = None
        self._lock = RLock()

    @classmethod
    def started(
        cls, source: TaskSource, given: Mapping[str, Any], watch: start.Watch, plugins: Plugins
    ) -> "RunClient":
        """A client of the run in `out`, which is created if it is not there."""
        how = start.Resumption(source, plugins=plugins)
        if "out" in given and (folder := start.existing(given)):
            client = cls(folder, given, watch, how)
            if not client.hold() and config.changes(_stored_settings(folder), given):
                raise UsageError("another process holds the run, so its settings cannot change")
            return client
        with ExitStack() as stack:
            setup = stack.enter_context(start.new_run(source, given, watch, plugins, outside=True))
            client = cls(setup.folder, given, watch, how)
            client._serve(stack, setup)
        return client

    def hold(self) -> bool:
        """Serves the run from this process, unless another does. Raises if serving has failed."""
        with self._lock:
            if self._held and (search := self._held[1]).ended:
                self.close(finish=False)
                if search.stop_reason == "max_cost":
                    raise UsageError(UNAFFORDABLE)
            if not self._held:
                with suppress(Busy), ExitStack() as stack:
                    self._serve(stack, stack.enter_context(self._reopen()))
            return bool(self._held)

    def _serve(self, stack: ExitStack, setup: Setup) -> None:
        search = stack.enter_context(start.open_search(setup, serve=True))
        search.serve()
        self._held = stack.pop_all(), search

    def close(self, finish: bool) -> None:
        """Lets the run go. To `finish` is to take the final measurements first."""
        with self._lock:
            if self._held:
                (stack, search), self._held = self._held, None
                with stack:
                    search.close(finish)

    def ask(self) -> dict[str, Any]:
        """A new request: its `id`, `messages` and `files`."""
        return self._exchange("ask")

    def tell(self, id: object, reply: str | Mapping[str, str]) -> Candidate:
        """The candidate that a reply, or changed files, make. Telling again returns the same."""
        if not (str(id).isdecimal() and len(str(id)) < 10):
            raise UsageError(f"{id!r} is not the id of a request; use the number that ask gave")
        text, files = _checked(reply)
        answer = self._exchange("tell", id=int(str(id)), reply=text, files=files)
        with closing(self.folder.reader()) as reader:
            # If it was told before, its evaluation may still be under way.
            while (candidate := reader.candidate(answer["candidate"])) is None:
                self._wait()
        return candidate

    def _exchange(self, kind: str, **detail: object) -> dict[str, Any]:
        letter = inbox.send(self.folder.path, kind, **detail)
        try:
            if held := self._held:
                held[1].notify()
            while (answer := inbox.take_answer(letter)) is None:
                self._wait()
        finally:
            letter.unlink(missing_ok=True)
        if "error" in answer:
            raise UsageError(answer["error"])
        return answer

    def _wait(self) -> None:
        time.sleep(OWN_POLL_SECONDS if self.hold() else OTHERS_POLL_SECONDS)


def check_size(size: int) -> None:
    """Refuses a reply of too many bytes. Its request stays open."""
    if size > MAX_REPLY_BYTES:
        raise UsageError(f"the reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes")


def _stored_settings(folder: RunFolder) -> Mapping[str, Any]:
    with closing(folder.reader()) as reader:
        return reader.header().settings


def _checked(reply: object) -> tuple[str, dict[str, str]]:
    files = dict(reply) if isinstance(reply, Mapping) else {}
    texts = [*files, *files.values()] or [reply]
    if not all(isinstance(text, str) for text in texts):
        raise EvolveError("a reply is text, or a dict of the changed files' texts by path")
    check_size(sum(len(str(text).encode("utf-8", "replace")) for text in texts))
    return "" if files else str(reply), files
