import json

import pandas as pd
import polars as pl
import pytest

from textprior.inference.rows import cells_by_column
from textprior.runtime.errors import InputError

ROWS = [
    {"by": {"Team": {"id": 7}, "tags": [{"name": "a"}, {"name": "b"}]}},
    {"by": {"Team": None, "tags": []}},
    {"by": None},
]


@pytest.mark.parametrize("wrap", [list, pd.DataFrame, pl.DataFrame])
def test_dots_name_a_nested_key(wrap):
    found = cells_by_column(wrap(ROWS), ["BY.team.id", "by.tags.name"])
    assert found == [[7, None, None], [["a", "b"], None, None]]
    assert cells_by_column(wrap(ROWS[1:]), ["by.team.id"]) == [[None, None]]
    with pytest.raises(InputError, match=r"no column 'by\.teem'"):
        cells_by_column(wrap(ROWS), ["by.teem"])


def test_objects_may_be_json_text_and_a_column_of_that_name_wins():
    written = {"by": [json.dumps({"a.b": 1}), None]}
    assert cells_by_column(written, ["by.a.b"]) == [[1, None]]
    assert cells_by_column(written | {"By.a.b": [2, 3]}, ["by.a.b"]) == [[2, 3]]
