"""The prompt for one candidate, fitted to the model's context window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from random import Random
from typing import Any

from evolve.models.types import Endpoint, Message
from evolve.problem.task import Task
from evolve.proposers.base import Request, RunContext
from evolve.proposers.history import PromptHistory
from evolve.proposers.llm.prompts.codebase import LEAST_PART, Codebase
from evolve.proposers.llm.prompts.conditions import conditions, own_time_limits
from evolve.proposers.llm.prompts.others import search_so_far
from evolve.proposers.llm.prompts.views import CandidateView, FileView
from evolve.settings import Settings
from evolve.templates.library import Templates

VARIABLES = (
    "description", "goal", "files", "outlined", "several_files", "marked", "whole", "parent",
    "failed", "partner", "operator", "direction", "inspirations", "recent", "failures", "ideas",
    "notes", "hints", "seed", "variation", "function", "formula", "limits", "hardware",
    "libraries", "target", "best", "best_score", "tactic", "stable", "outline", "tuned",
    "missing", "show_time",
)  # fmt: skip
# What goes, in this order, when a prompt is too long. A folder's files go last.
_EXPENDABLE = (
    ("inspirations",), ("recent",), ("ideas", "notes", "best"), ("failures", "partner"),
)  # fmt: skip
# Code runs at about 3.5 characters a token; erring low leaves a margin.
CHARACTERS_PER_TOKEN = 3
# The longest region that a small model can be asked to write out in full.
WHOLE_REGION_CHARACTERS = 1200
# For a folder's files: where the context is unknown, and for a model that reads slowly.
ASSUMED_ROOM, COMPACT_ROOM = 200_000, 8000


class Prompter:
    """Makes the prompts of one run."""

    def __init__(self, task: Task, settings: Settings) -> None:
        self.templates = Templates(settings.prompts, VARIABLES)
        self._task = task
        self._settings = settings
        self._codebase = Codebase(task, settings.code_tokens * CHARACTERS_PER_TOKEN)
        self._constant = _constant_values(task, settings)
        self._systems: dict[tuple[str, bool, bool], str] = {}
        # For each model, the length of the shortest prompt that it refused as too long.
        self._too_long: dict[str, int] = {}

    def compile(self) -> None:
        """Compiles the templates of the usual prompt now, rather than at their first use."""
        for name in ("system", "change", "direction"):
            self.templates.compiled(name, "full")

    def prompt(self, request: Request, model: Endpoint) -> list[Message]:
        """The fullest prompt that should fit, to be sent now."""
        return self.unrepeated(request, model, next(self.prompts(request, model)))

    def prompts(self, request: Request, model: Endpoint) -> Iterator[list[Message]]:
        """Ever shorter prompts, from the fullest that should fit to the least there can be."""
        for values in self._shrinking(request, model):
            messages = self._messages(values, model)
            if fits := _length(messages) < self._room(model):
                yield messages
        if not fits:
            yield messages

    def unrepeated(
        self, request: Request, model: Endpoint, messages: list[Message]
    ) -> list[Message]:
        """The prompt as it is to be sent: with a brief of its own if the run has sent it before."""

        def briefed(repeat: int) -> list[Message]:
            brief = self.templates.render("brief", self._profile(model), repeat=repeat)
            system, user, *opening = messages
            return [system, {**user, "content": f"{user['content']}\n{brief}"}, *opening]

        # The control draws independent samples of one prompt.
        return messages if request.blind else request.context.history.sent.new(messages, briefed)

    def reflection(self, context: RunContext) -> list[Message]:
        """The prompt that asks for notes on the search."""
        request = Request(number=0, batch=0, model="", operator="", context=context)
        return self.side_prompt("reflect", request)

    def side_prompt(self, name: str, request: Request, **more: object) -> list[Message]:
        """A prompt about the search as a whole, which lists all the recent ideas."""
        values = self._values(request) | self._file_values(request, ASSUMED_ROOM // 8, split=False)
        values["ideas"] = [CandidateView(idea, {}) for idea in request.context.history.ideas]
        return [{"role": "user", "content": self.templates.render(name, **values, **more)}]

    def for_agent(self, request: Request, **terms: object) -> list[Message]:
        """The one message for an agent, which has the files before it and needs no listing."""
        values = self._values(request) | terms
        wording = "tactic" if values["operator"] == "tactic" else "direction"
        values |= {
            "direction": values["operator"] and self.templates.render(wording, "full", **values),
            "editable": self._task.problem.editable,
            "marked": any(FileView(*file).layout.marked for file in request.files.items()),
        }

        def briefed(repeat: int) -> list[Message]:
            brief = self.templates.render("brief", "full", repeat=repeat)
            return [{"role": "user", "content": f"{text}\n{brief}"}]

        text = self.templates.render("agent", **values)
        messages: list[Message] = [{"role": "user", "content": text}]
        return messages if request.blind else request.context.history.sent.new(messages, briefed)

    def overflowed(self, model: Endpoint, messages: Sequence[Message]) -> None:
        """The model refused a prompt as too long."""
        self._too_long[model.name] = int(min(self._room(model), 0.9 * _length(messages)))

    def _profile(self, model: Endpoint) -> str:
        return self._settings.prompt_profile.replace(
            "auto", "compact" if model.embedded else "full"
        )

    def _room(self, model: Endpoint) -> float:
        room = self._too_long.get(model.name, float("inf"))
        if window := model.context_tokens:
            reply = min(self._settings.max_tokens or model.reply_tokens or window, window // 3)
            return min(room, (window - reply) * CHARACTERS_PER_TOKEN)
        return room

    def _shrinking(self, request: Request, model: Endpoint) -> Iterator[Mapping[str, Any]]:
        compact = self._profile(model) == "compact"
        # The user's own templates expect every file that is shown in `files`.
        split = not (compact or self.templates.replaced("change", "repair"))
        room = min(self._room(model), float("inf") if model.context_tokens else ASSUMED_ROOM)
        room = int(min(0.85 * room - len(self._constant["description"]), 10**9))
        room = min(room, COMPACT_ROOM) if compact else room
        # Our full templates do not vary, and seeding a generator takes as long as rendering one.
        varied = compact or bool(self._settings.prompts)
        values = self._values(request, varied) | self._file_values(request, room, split)
        if compact and values["whole"] and not values["several_files"]:
            own = values["files"][0].function if values["files"] else None
            values |= {"function": own or values["seed"].function, "formula": own and own.formula}
        yield values
        for names in _EXPENDABLE:
            if any(values[name] for name in names):
                yield (values := values | {name: [] for name in names})
        while values["several_files"] and (room := room // 2) >= LEAST_PART:
            yield values | self._file_values(request, room, split)

    def _messages(self, values: Mapping[str, Any], model: Endpoint) -> list[Message]:
        profile = self._profile(model)

        def render(name: str, **more: object) -> str:
            return self.templates.render(name, profile, values, **more)

        wording = "tactic" if values["operator"] == "tactic" else "direction"
        direction = render(wording) if values["operator"] else ""
        request = render("repair" if values["failed"] else "change", direction=direction)
        # What other prompts share comes first, where a provider can cache it.
        files = f"\n\n{render('files')}" if values["stable"] or values["outline"] else ""
        messages = [
            {"role": "system", "content": self._system(values, profile) + files},
            {"role": "user", "content": request},
        ]
        # A small model that has begun its answer with a fence wastes no time on prose.
        if model.embedded and profile == "compact" and (opening := render("opening")):
            messages.append({"role": "assistant", "content": opening})
        return messages

    def _system(self, values: Mapping[str, Any], profile: str) -> str:
        """Ours has only a few forms in a run. The user's may depend on anything."""
        if self.templates.replaced("system"):
            return self.templates.render("system", profile, values)
        marked, whole = values["marked"], values["whole"]
        if (key := (profile, marked, whole)) not in self._systems:
            known = self._constant | {"marked": marked, "whole": whole}
            self._systems[key] = self.templates.render("system", profile, known)
        return self._systems[key]

    def _values(self, request: Request, varied: bool = True) -> dict[str, Any]:
        known = PromptHistory(self._settings) if request.blind else request.context.history
        return {
            **self._constant,
            **search_so_far(request, known, with_ideas=self._settings.novelty_weight > 0),
            "operator": request.operator if request.directed else None,
            "tactic": request.tactic,
            "variation": self._random(request, "prompt").randrange(2**30) if varied else 0,
            "hints": request.context.history.hints,
        }

    def _file_values(self, request: Request, room: int, split: bool) -> dict[str, Any]:
        listing = self._codebase.listing(request, room, partial(self._random, request, "files"))
        shown = [file for file in (*listing.stable, *listing.varying) if file.editable]
        regions = [region for file in shown for region in file.layout.regions]
        values = {
            "stable": listing.stable,
            "files": listing.varying if request.base else [],
            "outlined": listing.outlined,
            "outline": listing.outline,
            "missing": listing.missing,
            "marked": any(file.layout.marked for file in shown),
            "whole": len(regions) == 1 and len(regions[0]) <= WHOLE_REGION_CHARACTERS,
        }
        if split:
            return values
        helpers = [file for file in (*listing.stable, *listing.varying) if not file.editable]
        return values | {"stable": helpers, "files": shown if request.base else [], "outline": ""}

    def _random(self, request: Request, purpose: str) -> Random:
        return Random(f"{self._settings.seed}/{purpose}/{request.number}")


def _constant_values(task: Task, settings: Settings) -> dict[str, Any]:
    problem, seed = task.problem, task.seeds[0] if task.seeds else task.blank
    return {
        **asdict(conditions(task, settings)),
        "description": problem.description.strip(),
        "goal": "higher" if task.sign > 0 else "lower",
        "target": "" if problem.target is None else f"{float(problem.target):.10g}",
        "seed": FileView(*next(iter(seed.items()))),
        "several_files": bool(problem.editable),
        "tuned": task.polish(settings) > 0,
        "show_time": not own_time_limits(task),
        "function": None,
        "formula": "",
        "direction": "",
    }


def _length(messages: Sequence[Message]) -> int:
    return sum(len(message["content"]) for message in messages)
