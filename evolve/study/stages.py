"""A study: literature, experiment and write-up, each picked up where it was left."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Protocol

from evaluators.jobs import Job
from evaluators.seeds import read_text
from evolve.engine import start
from evolve.engine.setup import Setup
from evolve.engine.start import run_search
from evolve.engine.steering import BACKGROUND
from evolve.engine.trial import try_out
from evolve.errors import EvolveError, UsageError
from evolve.models.budget import BudgetSpent
from evolve.models.cache import models_kept
from evolve.models.local.source import is_local
from evolve.problem.task import load_task
from evolve.runs import inbox
from evolve.runs.folder import RunFolder
from evolve.runs.stored import StoredRun
from evolve.study import confined, drafting, literature, writeup
from evolve.study.arxiv import Arxiv
from evolve.study.facts import STUDY
from evolve.study.notebook import Notebook
from evolve.study.request import READING, StudyRequest
from evolve.study.sources import Note
from pool_store.records import Event, Record

# Of --max-cost, kept back from the search so that the write-up can be paid for.
WRITE_UP_SHARE = 0.1
# The candidates that feedback buys where --max-candidates does not say.
DEFAULT_EXTENSION = 20


class Person(Protocol):
    """Whoever a study reports to, and asks for feedback."""

    def say(self, message: str) -> None: ...

    def ask(self, question: str) -> str | None:
        """Feedback, an empty text to approve, or None to stop."""

    def watch(self, search: Callable[[start.Watch], object]) -> None: ...


def conduct(request: StudyRequest, person: Person) -> writeup.WriteUp | None:
    """None if the person stopped it before the write-up."""
    notebook = Notebook(request.folder, request.brief, request.settings)
    with closing(notebook), models_kept():
        return Study(request, notebook, person).conduct()


class Study:
    """Takes a study through the stages that are left."""

    def __init__(self, request: StudyRequest, notebook: Notebook, person: Person) -> None:
        self._request, self._brief, self._settings = request, request.brief, request.settings
        self._notebook, self._state = notebook, notebook.state
        self._person, self._say = person, person.say
        self._drafted = request.folder / drafting.FOLDER
        self._written: writeup.WriteUp | None = None

    def conduct(self) -> writeup.WriteUp | None:
        changed = self._request.changed
        self._state.reopen("write-up")
        if "settings" in changed:
            self._state.reopen("search")
        if changed.intersection(READING):
            self._state.reopen("literature")
        self._notebook.save()
        if not (self._request.run_folder() or self._prepare()):
            return None
        more = f"feedback is a hint for {self._extension()} more candidates"
        if self._stage("search", self._search, more):
            self._stage("write-up", self._write, "feedback has the model rewrite its part")
        return self._written

    def _prepare(self) -> bool:
        brief = self._brief
        if brief.problem:
            self._check_problem(brief.problem)
        if (brief.papers or brief.arxiv) and not self._stage(
            "literature", self._read, "feedback has the sources read again", self._show_notes
        ):
            return False
        return bool(brief.problem) or self._stage(
            "draft", self._draft, "feedback asks for a new draft", self._show_draft
        )

    def _stage(
        self,
        name: str,
        work: Callable[[list[str]], None],
        on_feedback: str,
        show: Callable[[], None] = lambda: None,
    ) -> bool:
        """Whether the study may go on."""
        state = self._state
        while name not in state.approved:
            if name in state.done:
                show()
            else:
                self._say(f"\n== {name.capitalize()} ==")
                work(state.feedback.get(name, []))
                state.done.append(name)
                self._notebook.save()
            question = f"Approve the {name}? Enter approves, q stops, {on_feedback}: "
            answer = self._person.ask(question) if self._brief.copilot else ""
            if answer is None:
                return False
            if answer:
                state.feedback.setdefault(name, []).append(answer)
                state.reopen(name)
            else:
                state.approved.append(name)
            self._notebook.save()
        return True

    def _check_problem(self, source: str) -> None:
        task = load_task(source, self._settings.set)
        if task.seeds and (self._brief.papers or self._brief.arxiv):
            result, _ = try_out(task, Job(task.seeds[0]), self._settings, self._say)
            if result.status != "ok":
                raise UsageError(f"the seed failed ({result.status}): {result.error}")

    def _read(self, feedback: list[str]) -> None:
        brief, state = self._brief, self._state
        reading = literature.Reading(brief.idea, feedback, self._say)
        sources = list(reading.from_files(brief.papers, brief.max_papers))
        if brief.arxiv:
            try:
                sources += reading.from_arxiv(Arxiv(state.arxiv), brief.max_papers)
            finally:
                self._notebook.save()
        if sources:
            with self._notebook.author(self._say) as author:
                for source in sources:
                    reading.take_note(source, author)
        state.notes, state.unread = list(map(asdict, reading.notes)), reading.unread

    def _show_notes(self) -> None:
        for note in self._state.notes:
            self._say(str(Note(**note)))

    def _background(self) -> str:
        small = any(map(is_local, self._settings.model))
        room = literature.SHORT_BACKGROUND if small else literature.BACKGROUND_CHARACTERS
        return literature.background(self._brief.idea, [Note(**n) for n in self._state.notes], room)

    def _draft(self, feedback: list[str]) -> None:
        with self._notebook.author(self._say) as author:
            drafter = drafting.Drafter(author, self._drafted, self._settings, self._say)
            flaw = drafter.draft(self._background(), feedback, self._state.draft_round)
        if flaw:
            self._state.draft_round += 1
            self._notebook.save()
            raise EvolveError(
                f"no drafted problem passed its check: {flaw.message}. Continue for new drafts, "
                f"best with a stronger --model, or mend {self._drafted} and pass it as --problem."
            )
        self._show_draft()

    def _show_draft(self) -> None:
        for name in (confined.PLAN, confined.EVALUATOR, confined.SEED):
            self._say(f"--- {self._drafted / name}\n{read_text(self._drafted / name)}")
        self._say("A model drafted these. They pass the check, which does not make them right.")

    def _extension(self) -> int:
        return self._settings.max_candidates or DEFAULT_EXTENSION

    def _search(self, feedback: list[str]) -> None:
        folder, given = self._request.run_folder(), dict(self._request.given)
        if folder is None:
            self._person.watch(self._begin)
            return
        if "max_cost" in given:
            given["max_cost"] *= 1 - WRITE_UP_SHARE
        if len(feedback) > self._state.hints_sent:
            with closing(folder.reader()) as reader:
                bought = StoredRun(folder, reader).counters.proposed
            inbox.send(folder.path, "hint", text=feedback[-1])
            self._state.hints_sent, self._state.limit = len(feedback), bought + self._extension()
            self._notebook.save()
        if self._state.limit:
            given["max_candidates"] = max(self._state.limit, given.get("max_candidates", 0))
        source = None if self._brief.problem else self._drafted
        self._person.watch(
            lambda watch: start.resume(folder, given, watch, start.Resumption(source))
        )

    def _begin(self, watch: start.Watch) -> None:
        brief, state, settings = self._brief, self._state, self._settings
        if settings.max_cost is not None:
            settings = replace(settings, max_cost=settings.max_cost * (1 - WRITE_UP_SHARE))
        task = load_task(brief.problem or self._drafted, settings.set)
        folder = RunFolder.new(str(self._request.folder), settings.db or brief.db, task.name)
        reading = {"idea": brief.idea, "notes": state.notes, "unread": state.unread}
        earlier: list[Record] = [
            *self._notebook.calls(),
            Event(STUDY, STUDY, 0, reading),
            Event(BACKGROUND, BACKGROUND, 0, {"text": self._background()}),
        ]
        run_search(Setup(task, settings, folder, watch(task, settings, folder), earlier=earlier))

    def _write(self, feedback: list[str]) -> None:
        folder, given = self._request.run_folder(), dict(self._request.given)
        assert folder, "the search has made one"
        if (limit := self._settings.max_cost) is not None:
            with closing(folder.reader()) as reader:
                given["max_cost"] = max(0.0, limit - StoredRun(folder, reader).spend.cost)
        wishes = writeup.Wishes(self._brief.latex, self._brief.review, feedback)
        self._written = written = writeup.with_prose(folder, given, wishes, self._say)
        self._say(str(written))
        if isinstance(written.failure, BudgetSpent):
            self._say(f"The model's part is incomplete: {written.failure}.")
        elif written.failure:
            raise written.failure
