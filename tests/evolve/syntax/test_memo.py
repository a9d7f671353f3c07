from evolve.syntax.memo import MOST_BYTES, Memo


def test_a_result_is_computed_once():
    asked = []
    memo = Memo(lambda key: asked.append(key) or key.upper(), len)
    assert [memo["a"], memo["b"], memo["a"]] == ["A", "B", "A"]
    assert asked == ["a", "b"]


def test_long_keys_do_not_pile_up():
    memo, length = Memo(len, len), MOST_BYTES // 4
    for letter in "abcdefghijkl":
        assert memo[letter * length] == length
        assert sum(map(len, memo)) <= MOST_BYTES + length
