from dataclasses import FrozenInstanceError, dataclass, replace
from functools import cached_property

import pytest

from pool_store.records import Candidate, amended, is_storable


def test_an_amended_record_is_what_replace_makes():
    original = Candidate(id=1, status="ok", files={"a.py": "x"})
    copy = amended(original, score=2.0, status="duplicate")
    assert copy == replace(original, score=2.0, status="duplicate")
    assert (original.score, original.status) == (None, "ok")
    with pytest.raises(FrozenInstanceError):
        copy.score = 3.0
    with pytest.raises(TypeError, match="no field scor"):
        amended(original, scor=2.0)


def test_an_amended_record_forgets_what_was_cached():
    @dataclass(frozen=True)
    class Square:
        side: int

        @cached_property
        def area(self):
            return self.side**2

    small = Square(2)
    assert small.area == 4
    assert amended(small, side=3).area == 9


def test_only_nuls_and_lone_surrogates_cannot_be_stored():
    assert all(map(is_storable, ["", "plain", "é … \U0001f600"]))
    assert not any(map(is_storable, ["a\0", "é\0", "a\ud800", "\ud83d\ude00"]))
