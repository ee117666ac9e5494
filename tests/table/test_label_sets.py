import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior.runtime.errors import InputError
from textprior.table.label_sets import indicator_names, label_rows, label_series

MATRIX = np.array([[1, 1, 0], [0, 0, 0], [0, 0, 1]])


def rows_of(values, separator=None):
    series = label_series(values)
    return label_rows(series, separator, indicator_names(series))


@pytest.mark.parametrize("separator", [None, ",", ";"])
@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("[  3  17\n 120]", [3, 17, 120]),
        ("[3. 4.]", [3, 4]),
        ("[np.int64(3), np.int64(17)]", [3, 17]),
        ("{3,17}", [3, 17]),
        ("(3,)", [3]),
        ("""['a b' "it's"\n 'c']""", ["a b", "it's", "c"]),
        ("[np.str_('a (b)'), np.str_('c')]", ["a (b)", "c"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("('a', 'b')", ["a", "b"]),
        ("{'a', 'b'}", ["a", "b"]),
        ('{a,"b, c",NULL}', ["a", "b, c"]),
        ("[a, b c]", ["a", "b c"]),
        ("[a]", ["a"]),
        ('["[a]", null]', ["[a]"]),
        ('c("a", "b")', ["a", "b"]),
        ("WrappedArray(a, b)", ["a", "b"]),
        ('{"choices": ["a", "b"]}', ["a", "b"]),
        *((empty, []) for empty in ("[]", "{}", "()", "set()", "character(0)")),
        ("(none)", ["(none)"]),
        ('{"a": 1}', ['{"a": 1}']),
    ],
)
def test_lists_as_programs_print_them(cell, labels, separator):
    assert rows_of([cell], separator) == [labels]


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("Doors (locks, keys), Lamps", ["Doors (locks, keys)", "Lamps"]),
        ("[a],Doors [locks, keys]", ["[a]", "Doors [locks, keys]"]),
        ('"Locks, keys", Lamps', ["Locks, keys", "Lamps"]),
        ("sad :(, glad :)", ["sad :(", "glad :)"]),
        ("a (b, c", ["a (b", "c"]),
    ],
)
def test_a_separator_inside_brackets_separates_nothing(cell, labels):
    assert rows_of([cell], ",") == [labels]


@pytest.mark.parametrize(
    "cells",
    [
        MATRIX.astype(float).tolist(),
        MATRIX.astype(bool).tolist(),
        list(MATRIX.astype(np.float32)),
        [str(row) for row in MATRIX.astype(float)],
        [str(row) for row in MATRIX.astype(bool)],
        [str(row) for row in MATRIX.tolist()],
        [";".join(map(str, row)) for row in MATRIX],
    ],
)
def test_zeros_and_ones_in_one_cell_are_a_row_of_a_matrix(cells):
    assert rows_of([*cells, None], ";") == [[0, 1], [], [2], None]


def test_zero_and_one_may_be_labels():
    assert rows_of([[0, 1], [1], [0]]) == [[0, 1], [1], [0]]
    assert rows_of(["0;1", "0;2"], ";") == [["0", "1"], ["0", "2"]]


def test_a_matrix_with_uneven_rows_is_refused():
    with pytest.raises(InputError, match=r"Row 2 .* has 2 zeros and ones"):
        rows_of([[0, 1, 1], [1, 0]])


@pytest.mark.parametrize("ticks", [("Door", "Lock"), ("x", "X"), ("✓", "A lock or key"), (1, 1)])
@pytest.mark.parametrize("make_frame", [pl.DataFrame, pd.DataFrame])
def test_a_blank_beside_ticks_is_a_no(ticks, make_frame):
    frame = make_frame({"Door": [ticks[0], None, None], "Lock": [ticks[1], ticks[1], None]})
    assert rows_of(frame) == [["Door", "Lock"], ["Lock"], []]


def test_a_blank_beside_zeros_says_that_nobody_looked():
    assert rows_of({"a": [1, None], "b": [0, 1]}) == [["a"], None]
    assert rows_of({"a": [None], "b": [None]}) == [None]


@pytest.mark.parametrize("cells", [["1", "maybe"], [None, "n/a"], [None, "2"]])
def test_a_cell_that_is_no_tick_is_named(cells):
    with pytest.raises(InputError, match="Row 2 of column 'a'"):
        rows_of({"a": cells, "b": ["x", None]})
