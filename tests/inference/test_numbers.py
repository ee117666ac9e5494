import datetime
import json
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior.inference.schema import Schema
from textprior.runtime.errors import InputError

NAN = np.nan
MARCH_FIRST = 1709251200


def table(cells):
    return {"text": [""] * len(cells), "x": cells}


def settle(cells, **roles):
    """The schema as a saved model would restore it, the values, and what was announced."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        schema = Schema.of("text", **(roles or {"number": "x"})).settled(table(cells))
    schema = Schema.from_state(json.loads(json.dumps(schema.state())))
    said = " ".join(str(one.message) for one in caught)
    return schema, schema.dataset(table(cells)).numbers["x"], said


@pytest.mark.parametrize(
    ("cells", "values", "announced"),
    [
        (["1.5", " -2", "+3e2", ".5", "7."], [1.5, -2, 300, 0.5, 7], ""),
        ([1, 2.5, True, Decimal("1.25"), np.float32(0.1)], [1, 2.5, 1, 1.25, 0.1], ""),
        (["1,234.5", "12,34,567"], [1234.5, 1234567], "decimal point"),
        (["1,234", "1.234"], [1234, 1.234], "'1,234' is 1234"),
        (["1.234", "1.234,5", 1.234], [1234, 1234.5, 1.234], "decimal comma"),
        (["0,123", "1,234"], [0.123, 1.234], "decimal comma"),
        (["1\u202f234,5 €", "−2 €"], [1234.5, -2], "decimal comma"),
        (["1’234.5", "١٢٫٥", "１２．５"], [1234.5, 12.5, 12.5], ""),
        (["12 %", "7.5%"], [12, 7.5], "'12 %' is 12"),
        (["$5", "-$5", "$-5", "($1,200.50)"], [5, -5, -5, -1200.5], "'$5' is 5"),
        (["3-", "4"], [-3, 4], ""),
        (["$5", "6 EUR"], [5, 6], "mixes units"),
        (["12%", "0.12"], [12, 0.12], "mixes units"),
        (
            ["1", "", "NA", "NaN", "-inf", "#N/A", "-", "1e999"],
            [1] + [NAN] * 7,
            "infinite in 1 row",
        ),
        ([1, None, NAN, np.inf, pd.NA, 10**400], [1] + [NAN] * 5, "infinite in 1 row"),
        ([3, 3], [3, 3], "one value"),
        (["", None], [NAN, NAN], "is empty"),
    ],
)
def test_numbers(cells, values, announced):
    _, found, said = settle(cells)
    np.testing.assert_array_equal(found, values)
    assert announced in said if announced else not said


@pytest.mark.parametrize(
    "bad", ["twelve", "5k", "1-2", "1,2,3", "10²", "--5", "1_0", [1], "9" * 999]
)
def test_a_cell_that_is_no_number_is_named(bad):
    with pytest.raises(InputError, match=r"Row 2 of column 'x' holds .*not a number"):
        settle(["1", bad])


def test_cells_that_disagree_are_named():
    with pytest.raises(InputError, match=r"row 2 holds '1\.5'.*row 4 holds '2,5'"):
        settle(["1", "1.5", "1,000", "2,5"])


def test_prediction_never_guesses_the_mark_again():
    schema = settle(["1,5", "2"])[0]
    assert schema.values("x", ["1.234", 1.234]).tolist() == [1234, 1.234]
    with pytest.raises(InputError, match=r"Row 1,001 .*'1\.5'.*decimal comma"):
        schema.dataset([{"text": "", "x": "1.5"}], first_row=1001)


@pytest.mark.parametrize(
    ("cells", "format"),
    [
        (["2024-03-01", "2024/3/2"], "iso"),
        (["2024-03-01T02:00+02:00"], "iso"),
        (["20240301T000000Z"], "iso"),
        ([datetime.date(2024, 3, 1), None], "iso"),
        (pd.Series([pd.Timestamp("2024-03-01 01:00", tz="Europe/Paris"), pd.NaT]), "iso"),
        (pl.Series([datetime.datetime(2024, 3, 1)]), "iso"),
        ([MARCH_FIRST, None], "epoch"),
        ([f"{MARCH_FIRST}000"], "epoch-ms"),
        (["45351.9999999999", "45353.5"], "sheet"),
        ([20240301.0, NAN], "%Y%m%d"),
        (["01/03/2024", "13/03/2024", "n/a"], "%d/%m/%Y"),
        (["3/1/2024 12:00 AM", "3/13/2024 1:00 PM"], "%m/%d/%Y %I:%M %p"),
        (["Fri, 01 Mar 2024 01:00:00 +0100"], "%a, %d %b %Y %H:%M:%S %z"),
    ],
)
def test_dates(cells, format):
    schema, found, said = settle(cells, date="x")
    assert (found[0], schema.date) == (MARCH_FIRST, {"x": format})
    assert "is 2024-03-01" in said if format != "iso" else not said
    assert schema.values("x", [schema.show("x", MARCH_FIRST)]) == [MARCH_FIRST]


def test_an_ambiguous_date_is_asked_for():
    cells = ["04/04/2024", "04/07/2024"]
    with pytest.raises(InputError, match=r"Row 2 .*'x=%d/%m/%Y' for 2024-07-04 or .*2024-04-07"):
        settle(cells, date="x")
    schema, found, _ = settle(cells, date={"x": "%m/%d/%Y"})
    assert schema.show("x", found[1]) == "2024-04-07"
    with pytest.raises(InputError, match=r"Row 1 .*'13/07/2024'.*'%m/%d/%Y'"):
        schema.dataset(table(["13/07/2024"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01", "soon"],
        ["2024-03-01", "2024-02-30", "2024-03-02"],
        ["13/01/2024", "01/13/2024"],
        [None, 7],
    ],
)
def test_a_cell_that_is_no_date_is_named(cells):
    with pytest.raises(InputError, match="Row 2 of column 'x'"):
        settle(cells, date="x")


def test_bad_roles_and_formats():
    with pytest.raises(InputError, match="both metadata and a number"):
        Schema.of("text", "Price", number="price")
    with pytest.raises(InputError, match="strptime"):
        Schema.of("text", date={"x": "dd/mm/yyyy"})


def test_rows_keep_their_numbers():
    data = Schema.of("text", number="x").dataset(table([1, 2, 3]))
    assert data.take(np.array([2, 0])).numbers["x"].tolist() == [3, 1]
    assert np.isnan(data.blank("x").numbers["x"]).all() and not data.blank("x").fields
