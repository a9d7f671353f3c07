"""Acting on what the user sends to a running search."""

import shlex
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any

from evolve.engine.exchange import Exchange
from evolve.engine.loop import Loop
from evolve.runs import inbox
from evolve.text import cause, number
from pool_store.records import Candidate, Event

# Older hints leave the prompt, but stay in the store.
HINTS_KEPT = 5
# The kind of event whose text stays in every prompt, ahead of the hints.
BACKGROUND = "background"


class Steering:
    """Reads the run's inbox. A letter goes only after its effect is stored, so a crash loses none.

    With `only_ask`, every letter that could need an evaluation is left for later.
    """

    def __init__(
        self, folder: Path, loop: Loop, exchange: Exchange, handled: Sequence[Event], only_ask: bool
    ) -> None:
        self._folder = folder
        self._loop = loop
        self._state = loop.state
        self._say = loop.listeners.monitor.say
        self._exchange = exchange
        self._left = ("tell", "program") if only_ask else ()
        self._taken = {event.key for event in handled}
        self._letters: list[inbox.Letter] = []
        self._background = [e.detail["text"] for e in handled if e.kind == BACKGROUND]
        self._set_hints(self._state.context.history.hints)
        for path in inbox.waiting(folder):
            if path.name in self._taken:
                path.unlink(missing_ok=True)
        self.collect()
        if self._state.counters.paused and all(e.kind != "continue" for e in self._letters):
            self._say(self._pause_news())

    def collect(self) -> None:
        """Takes in the new letters, and gives up on the requests that have expired."""
        self._exchange.expire()
        for path in inbox.waiting(self._folder):
            if path.name not in self._taken and (letter := inbox.read(path)):
                self._taken.add(path.name)
                self._letters += [letter] * (letter.kind not in self._left)

    @property
    def has_letters(self) -> bool:
        """Whether any that were collected are yet to take effect."""
        return bool(self._letters)

    def next_step(self, has_room: bool, may_ask: bool) -> Coroutine[Any, Any, None] | None:
        """The letter takes effect here and now, so that no call is ordered in ignorance of it."""
        # Someone waits for the answer to these, so they do not queue behind model calls.
        due = (each for each in self._letters if has_room or each.kind in ("ask", "tell"))
        if (letter := next((e for e in due if may_ask or e.kind != "ask"), None)) is None:
            return None
        self._letters.remove(letter)
        if letter.kind in ("ask", "tell"):
            return self._exchange.answer(letter)
        if letter.kind == "program":
            self._renew_patience()
            return self._submit(letter)
        self._say(self._apply(letter))
        return self._file(letter)

    async def advise(self, feedback: str) -> None:
        """The co-pilot's answer, which may be empty."""
        finished = self._state.counters.finished
        self._add_hint(feedback)
        event = Event(f"copilot/{finished}", "copilot", finished, {"text": feedback})
        await self._loop.journal.write(event)

    async def _submit(self, letter: inbox.Letter) -> None:
        draft = Candidate(
            id=self._state.take_id(),
            status="ok",
            origin="user",
            plan="submitted by the user",
            files=letter.detail["files"],
        )
        scored = await self._loop.evaluator.score(draft, self._state.population.leads)
        done = await self._loop.add(scored, self._event(letter, {"candidate": draft.id}))
        letter.path.unlink(missing_ok=True)
        verdict = f"score {number(done.score)}" if done.status == "ok" else cause(done.error)
        self._say(f"Your program is candidate {done.id}: {done.status}, {verdict}")

    async def _file(self, letter: inbox.Letter) -> None:
        await self._loop.journal.write(self._event(letter, dict(letter.detail)))
        letter.path.unlink(missing_ok=True)

    def _apply(self, letter: inbox.Letter) -> str:
        if letter.kind == "hint":
            self._add_hint(letter.detail["text"])
            return f"Hint added: {letter.detail['text']}"
        if letter.kind == "forget":
            self._set_hints([])
            return "Hints cleared."
        paused = self._state.counters.paused = letter.kind == "pause"
        return self._pause_news() if paused else "Continuing."

    def _pause_news(self) -> str:
        return f"Paused. Go on with: evolve steer {shlex.quote(str(self._folder))} --continue"

    def _add_hint(self, text: str) -> None:
        if text := text.strip():
            self._set_hints([*(h for h in self._state.context.history.hints if h != text), text])
            self._renew_patience()

    def _set_hints(self, hints: Sequence[str]) -> None:
        own = [hint for hint in hints if hint not in self._background]
        self._state.context.history.hints = [*self._background, *own[-HINTS_KEPT:]]

    def _renew_patience(self) -> None:
        """Advice to a stalled run gets as long to work as a new best would."""
        self._state.counters.improved_at = self._state.counters.finished

    def _event(self, letter: inbox.Letter, detail: dict[str, Any]) -> Event:
        return Event(letter.path.name, letter.kind, self._state.counters.finished, detail)
