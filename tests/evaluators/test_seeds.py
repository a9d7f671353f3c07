import codecs

import pytest

from evaluators.problem import ProblemError
from evaluators.seeds import read_text

# What would mislead a detector: little text, a declaration, and UTF-8 that looks garbled.
TEXTS = ["", "é\n", '<?xml version="1.0" encoding="koi8-r"?>\nπ ≤ 4\n', "# Ã© “x” ⊕⊗\x85\n"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_unicode_is_read_exactly(tmp_path, text, encoding):
    mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""
    (tmp_path / "seed").write_bytes(mark + text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "seed") == text


@pytest.mark.parametrize(
    ("raw", "reason"),
    [
        ("a\n# é\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a\nb\n# 日本\n".encode("shift_jis"), "line 3: this is not UTF-8"),
        (codecs.BOM_UTF8 + b"caf\xe9", "not UTF-8"),
        ("a\n".encode("utf-16-le"), "binary"),
        ("a\n".encode("utf-16")[:-1], "not UTF-8"),
    ],
)
def test_a_seed_is_never_read_by_a_guess(tmp_path, raw, reason):
    (tmp_path / "seed").write_bytes(raw)
    with pytest.raises(ProblemError, match=reason):
        read_text(tmp_path / "seed")
