import json
import math

import numpy as np
import pytest

from pool_store.encoding import to_json


@pytest.mark.parametrize(
    "value",
    [
        {"a": [1, 2.5, None, True], "é…": "null\0"},
        {"deep": [{"none": None, "low": -math.inf}]},
        [math.inf],
        [math.nan, -math.nan],
        [None, 10**30, 1e308, -1e308, 5e-324],
        {"mean": np.float64(0.1)},
        {1: "a", 2.5: "b"},
        {None: 1, True: 2},
        "a\ud800",
    ],
)
def test_json_reads_back_as_that_of_the_standard_library_does(value):
    assert repr(json.loads(to_json(value))) == repr(json.loads(json.dumps(value)))


def test_what_json_cannot_hold_is_refused():
    with pytest.raises(TypeError, match="not JSON serializable"):
        to_json({"a": object()})
