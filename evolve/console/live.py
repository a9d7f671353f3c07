"""Drawing the live view."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from evolve.console.progress import Trail, outcome_line, share_done, time_left
from evolve.engine.monitor import Snapshot
from evolve.problem.task import Task
from evolve.runs.findings import gain_text, marked
from evolve.settings import Settings
from evolve.strategies.pool import Pool, Standing
from evolve.text import DIGITS, dollars, duration, number, one_line, printable
from pool_store.records import Candidate

# The lines of the view other than the pool's rows.
FRAME_LINES = 17


def pool_table(standings: Sequence[Standing], digits: int = DIGITS) -> Table:
    """The pool's members as a table."""
    names = ("id", "score", "score rank", "novelty rank")
    numbers = (Column(name, justify="right") for name in names)
    idea = Column("idea", no_wrap=True, overflow="ellipsis", ratio=1)
    table = Table(*numbers, idea, box=None, expand=True, pad_edge=False)
    for standing in standings:
        candidate = standing.member.candidate
        ranks = (f"{standing.score_rank:.2f}", f"{standing.novelty:.2f}")
        plan = _text(one_line(candidate.plan or candidate.origin, 160))
        table.add_row(str(candidate.id), number(candidate.score, digits), *ranks, plan)
    return table


def render(
    task: Task,
    settings: Settings,
    now: Snapshot,
    trail: Trail,
    recent: Sequence[Candidate],
    height: int,
) -> RenderableType:
    """The whole live view."""
    standings = Pool(len(now.members), settings.novelty_weight, now.members).standings()
    count = f"{now.finished}/{now.limit}" if now.limit else str(now.finished)
    clock = f"{duration(now.seconds)} · {time_left(settings, trail.first or now, now)}"
    styles = {"ok": "", "duplicate": "dim"}
    body = Group(
        ProgressBar(total=1.0, completed=share_done(settings, now)),
        _text(""),
        _text(f"{count} candidates · {now.evaluations:,} evaluations · {clock}"),
        _text(
            f"{now.tokens:,} tokens · {dollars(now.cost)} · {now.asking} calls in flight · "
            f"P-creativity {now.p_creativity:.1f} of 4"
        ),
        _text(_best_line(now), "bold green"),
        _text(f"{trail.curve(now.seconds)} best over time", "green"),
        _text(""),
        pool_table(standings[: max(1, height - FRAME_LINES)]),
        _text(""),
        *(_text(outcome_line(each), styles.get(each.status, "red")) for each in recent),
    )
    marks = {"model_judged": task.problem.plan, "drafted": task.problem.drafted}
    title = marked(f"{task.name} ({task.problem.direction})", marks)
    return Panel(body, title=_text(title), title_align="left")


def _best_line(now: Snapshot) -> str:
    if now.best is None:
        return "No valid program yet"
    best = now.best.candidate
    gain = gain_text(best, now.baseline and now.baseline.candidate)
    return f"Best {number(best.score)} (candidate {best.id}){', ' + gain if gain else ''}"


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")
