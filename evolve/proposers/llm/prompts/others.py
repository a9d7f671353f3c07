"""What a prompt says of the search so far, with no program in it twice."""

from collections.abc import Iterable
from typing import Any

from evolve.proposers.base import Request
from evolve.proposers.history import PromptHistory
from evolve.proposers.llm.prompts.views import CandidateView
from evolve.text import number
from pool_store.records import Candidate


def search_so_far(request: Request, history: PromptHistory, with_ideas: bool) -> dict[str, Any]:
    """The template variables that hold candidates. `best` is left out if another of them has it."""
    base, best = request.files, request.best
    seed = request.baseline.files if request.baseline and len(base) > 1 else {}
    # The seed is seldom worth its tokens once another program is the parent.
    seed_id = request.saved.baseline
    # The current program has no code unlike its own.
    listed, shown = {""}, [request.base]

    def view(candidate: Candidate) -> CandidateView:
        leads = best is not None and candidate.id == best.id
        return CandidateView(candidate, base, seed, leads, leads or candidate is request.partner)

    def unlisted(candidates: Iterable[Candidate | None]) -> list[CandidateView]:
        views = []
        for candidate in filter(None, candidates):
            if (made := view(candidate)).code not in listed:
                listed.add(made.code)
                shown.append(candidate)
                views.append(made)
        return views

    values: dict[str, Any] = {
        "parent": request.parent and view(request.parent),
        "failed": request.failed and view(request.failed),
        "partner": next(iter(unlisted([request.partner])), None),
        "inspirations": unlisted(each for each in request.inspirations if each.id != seed_id),
        "recent": unlisted(request.recent),
        "best": next(iter(unlisted([best])), None),
        "best_score": number(best.score) if best else "",
        "notes": history.notes,
    }
    # A reply that stated no plan has its code for one.
    tried = {each.id for each in history.ideas}
    quoted = {each.id for each in shown if each and each.id in tried and _quotes_itself(each)}
    ideas = (each for each in history.ideas if with_ideas and each.id not in quoted)
    failures = (each for each in history.failures if each.id != request.saved.failed)
    return values | {"ideas": list(map(view, ideas)), "failures": list(map(view, failures))}


def _quotes_itself(candidate: Candidate) -> bool:
    start = candidate.plan.partition("; ")[0].removesuffix("…")
    return any(start in text for text in candidate.files.values())
