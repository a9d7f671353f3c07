"""A proposal as the journal keeps it until it is scored, and the program that it stands for."""

from collections.abc import Mapping, Sequence

import msgspec

from evaluators.seeds import MAX_PROGRAM_BYTES, clean, is_editable
from evolve.proposers.base import Proposal, Request
from evolve.proposers.history import READ
from evolve.proposers.llm.edits.apply import apply, check_frozen
from evolve.proposers.llm.edits.parse import parse
from evolve.proposers.llm.prompts.views import gist
from evolve.proposers.llm.rebase import check_base
from evolve.proposers.sent import prompt_digest
from evolve.runs.state import MODEL, SavedRequest
from evolve.syntax.regions import EditError, Layout
from pool_store.records import Call, Candidate, amended

CUT_OFF = "the reply was cut off at the token limit (--max-tokens), so it was not run"
EMPTY = "the reply was empty; a reasoning model may need a higher --max-tokens"


def call_key(request_number: int) -> str:
    """The key under which the answer to a request is stored."""
    return f"request/{request_number}"


def to_call(request: Request, proposal: Proposal, candidate: int) -> Call:
    """The record from which `draft` can make the candidate, also after a crash."""
    stored = msgspec.to_builtins(request.saved)
    if proposal.program is not None:
        files = request.changed(proposal.program)
        changed = {path: text for path, text in files.items() if text != request.files.get(path)}
        stored |= {"files": changed, "plan": proposal.plan}
    call = proposal.call or unpaid_call(request.proposer, (), "")
    if call.prompt:
        stored["prompt"] = prompt_digest(call.prompt)
    stored |= call.request
    return amended(call, key=call_key(request.number), candidate=candidate, request=stored)


def unpaid_call(proposer: str, prompt: Sequence[Mapping[str, str]], reply: str) -> Call:
    """The record of an exchange for which the run paid nothing."""
    return Call(
        key="",
        purpose="candidate",
        model=proposer,
        prompt=prompt,
        reply=reply,
        prompt_tokens=0,
        reply_tokens=0,
        cost=0.0,
    )


def request_of(call: Call) -> SavedRequest:
    """The request that a stored call answered."""
    return msgspec.convert(call.request, SavedRequest)


def draft(request: Request, call: Call, editable: Sequence[str]) -> Candidate:
    """The candidate before its evaluation. It has no files if the proposal cannot be applied."""
    assert call.candidate is not None
    candidate = Candidate(
        id=call.candidate,
        status="truncated",
        origin=request.proposer,
        parent=request.saved.parent,
        partner=request.saved.partner,
        repair_of=request.saved.failed,
        model=call.model if request.proposer == MODEL or call.model != request.proposer else None,
        operator="repair" if request.failed else request.operator if call.prompt else None,
        plan=call.request.get("plan", ""),
        tokens=call.prompt_tokens + call.reply_tokens,
        cost=call.cost,
    )
    changed = call.request.get("files")
    if rejected := call.request.get("rejected"):
        return amended(candidate, status="bad_edit", error=rejected)
    if changed is None and (call.truncated or not call.reply.strip()):
        return amended(candidate, error=CUT_OFF if call.truncated else EMPTY)
    try:
        if changed is None:
            parsed = parse(call.reply)
            candidate = amended(candidate, plan=parsed.plan)
            if editable and parsed.reads:
                asked = f"asked to read {', '.join(parsed.reads)}"
                return amended(candidate, status=READ, plan=asked, error=asked)
            check_base(parsed, request)
            files = apply(parsed, request.files, editable)
        else:
            files = overlay(request.files, changed, editable)
    except EditError as error:
        return amended(candidate, status="bad_edit", error=str(error))
    return amended(candidate, files=files, plan=candidate.plan or gist(files, request.files))


def overlay(
    base: Mapping[str, str], changed: Mapping[str, str], editable: Sequence[str]
) -> dict[str, str]:
    """`base` with whole files replaced, under the rules that hold for a reply."""
    files = {**base, **{path: clean(text) for path, text in changed.items()}}
    for path in changed:
        if path not in base and not is_editable(path, editable):
            raise EditError(f"{path} may not be changed, only {', '.join(editable or base)}")
        check_frozen(Layout.of(base.get(path, "")), files[path])
    if sum(len(text.encode("utf-8", "replace")) for text in files.values()) > MAX_PROGRAM_BYTES:
        raise EditError(f"the program would exceed {MAX_PROGRAM_BYTES:,} bytes")
    return files
