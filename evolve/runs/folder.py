"""A run's folder, and the database that it holds or points to.

SQLAlchemy is imported when a database is first used, by which time a new run's sandbox is starting.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evaluators.problem import ProblemError, StrPath
from evaluators.recipe import Recipe
from evolve.errors import EvolveError, UsageError
from evolve.runs.files import write_atomically
from pool_store.errors import Missing, Refused, StoreError
from pool_store.records import Header

if TYPE_CHECKING:
    from sqlalchemy.engine import URL

    from pool_store.reader import Reader
    from pool_store.writer import Writer

DATABASE = "run.db"
POINTER = "run.json"
PICKLE = "problem.pickle"


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turns the errors of the lower packages into ours."""
    try:
        yield
    except (ProblemError, Refused) as error:
        raise UsageError(str(error)) from error
    except StoreError as error:
        raise EvolveError(str(error)) from error


@dataclass(frozen=True)
class RunFolder:
    """Where a run is kept: in its own database, or under `name` in a `shared` one."""

    path: Path
    shared: "URL | None" = None
    name: str = "run"

    @classmethod
    def new(cls, out: str | None, db: str | None, problem: str) -> "RunFolder":
        """A place for a new run, which overwrites nothing."""
        path = Path(out) if out else unused_path(problem)
        folder = cls._sharing(path, db, path.name) if db else cls(path)
        if path.exists() and not path.is_dir():
            raise UsageError(f"{path} is a file; --out names a folder")
        if (path / POINTER).exists() or cls(path)._holds_run() or folder._holds_run():
            raise UsageError(
                f"there is already a run {'named ' + path.name if db else 'in ' + str(path)}. "
                "Continue it with evolve resume, or choose another --out."
            )
        for other in path.glob("best*"):
            if other.name.partition(".")[0] == "best":
                raise UsageError(f"the run would overwrite {other}; choose another --out")
        return folder

    @classmethod
    def existing(cls, where: StrPath, db: str | None = None) -> "RunFolder":
        """The run in a folder. `db` overrides the database that the folder points to."""
        path = Path(where).expanduser().absolute()
        if (path / POINTER).is_file():
            try:
                pointer = json.loads((path / POINTER).read_text())
                return cls._sharing(path, db or pointer["db"], pointer["name"])
            except (ValueError, LookupError, TypeError) as error:
                raise UsageError(f"{path / POINTER} is damaged: {error}") from error
        if db:
            return cls._sharing(path, db, path.name)
        if not (path / DATABASE).is_file():
            raise UsageError(f"no run in {where}: it holds no {DATABASE}")
        return cls(path)

    @classmethod
    def found(cls, where: StrPath, db: str | None = None) -> "RunFolder | None":
        """As `existing`, but None if no run has been stored there yet."""
        if not (db or cls.is_run(Path(where))):
            return None
        folder = cls.existing(where, db)
        return folder if folder._holds_run() else None

    @staticmethod
    def is_run(path: Path) -> bool:
        """Whether a path is a run's folder."""
        return (path / POINTER).is_file() or (path / DATABASE).is_file()

    @classmethod
    def _sharing(cls, path: Path, db: str, name: str) -> "RunFolder":
        from pool_store import connect

        address = connect.parse(db)
        # Without a pointer to its own database, the folder can be moved.
        own = name == cls.name and address == connect.parse(path / DATABASE)
        return cls(path) if own else cls(path, address, name)

    def create(self, header: Header, recipe: Recipe) -> "Writer":
        """Stores a new run, and returns its writer."""
        from pool_store.explain import without_password
        from pool_store.writer import Writer

        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot create {self.path}: {error.strerror}") from error
        writer = Writer(self._address, self.name, create=header)
        if self.shared:
            pointer = {"db": without_password(self.shared).render_as_string(), "name": self.name}
            write_atomically(self.path / POINTER, json.dumps(pointer))
        self.keep(recipe)
        return writer

    def keep(self, recipe: Recipe) -> None:
        """A problem that has no file of its own, for `resume` to load."""
        if recipe.pickled:
            write_atomically(self.path / PICKLE, recipe.pickled, mode=0o600)

    def reader(self) -> "Reader":
        """A new connection for reading."""
        from pool_store.reader import Reader

        return Reader(self._address, self.name)

    def writer(self) -> "Writer":
        """Takes the run's lock, or raises Busy."""
        from pool_store.writer import Writer

        return Writer(self._address, self.name)

    @property
    def _address(self) -> "URL | Path":
        return self.shared or self.path / DATABASE

    def _holds_run(self) -> bool:
        on_server = self.shared and self.shared.get_backend_name() != "sqlite"
        file = Path(str(self.shared.database)) if self.shared else self.path / DATABASE
        if not (on_server or file.exists()):
            return False
        try:
            self.reader().close()
        except Missing:
            return False
        return True


def unused_path(problem: str) -> Path:
    """A name in runs/. It is partly random, as runs that start together cannot see each other."""
    name = f"{problem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    return Path("runs", name).absolute()
