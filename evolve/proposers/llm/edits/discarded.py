"""What a rewrite wrote outside the evolvable blocks, which the frozen text takes the place of."""

import ast
import re
from contextlib import suppress

from pygments.token import Comment, String

from evolve.proposers.llm.edits.indentation import indent_of
from evolve.proposers.llm.edits.placeholders import stands_in
from evolve.syntax.python import parse_python
from evolve.syntax.regions import EditError, Layout, lines_of
from evolve.syntax.tokens import lexer_for

IMPORT = re.compile(r"(?:import|from|use|using|#\s*include)\b")
_GAP = re.compile(r"\.\.\.|…|\bpass$")
# Commas, braces, quotes and continuations come and go with the layout.
_WORD = re.compile(r"\w+|[^\s,{}'\"\\]")


def completed(written: str, layout: Layout, regions: tuple[str, ...], path: str) -> str:
    """The file with `regions` and the imports they need. Refuses to drop any other change."""
    result = layout.filled(regions)
    dropped = set(map(str.strip, written.split("\n")))
    dropped.difference_update(map(str.strip, result.split("\n")), [""])
    if not dropped:
        return result
    if changes := _changes(written, result, dropped, path):
        raise _outside(changes[0])
    if not path.endswith(".py"):
        return result
    imports = _new_imports(written, result)
    return layout.filled(tuple(_with_imports(region, imports) for region in regions))


def _outside(line: str) -> EditError:
    return EditError(
        f"{line[:60]!r} is new or changed outside the EVOLVE-BLOCK markers; put new code "
        "between them, and make it work with the rest as it is"
    )


def _changes(written: str, result: str, dropped: set[str], path: str) -> list[str]:
    """The lines that were written and are not in the result, in any layout."""
    exact = _new_statements(written, result) if path.endswith(".py") else None
    abridged = any(_GAP.search(line) or stands_in(line) for line in dropped)
    if exact is not None and not (exact and abridged):
        return exact
    have = _words(_uncommented(result, path))
    pairs = zip(lines_of(written), lines_of(_uncommented(written, path)), strict=False)
    return [
        code.strip()
        for line, code in pairs
        if line.strip() in dropped and not _is_covered(code.strip(), have, path)
    ]


def _is_covered(line: str, have: str, path: str) -> bool:
    if stands_in(line) or (IMPORT.match(line) and lexer_for(path)):
        return True
    return _words(_GAP.split(line)[0]) in have


def _words(text: str) -> str:
    return " ".join(["", *_WORD.findall(text), ""])


def _uncommented(text: str, path: str) -> str:
    """The text without comments and docstrings, each line in its place."""
    if not (lexer := lexer_for(path)):
        return text
    parts = []
    for _, kind, value in lexer.get_tokens_unprocessed(text):
        remark = kind in String.Doc or (kind in Comment and kind not in Comment.Preproc)
        parts.append("\n" * value.count("\n") if remark else value)
    return "".join(parts)


def _new_statements(written: str, result: str) -> list[str] | None:
    """None unless both texts are Python."""
    new, old = parse_python(written), parse_python(result)
    if not new or not old:
        return None
    # Too deep a tree, or too long a number, cannot be written out.
    with suppress(RecursionError, ValueError):
        if "__main__" not in result:
            # Models like to close with a demonstration, which is no part of the change.
            new.body = [node for node in new.body if not _is_main(node)]
        known = {*_statements(old), "...", "pass"}
        return [line for line in _statements(new) if line not in known and not IMPORT.match(line)]
    return None


def _is_main(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _statements(tree: ast.Module) -> list[str]:
    """One to a line, without docstrings and the annotations of functions."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value = ast.Constant(...)
        elif isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return [line.strip() for line in lines_of(ast.unparse(tree)) if line.strip()]


def _new_imports(written: str, result: str) -> dict[str, str]:
    have = _imports(result)
    new = {line: name for line, name in _imports(written).items() if line not in have}
    for line, name in new.items():
        # Moved into a block, these would not give the program the names that were meant.
        if name == "*" or name in have.values():
            raise _outside(line)
    return new


def _imports(text: str) -> dict[str, str]:
    """A statement for each thing imported, with its name. The text need not compile."""
    whole = parse_python(text)
    lines = (line.strip() for line in lines_of(text))
    trees = [whole] if whole else [parse_python(line) for line in lines if IMPORT.match(line)]
    found: dict[str, str] = {}
    for node in (node for tree in trees if tree for node in ast.walk(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            head = ast.unparse(node).partition(" import ")[0]
            start = "import" if isinstance(node, ast.Import) else f"{head} import"
            found |= {f"{start} {ast.unparse(x)}": x.asname or x.name for x in node.names}
    return found


def _with_imports(region: str, imports: dict[str, str]) -> str:
    used, indent = set(re.findall(r"\w+", region)), indent_of(lines_of(region))
    needed = (line for line, name in imports.items() if name.partition(".")[0] in used)
    return "".join(f"{indent}{line}\n" for line in needed) + region
