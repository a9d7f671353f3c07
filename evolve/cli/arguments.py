"""Flags made from the settings, and a parser whose complaints fit on one line."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from evaluators.formats.document import YAML_SUFFIXES
from evaluators.formats.source import NamedFiles
from evolve import config
from evolve.settings import Settings
from evolve.text import printable

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction["Parser"]
else:
    Commands = argparse._SubParsersAction

_SHOWN = {"int": "N", "float": "X", "pairs": "K=V", "path": "DIR"}
# As OpenEvolve spells them.
_SHORT = {"max_candidates": "-i", "out": "-o", "stop_at": "-t"}


class Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line long."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would stop a later flag from being added.
        super().__init__(**options, allow_abbrev=False)

    def parse_known_args(  # type: ignore[override]
        self, args: Sequence[str] | None = None, namespace: argparse.Namespace | None = None
    ) -> tuple[argparse.Namespace, list[str]]:
        known, unknown = super().parse_known_args(args, namespace)
        for word in unknown:
            if word.startswith("--"):
                name = word.partition("=")[0]
                hint = config.suggestion(name, self._option_string_actions)
                self.error(f"unknown setting {name}{hint}")
        return known, unknown

    def error(self, message: str) -> NoReturn:
        if "--json" in sys.argv[1:]:
            print(json.dumps({"error": message}))
        self.exit(2, f"error: {printable(message)} (see {self.prog} --help)\n")


class Version(argparse.Action):
    """Prints the release, which is slow to look up."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        from importlib.metadata import version

        print(version("evolve-search"))
        parser.exit()


def add_settings(parser: Parser, names: Iterable[str]) -> None:
    """Values stay text here: `config.checked` reads them, as it does for TOML and Python."""
    groups: dict[str, argparse._ArgumentGroup] = {}
    defaults = Settings()
    for name in names:
        option, default = config.OPTIONS[name], getattr(defaults, name)
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        flags = [config.flag(each) for each in (name, option.alias) if each]
        flags += [_SHORT[name]] if name in _SHORT else []
        keywords: dict[str, Any] = {"action": "store_true"}
        if option.kind != "bool":
            shown = "|".join(option.choices) or option.shown or _SHOWN[option.kind]
            keywords = {"action": "append" if option.repeats else "store", "metavar": shown}
        help = option.help + default_text(default)
        groups[option.group].add_argument(*flags, dest=name, default=None, help=help, **keywords)


def default_text(default: Any) -> str:
    """The end of a flag's help that gives its default, if it has one."""
    if default is None or default is False or default in ((), {}):
        return ""
    return f" (default: {default[0] if isinstance(default, tuple) else default})"


def add_json(parser: Parser) -> None:
    """Adds --json."""
    parser.add_argument("--json", action="store_true", help="print strict JSON and nothing else")


class _EitherConfig(argparse.Action):
    """TOML is ours and YAML another tool's. One of each may be given."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        theirs = Path(value).suffix.lower() in YAML_SUFFIXES
        setattr(namespace, "foreign_config" if theirs else "config", value)


def add_config(parser: Parser, foreign: bool = False) -> None:
    """Adds --config, which takes another tool's config too if `foreign`."""
    what = "settings in TOML" + (", or an OpenEvolve or ShinkaEvolve config" if foreign else "")
    parser.add_argument(
        "--config",
        "-c",
        action=_EitherConfig if foreign else "store",
        metavar="FILE",
        help=f"{what}; flags override them",
    )
    parser.set_defaults(foreign_config=None)


def add_problem(parser: Parser) -> None:
    """The arguments that name a problem and its settings' file, and --json."""
    parser.add_argument(
        "problem",
        metavar="PROBLEM",
        help="a path, a built-in name, or the folder of an OpenEvolve or ShinkaEvolve task",
    )
    parser.add_argument(
        "evaluator",
        metavar="EVALUATOR",
        nargs="?",
        help="such a task's evaluator; PROBLEM is then its first program",
    )
    add_config(parser, foreign=True)
    add_json(parser)


def given_problem(arguments: argparse.Namespace) -> str | NamedFiles:
    """The problem that the arguments name: a path or a name, or another tool's files."""
    if arguments.evaluator or arguments.foreign_config:
        return NamedFiles(arguments.problem, arguments.evaluator, arguments.foreign_config)
    return str(arguments.problem)


def add_run_folder(parser: Parser) -> None:
    """Adds the arguments that name a stored run."""
    parser.add_argument("folder", metavar="DIR", help="the run's folder")
    parser.add_argument("--db", metavar="URL", help="the run's database, if it has moved")


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """What the user set, in a TOML file or by flag."""
    flags = config.checked({k: v for k, v in vars(arguments).items() if k in config.OPTIONS})
    file = getattr(arguments, "config", None)
    return config.merged(config.read_toml(Path(file)) if file else {}, flags)
