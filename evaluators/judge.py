"""Applying a problem's functions to one job, inside the evaluator process."""

import inspect
import sys
import sysconfig
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any

from evaluators.advice import advice
from evaluators.certificate import from_json
from evaluators.excerpt import shorten, storable
from evaluators.failures import ProgramError, Stopped, describe_exit
from evaluators.jobs import Evaluation, Job
from evaluators.problem import RATING, Invalid, Problem
from evaluators.program import Program
from evaluators.sandbox.session import SandboxSession
from evaluators.verdict import brief, failure, fault, validate


def judge(problem: Problem, job: Job, session: SandboxSession) -> Evaluation:
    """The verdict on a job. The session is finished afterwards."""
    try:
        evaluation = _dispatch(problem, job, Program(job, session))
    except BaseException as error:  # noqa: BLE001 - whatever user code raises becomes a status
        evaluation = _blame(error, problem, session)
    if stopped := session.finish():
        evaluation = _blame(stopped, problem, session)
    output = session.output.text()
    return replace(evaluation, output=output) if output else evaluation


def _dispatch(problem: Problem, job: Job, program: Program) -> Evaluation:
    if job.kind == "search":
        return _search(problem, program)
    function = getattr(problem, job.kind)
    if function is None:
        return fault(f"the problem defines no `{job.kind}` function")
    if job.kind in ("validation", "holdout"):
        return validate(_apply(function, program))
    try:
        construction = from_json(job.construction or "")
    except (ValueError, OverflowError, RecursionError) as error:
        return failure("invalid", f"the construction is not valid JSON: {error}")
    returned = _apply(function, construction)
    if job.kind == "verify":
        return validate(returned)
    if not isinstance(returned, str):
        return fault(f"`picture` must return SVG text, but gave {brief(returned)}")
    return Evaluation("ok", 0.0, feedback=storable(returned))


def _search(problem: Problem, program: Program) -> Evaluation:
    sign = 1 if problem.direction == "maximize" else -1
    for number, (function, threshold) in enumerate(problem.stages, start=1):
        stage = validate(_apply(function, program))
        if stage.score is None:
            return stage
        if sign * stage.score < sign * threshold:
            name = getattr(function, "__name__", "")
            message = (
                f"stage {number}{f' ({name})' if name.isidentifier() else ''} scored "
                f"{stage.score:.12g}, {'below' if sign > 0 else 'above'} its threshold of "
                f"{float(threshold):.12g}"
            )
            return replace(stage, status="invalid", score=None, construction=None, error=message)
    return _check_objectives(problem, validate(_apply(problem.evaluate or _as_script, program)))


def _as_script(program: Program) -> float:
    """All there is to measure when a model's rating is the whole score: that it runs."""
    name, *others = program.files
    if name.endswith(".py") and not others:
        done = program.run([sys.executable, f"./{name}"])
        if done.returncode:
            ending = f"the program {describe_exit(done.returncode)}"
            raise ProgramError(done.stderr[-2000:].strip() or ending)
    return 0.0


def _check_objectives(problem: Problem, evaluation: Evaluation) -> Evaluation:
    for name in problem.objectives if evaluation.status == "ok" else ():
        if problem.plan and name == RATING:
            continue
        if name not in evaluation.metrics:
            return fault(f"the evaluator must return the objective {name!r} among its metrics")
        value = evaluation.metrics[name]
        if value is None:
            return failure("invalid", f"the objective {name!r} is not a finite number")
        if type(value) not in (int, float):
            return fault(f"the objective {name!r} must be a number, not {brief(value)}")
    return evaluation


def _apply(function: Callable[[Any], Any], argument: Any) -> Any:
    returned = function(argument)
    if not inspect.isawaitable(returned):
        return returned
    import asyncio

    async def finish(pending: Awaitable[Any]) -> Any:
        return await pending

    return asyncio.run(finish(returned))


def _blame(error: BaseException, problem: Problem, session: SandboxSession) -> Evaluation:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Stopped):
        return failure(error.status, str(error), error.evaluator_fault)
    if isinstance(error, ProgramError):
        return failure("error", f"{error}{advice(str(error), problem)}")
    if isinstance(error, Invalid):
        message = str(error) or "the evaluator rejected the program"
        if remark := advice(message, problem):
            message = message.rstrip() + remark
        return failure("invalid", message)
    message = f"the evaluator raised {type(error).__name__}: {shorten(str(error), 1000)}"
    message += _place(error)
    if session.returned:
        message += f"; the program last returned {brief(session.returned[-1])}"
    return fault(message)


def _place(error: BaseException) -> str:
    """The innermost line of the user's own code, without its text, which a model might see."""
    ours = f"{Path(__file__).parent}/"
    places = [
        (_file(frame), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not _file(frame).startswith(ours)
    ]
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")
    own = [
        (file, line)
        for file, line in places
        if "evolve_problems" in file or not (file.startswith(libraries) or "-packages/" in file)
    ]
    for file, line in own[-1:] or places[:1]:
        return f" ({Path(file).name}, line {line})"
    return ""


def _file(frame: FrameType) -> str:
    # A function that was pickled by value has lost its file name, but its module has not.
    name = frame.f_code.co_filename
    return str(frame.f_globals.get("__file__") or name) if name == "<dynamic-code>" else name
