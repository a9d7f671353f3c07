"""The files that hold a run's result: the best program, its certificate, its patch."""

import difflib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evolve.runs import account
from evolve.runs.files import write_atomically
from evolve.runs.origin import Origin
from evolve.syntax.regions import lines_of
from pool_store.records import Candidate

if TYPE_CHECKING:
    from pool_store.reader import Reader

CERTIFICATE = "certificate.json"
PATCH = "best.patch"
PICTURE = "picture.svg"


def best_path(folder: Path, problem: Mapping[str, Any], best: Candidate) -> Path:
    """Where the best program is written: a file, or a folder if the seed is one."""
    if problem["seed_folder"]:
        return folder / "best"
    return folder / f"best{Path(next(iter(best.files))).suffix}"


class Outputs:
    """Keeps the result files in a run's folder up to date."""

    def __init__(
        self, folder: Path, problem: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> None:
        self._folder = folder
        self._problem = problem
        self._parameters = parameters
        self._origin = Origin(problem, folder) if problem["seed_folder"] else None

    def save(self, best: Candidate) -> None:
        """Quick enough for every new best, so that even a killed run leaves its result."""
        # The picture is of an earlier best until `finish` writes this one's.
        (self._folder / PICTURE).unlink(missing_ok=True)
        if self._origin:
            (self._folder / account.FILE).unlink(missing_ok=True)
            write_atomically(self._folder / PATCH, self._origin.patch(best.files))
        else:
            write_atomically(best_path(self._folder, self._problem, best), best.code or "")
        if best.construction:
            head = {"problem": self._problem["name"], "parameters": dict(self._parameters)}
            certificate = json.dumps({**head, "score": best.score})
            text = f'{certificate[:-1]}, "value": {best.construction}}}\n'
            write_atomically(self._folder / CERTIFICATE, text)

    def finish(self, best: Candidate, reader: "Reader") -> None:
        """Everything, once the search has stopped. A speed-up is saved as it was trimmed."""
        trimmed = account.Account.of(reader, best)
        result = replace(best, files=trimmed.files) if trimmed else best
        self.save(result)
        if self._origin:
            self._origin.copy(result.files, self._folder / "best")
        if trimmed:
            write_atomically(self._folder / account.FILE, trimmed.markdown())
        if picture := reader.measurements("picture").get(best.id):
            write_atomically(self._folder / PICTURE, picture.detail["svg"])


def keep_certificate(folder: Path, epoch: int, say: Callable[[str], None]) -> None:
    """Copies the certificate aside, since the next epoch's may be of a worse construction."""
    if (folder / CERTIFICATE).exists():
        copy = folder / f"certificate-epoch-{epoch}.json"
        write_atomically(copy, (folder / CERTIFICATE).read_bytes())
        say(f"The certificate so far is kept as {copy}.")


def diff(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """For people to read."""
    return "".join(
        line
        for name in sorted({*old, *new})
        for line in difflib.unified_diff(
            lines_of(old.get(name, "")), lines_of(new.get(name, "")), f"a/{name}", f"b/{name}"
        )
    )
