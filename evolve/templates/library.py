"""Prompt templates: ours, and the user's replacements for them."""

from collections.abc import Collection, Mapping
from pathlib import Path

import jinja2
from jinja2 import meta

from evaluators.seeds import read_text
from evolve.config import suggestion
from evolve.errors import UsageError

BUILT_IN = Path(__file__).parent


class Templates:
    """A template is looked up in the user's folder, then in its profile, then in `shared`."""

    def __init__(self, folder: str | None = None, also_known: Collection[str] = ()) -> None:
        self._environment = jinja2.Environment(
            undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        self._loaded: dict[tuple[str, str], tuple[Path, jinja2.Template]] = {}
        self._own = self._replacements(Path(folder), also_known) if folder else {}

    def render(
        self,
        name: str,
        profile: str = "shared",
        values: Mapping[str, object] | None = None,
        /,
        **more: object,
    ) -> str:
        path, template = self.compiled(name, profile)
        try:
            return template.render(values or {}, **more).strip("\n")
        except (jinja2.TemplateError, TypeError) as error:
            raise UsageError(f"{path}: {error}") from error

    def compiled(self, name: str, profile: str) -> tuple[Path, jinja2.Template]:
        """A template with its file. It is compiled once."""
        if (name, profile) not in self._loaded:
            self._loaded[name, profile] = self._load(name, profile)
        return self._loaded[name, profile]

    def replaced(self, *names: str) -> bool:
        """Whether the user has replaced any of these templates."""
        return not self._own.keys().isdisjoint(names)

    def _load(self, name: str, profile: str) -> tuple[Path, jinja2.Template]:
        ours = (BUILT_IN / folder / f"{name}.txt" for folder in (profile, "shared"))
        path = self._own.get(name) or next(filter(Path.exists, ours))
        template = self._environment.from_string(read_text(path))
        # Each render copies these twice, and Jinja's own ChainMap is slow to copy.
        template.globals = dict(template.globals)
        return path, template

    def _replacements(self, folder: Path, also_known: Collection[str]) -> dict[str, Path]:
        """Checked now, so that a misspelling costs no call."""
        paths = {path.stem: path for path in sorted(folder.glob("[!.]*.txt"))}
        names = sorted({path.name for path in BUILT_IN.glob("*/*.txt")})
        if not paths:
            raise UsageError(f"{folder} holds none of the templates {', '.join(names)}")
        for path in paths.values():
            if path.name not in names:
                raise UsageError(f"{path} replaces no template{suggestion(path.name, names)}")
            ours = BUILT_IN.glob(f"*/{path.name}")
            known = set(also_known).union(*map(self._variables, ours))
            for unknown in self._variables(path) - known:
                raise UsageError(f"{path}: unknown variable {unknown}{suggestion(unknown, known)}")
        return paths

    def _variables(self, path: Path) -> set[str]:
        try:
            return meta.find_undeclared_variables(self._environment.parse(read_text(path)))
        except jinja2.TemplateSyntaxError as error:
            raise UsageError(f"{path}, line {error.lineno}: {error.message}") from error
