import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior.inference.rows import find_column
from textprior.inference.schema import Schema
from textprior.runtime.errors import InputError
from textprior.table.frames import as_frame, as_series, concat


def ids(values, separator=None):
    schema = Schema.of("text", "id", separator and {"id": separator})
    field = schema.dataset({"text": [""] * len(values), "id": values}).fields["id"]
    return list(map(list, field))


@pytest.mark.parametrize("repeats", [1, 300], ids=["few rows", "many rows"])
@pytest.mark.parametrize(
    ("values", "separator", "expected"),
    [
        (["007", "7", " 7 ", "2.10"], None, [["007"], ["7"], ["7"], ["2.10"]]),
        (["NA", "None", "null", "nan"], None, [["NA"], ["None"], ["null"], ["nan"]]),
        (["", " ", None, np.nan, pd.NA], None, [[]] * 5),
        ([None], None, [[]]),
        ([2.0, np.nan, 0.5], None, [["2"], [], ["0.5"]]),
        ([2, "2", 2.0, "2.0", np.int8(2)], None, [["2"]] * 5),
        ([2**70, 2**53 + 1, 0.5], None, [[str(2**70)], [str(2**53 + 1)], ["0.5"]]),
        ([True, "TRUE", "True"], None, [["true"]] * 3),
        (["e\u0301", "é"], None, [["é"]] * 2),
        (["a; b;;a", "c", None], ";", [["a", "b"], ["c"], []]),
        (["a;b"], None, [["a;b"]]),
        ([["a", "a", None], [], None, "b", (2.0,)], None, [["a"], [], [], ["b"], ["2"]]),
        (['["a", "b"]', "['a', 'b']", "['a' 'b']"], None, [["a", "b"]] * 3),
        (["['a', {(1, 2): 3}]"], None, [["['a', {(1, 2): 3}]"]]),
        (["[deleted]", "[]", "[1, 2]"], None, [["[deleted]"], [], ["1", "2"]]),
    ],
)
def test_ids(values, separator, expected, repeats):
    assert ids(values * repeats, separator) == expected * repeats


@pytest.mark.parametrize("repeats", [1, 300], ids=["few rows", "many rows"])
def test_ids_of_typed_columns(repeats):
    for column, expected in [
        (pl.Series([0.1, None] * repeats, dtype=pl.Float32), "0.1"),
        (pl.Series(["a", None] * repeats, dtype=pl.Categorical), "a"),
        (pl.Series([True, None] * repeats), "true"),
        (pd.Series([2, None] * repeats, dtype="Int64"), "2"),
        (pd.Series(["a", None] * repeats, dtype="category"), "a"),
    ]:
        assert ids(column) == [[expected], []] * repeats


@pytest.mark.parametrize("make_frame", [pl.DataFrame, pd.DataFrame])
def test_columns_are_matched_by_name(make_frame):
    frame = make_frame({"extra": [1, 2], "USER": ["u", None], "Text ": ["a", None]})
    data = Schema.of("text", ["user"]).dataset(frame)
    assert data.texts["text"].tolist() == ["a", ""]
    assert data.fields["user"].tolist() == [("u",), ()]
    with pytest.raises(InputError, match=r"no column 'body'.*'extra', 'USER', 'Text '.*columns="):
        Schema.of("body").dataset(frame)


def test_an_exact_name_wins_and_twins_are_refused():
    assert find_column(["Text", "text"], "text") == "text"
    with pytest.raises(InputError, match="'Text', 'TEXT' all match"):
        find_column(["Text", "TEXT"], "text")
    with pytest.raises(InputError, match="Two columns are named 'text'"):
        Schema.of("text").dataset(pd.DataFrame([["a", "b"]], columns=["text", "text"]))


def test_any_value_is_a_text():
    texts = ["a\0", None, np.nan, 5, "\ud83d", b"b", "😀"]
    found = Schema.of("body").dataset(texts).texts["body"].tolist()
    assert found == ["a\0", "", "", "5", "\ufffd", "b", "😀"]
    assert Schema.of("text").dataset([{"text": ["a", "b"]}]).texts["text"][0] == "a\nb"
    assert len(Schema.of("text").dataset([])) == 0


@pytest.mark.parametrize(
    "data",
    [
        ["a", "b"],
        ("a", "b"),
        np.array(["a", "b"]),
        np.array([["a"], ["b"]], dtype=object),
        pd.Series(["a", "b"], index=[5, 3], name="other"),
        pl.Series("other", ["a", "b"]),
        pl.LazyFrame({"text": ["a", "b"]}),
        [{"text": "a"}, {"text": "b"}],
        {"text": ["a", "b"]},
    ],
)
def test_kinds_of_data(data):
    assert Schema.of("text").dataset(data).texts["text"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "data", ["one text", None, 3, np.zeros((2, 2)), {"text": "a"}, {"text": [1], "b": [1, 2]}]
)
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(InputError):
        Schema.of("text", "b" if "b" in str(data) else None).dataset(data)


def test_a_column_keeps_its_type():
    for values, dtype in [([True], pl.Boolean), ([1, None], pl.Int64), ([1, 0.5], pl.Float64)]:
        assert as_series(values, "x").dtype == dtype
        assert as_series(pd.Series(values, dtype=object), "x").dtype == dtype


@pytest.mark.parametrize(
    "values", [[1, 0.5], [2.0, "a"], [None, True], [["a"], 2], [2**53 + 1, 0.5], [True, 1]]
)
def test_batch_boundaries_do_not_change_a_column(values):
    assert concat([as_frame({"x": [value]}) for value in values]).equals(as_frame({"x": values}))


def test_schema_choices():
    schema = Schema.of(["title", "body"], "Tags", {"tags": ";", "authors": ","})
    assert schema == Schema(("title", "body"), ("Tags", "authors"), {"Tags": ";", "authors": ","})
    assert Schema.from_state(json.loads(json.dumps(schema.state()))) == schema
    for wrong in [([],), ("a", "A"), ("a", [3]), ("a", None, {"b": ""}), ("a", None, ["b"])]:
        with pytest.raises(InputError):
            Schema.of(*wrong)
