"""Every setting, defined once for flags, TOML keys and the arguments of `search`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evolve.model import Model
from evolve.options import Option

DEFAULT_CANDIDATES = 100
NO_MODEL = "none"
STRATEGIES = ("pool", "islands", "map-elites", "greedy", "mcts", "best-of-n")
MEASURES = ("structure", "embedding", "judge")


def _group(title: str) -> Any:
    def declare(default: Any, kind: str, help: str, **rules: Any) -> Any:
        metadata = {"option": Option(title, kind, help, **rules)}
        if isinstance(default, dict):
            return field(default_factory=dict, metadata=metadata)
        return field(default=default, metadata=metadata)

    return declare


_run, _budget, _model = _group("run"), _group("budgets"), _group("models")
_score, _search, _prompt = _group("evaluation"), _group("search"), _group("prompts")
_agent = _group("coding agents")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a run searches. `arguments.py` repeats the names, for editors and type checkers."""

    out: str | None = _run(
        None, "path", "the run's folder (default: a new one in runs/)", alias="output"
    )
    db: str | None = _run(
        None, "text", "keep the run in this database instead of its folder", shown="URL"
    )
    set: Mapping[str, Any] = _run({}, "pairs", "a parameter of the problem")
    start_from: str | None = _run(
        None, "path", "a program, or a run whose best, replaces the seed", shown="PATH"
    )
    seed: int = _run(0, "int", "seeds every random choice of the search")
    ray: str | None = _run(
        None, "text", "work on a Ray cluster: local, auto, HOST:PORT or off", shown="ADDRESS"
    )
    expire_after: float = _run(
        3600.0, "float", "seconds that a request of ask stays open", above=0, shown="S"
    )
    copilot: int | None = _run(None, "int", "stop every N candidates for your feedback", least=1)

    max_candidates: int | None = _budget(
        None,
        "int",
        f"model replies in total (default: {DEFAULT_CANDIDATES}, unless another budget is set)",
        least=0,
        alias="iterations",
    )
    max_cost: float | None = _budget(
        None, "float", "dollars in total, side calls included", least=0, shown="USD"
    )
    max_time: float | None = _budget(
        None, "float", "seconds of searching in total", least=0, shown="S"
    )
    max_evaluations: int | None = _budget(None, "int", "evaluations in total", least=0)
    stop_at: float | None = _budget(
        None, "float", "stop once this score is reached", shown="SCORE", alias="target_score"
    )
    patience: int | None = _budget(
        None, "int", "stop after N candidates without a new best", least=1
    )
    fault_streak: int = _budget(
        20, "int", "stop after N refusals, cut-off replies or evaluator faults in a row", least=1
    )

    model: tuple[str, ...] = _model(
        ("local",),
        "texts",
        "a litellm name, local, local:REPO, local:PATH or none; repeat to use several",
        shown="NAME",
    )
    # The names above and those of the judge and the embedder are labels. Where one stands for
    # more than a plain name, this has the rest.
    model_details: Mapping[str, Model] = field(default_factory=dict)
    model_weight: tuple[float, ...] = _model(
        (),
        "floats",
        "how much to favour each model at first, in the same order",
        above=0,
        shown="W",
    )
    api_base: str | None = _model(None, "text", "an OpenAI-compatible server", shown="URL")
    key_env: str | None = _model(None, "text", "the variable that holds the key", shown="NAME")
    temperature: float | None = _model(None, "float", "sent only if set", least=0)
    max_tokens: int | None = _model(None, "int", "the longest reply; sent only if set", least=1)
    model_param: Mapping[str, Any] = _model({}, "pairs", "any other request parameter")
    price: tuple[float, ...] = _model(
        (), "floats", "dollars per million prompt and reply tokens", least=0, shown="IN,OUT"
    )
    context_tokens: int | None = _model(
        None, "int", "the context window, where it is not known", least=64
    )
    concurrency: int = _model(
        4, "int", "model calls in flight; 1 makes a run repeatable", least=1, most=4096
    )
    request_timeout: float = _model(
        600.0, "float", "seconds to wait for a reply", above=0, shown="S"
    )
    retries: int = _model(6, "int", "rounds of failed calls before the run stops", least=0)

    agent: str | None = _agent(
        None, "text", "claude, codex, gemini, aider or any command that edits files", shown="NAME"
    )
    agent_tries: int = _agent(5, "int", "how often an agent may have its change scored", least=0)
    agent_timeout: float = _agent(
        900.0, "float", "seconds for one session of an agent", above=0, shown="S"
    )
    agent_folder: tuple[str, ...] = _agent(
        (), "texts", "one more folder that an agent may read and write", shown="DIR"
    )

    evaluations: int | None = _score(
        None,
        "int",
        "sandboxes at once on each node (default: its cores)",
        least=1,
        most=1024,
    )
    timeout: float | None = _score(
        None,
        "float",
        "seconds for one evaluation (default: the problem's, or 60)",
        above=0,
        shown="S",
    )
    memory_mb: int | None = _score(
        None, "int", "memory for one candidate (default: the problem's, or 2048)", least=16
    )
    processes: int = _score(64, "int", "processes for one candidate", least=1)
    scratch_mb: int = _score(256, "int", "disk for one candidate", least=1)
    output_kb: int = _score(16, "int", "how much of a candidate's output is kept", least=1)
    result_mb: int = _score(64, "int", "the largest value that a candidate may return", least=1)
    require_isolation: bool = _score(False, "bool", "refuse to run where the sandbox is incomplete")
    task_model: str | None = _score(
        None, "text", "the model that the evaluator calls (default: the first model)", shown="NAME"
    )
    remeasure: int = _score(
        5, "int", "fresh measurements of a would-be leader of a noisy problem", least=2
    )
    finalists: int = _score(3, "int", "how many of the best get the held-out evaluation", least=1)

    strategy: str = _search("pool", "text", "how parents are chosen", choices=STRATEGIES)
    pool_size: int = _search(16, "int", "programs kept to build on", least=1, most=1000)
    top_k: int = _search(
        4, "int", "how many of the fittest are drawn as parents", least=1, shown="K"
    )
    novelty_weight: float = _search(
        0.3, "float", "the share of fitness that is novelty, 0 to 1", least=0, most=1, shown="W"
    )
    measure: str = _search("structure", "text", "the measure of novelty", choices=MEASURES)
    judge_model: str | None = _search(
        None, "text", "the model that judges (default: the first model)", shown="NAME"
    )
    embedding_model: str = _search("local", "text", "the model that embeds programs", shown="NAME")
    batch: int = _search(
        1, "int", "siblings of one parent, of which the best competes", least=1, most=1000
    )
    repairs: int = _search(3, "int", "attempts to mend a failed candidate", least=0)
    polish: int | None = _search(
        None, "int", "free evaluations for each reply (default: the problem's, or 0)", least=0
    )
    crossover: float = _search(
        0.1, "float", "the share of prompts that combine two programs", least=0, most=1, shown="P"
    )
    islands: int = _search(4, "int", "islands: how many", least=1, most=100)
    migrate_every: int = _search(20, "int", "islands: steps between migrations", least=1)
    drafts: int = _search(3, "int", "greedy: fresh drafts before improving the best", least=0)
    branching: int = _search(3, "int", "mcts: children of a node", least=1)
    exploration: float = _search(
        0.25, "float", "mcts: the exploration constant", least=0, shown="C"
    )

    prompts: str | None = _prompt(
        None, "path", "a folder of templates that replace ours", shown="DIR"
    )
    prompt_profile: str = _prompt(
        "auto",
        "text",
        "auto is compact for the embedded model",
        choices=("auto", "full", "compact"),
    )
    inspirations: int = _prompt(2, "int", "other members of the pool to show", least=0)
    recent: int = _prompt(2, "int", "latest candidates to show", least=0)
    failures: int = _prompt(5, "int", "latest failures to show", least=0)
    ideas: int = _prompt(12, "int", "ideas already tried to list", least=0)
    code_tokens: int = _prompt(
        60_000, "int", "the most to show of a folder's files that nothing names", least=0
    )
    stall_after: int = _prompt(
        6, "int", "ask for new tactics after N replies without a new best; 0 never does", least=0
    )
    planner_model: str | None = _prompt(
        None, "text", "a stronger model that gives those tactics", shown="NAME"
    )
    reflect_every: int | None = _prompt(
        None, "int", "ask the model for notes on the search every N candidates", least=1
    )

    @property
    def candidate_limit(self) -> int | None:
        """The budget of candidates, which has its default only if there is no other."""
        others = (self.max_candidates, self.max_cost, self.max_time, self.max_evaluations)
        return DEFAULT_CANDIDATES if set(others) == {None} else self.max_candidates

    @property
    def models(self) -> tuple[str, ...]:
        """The names of the models that propose."""
        return () if NO_MODEL in self.model else self.model

    @property
    def proposers(self) -> tuple[str, ...]:
        """The models that propose, and the agent's command."""
        return (*self.models, self.agent) if self.agent else self.models

    @property
    def judge(self) -> str:
        """The name of the model that judges."""
        return self.judge_model or self.model[0]

    @property
    def request_parameters(self) -> dict[str, Any]:
        named = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        return {**self.model_param, **{k: v for k, v in named.items() if v is not None}}
