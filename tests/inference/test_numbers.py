import datetime
import json
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior.inference.schema import SavedFormat, Schema
from textprior.runtime.errors import InputError
from textprior.table.frames import as_series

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
        (["$(5.00)", "(5.00) $", "5.00- $", " $  -   ", "△5$"], [-5, -5, -5, 0, -5], "is -5"),
        (["5,-", "1.200,--"], [5, 1200], "decimal comma"),
        (["1,200.5 CR", "4DR", "Dr. 3", "2 IDR"], [1200.5, -4, -3, 2], "marked DR is negative"),
        (["5.00+", "6.00-"], [5, -6], ""),
        (["5 Credit", "6 Debit"], [5, -6], "marked DR is negative"),
        ([datetime.time(1, 30), datetime.time(0, 1)], [5400, 60], ""),
        (["7", "4 Dr"], [7, -4], "marked DR is negative"),
        (["7", "4 cr"], [7, -4], "marked CR is negative"),
        (["1,5", "1.125e0", "1,125E+01"], [1.5, 1.125, 11.25], "decimal comma"),
        (["1:30:00", "-1 day, 23:00:00", "2 days 00:00:01.5"], [5400, -3600, 172801.5], "seconds"),
        (["1h 30m", "PT1H30M", "1,5 hours", "P1D", "0"], [5400, 5400, 5400, 86400, 0], "seconds"),
        (np.array([90 * 10**9, 10**9, "NaT"], "timedelta64[ns]"), [90, 1, NAN], ""),
        ([np.timedelta64(90 * 10**9, "ns"), datetime.timedelta(minutes=1)], [90, 60], ""),
        (["$5", "6 EUR"], [5, 6], "mixes units"),
        (["12%", "0.5", "7"], [12, 0.5, 7], "mixes units"),
        (["12%", "0", ""], [12, 0, NAN], "mixes units"),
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


@pytest.mark.parametrize("fraction", ["0.12", "0,12", 0.12, "-0.5", "1"])
def test_percents_beside_fractions_are_refused(fraction):
    with pytest.raises(InputError, match=r"percents and fractions: row 1 holds '12%', and row 3"):
        settle(["12%", "", fraction])


@pytest.mark.parametrize(
    "bad",
    [
        "twelve",
        "5k",
        "5m",
        "65+",
        "0.-5",
        "5 (3)",
        "-5 DR",
        "1-2",
        "1,2,3",
        "10²",
        "--5",
        "1_0",
        [1],
        "9" * 999,
    ],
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
        (["2024/3/1 0000", "2024/3/1 09"], "iso"),
        (["2024-03-01 0:00", "2024-3-1 9:05:7"], "iso"),
        (["2024/03/01 1:00:00 AM GMT+1"], "iso"),
        (["2024/02/29 7:00:00\u202fp. m. EST"], "iso"),
        (["2024-02-29 19:00:00 -0500"], "iso"),
        (["2024-03-01 00:00:00.000 +0000 UTC"], "iso"),
        (["2024-03-01T01:00:00+01:00[Europe/Paris]"], "iso"),
        (["2024-03-01 01:00:00 Europe/Paris"], "iso"),
        (["2024. 3. 1 오전 12:00:00", "2024年3月2日"], "iso"),
        (["3/1/2024", "3/13/2024 9:05", "3/13/2024 9:05:01 pm"], "%m/%d/%Y"),
        (["1.3.2024 0.00", "13.3.2024 9.05"], "%d.%m.%Y %H:%M"),
        (["Fri Mar 01 01:00:00 CET 2024"], "%a, %b %d %Y %H:%M:%S %z"),
        (["Fri Mar 01 2024 01:00:00 GMT+0100 (Central European)"], "%a, %b %d %Y %H:%M:%S %z"),
        (["March 1st, 2024 at 12:00am", "Sept. 2nd, 2024 at 1:00pm"], "%b %d, %Y at %I:%M %p"),
        (["01/mar/24 12:00 AM", "05/ene/24 8:05 PM", "5/dic./24 8:05 PM"], "%d/%b/%y %I:%M %p"),
        (["Freitag, 1. März 2024", "Montag, 2. Dez. 2024"], "%a, %d. %b %Y"),
        (["1 de marzo de 2024"], "%d de %b de %Y"),
        (["1 марта 2024 г."], "%d %b %Y г."),
        (["01/Mar/2024:01:00:00 +0100"], "%d/%b/%Y %H:%M:%S %z"),
        (["01-MAR-24 12.00.00.000000 AM"], "%d-%b-%y %I:%M:%S %p"),
        (["01/3月/24 12:00 上午", "05/十二月/24 8:05 下午", "05/四月/24"], "%d/%b/%y %I:%M %p"),
        (["2024-03-01 1:00 (GMT+01:00)", "2024-03-01T09:00z", "0000-00-00 00:00:00"], "iso"),
        (["2024-03-01 0h00", "2024年3月5日 9時05分"], "iso"),
        (["45352,0", "45353,25"], "sheet"),
        (["03/2024"], "%m/%Y"),
    ],
)
def test_dates(cells, format):
    schema, found, said = settle(cells, date="x")
    assert (found[0], schema.date) == (MARCH_FIRST, {"x": format})
    assert "is 2024-03-01" in said if format != "iso" else not said
    assert schema.values("x", [schema.show("x", MARCH_FIRST)]) == [MARCH_FIRST]


def test_an_ambiguous_date_is_asked_for():
    cells = ["04/04/2024", "04/07/2024"]
    with pytest.raises(InputError, match=r"Row 2 .*'%d/%m/%Y'} for 2024-07-04 or .*2024-04-07"):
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


def test_minutes_and_seconds_are_not_guessed():
    with pytest.raises(InputError, match="hours and minutes, or minutes and seconds"):
        settle(["1:30", "2:45"])


@pytest.mark.parametrize("format", ["%m/%d/%Y %H:%M %p", "%m/%d/%Y %I:%M %p", "%m/%d/%Y %Hh%M %p"])
def test_pm_is_never_dropped(format):
    clocks = ["12:05 AM", "8:05 AM", "12:05 PM", "8:05 PM", "20:05 PM"]
    cells = [f"03/01/2024 {clock.replace(':', format[11])}" for clock in clocks]
    hours = (Schema.of("text", date={"x": format}).values("x", cells) - MARCH_FIRST) // 3600
    assert hours.tolist() == [0, 8, 12, 20, 20]


@pytest.mark.parametrize("clock", ["%I:%M", "%Ih%M"])
def test_twelve_with_no_am_is_noon(clock):
    schema = Schema.of("text", date={"x": f"%m/%d/%Y {clock}"})
    assert schema.values("x", [f"03/01/2024 12{clock[2]}00"]) == [MARCH_FIRST + 12 * 3600]


def test_minutes_in_place_of_the_month_are_refused():
    with pytest.raises(InputError, match="For the month, write %m"):
        settle(["01/03/2024"], date={"x": "%d/%M/%Y"})


@pytest.mark.parametrize(
    ("zoned", "local"),
    [
        ("2024-03-01T08:05+11:00", "2024-03-01 08:05"),
        ("13/03/2024 08:05 CET", "13/03/2024 08:05"),
        (pd.Timestamp("2024-03-01 08:05", tz="Asia/Tokyo"), np.datetime64("2024-03-01T08:05")),
    ],
)
def test_times_with_a_zone_and_without_never_mix(zoned, local):
    with pytest.raises(InputError, match=r"Row 2 .* has no time zone"):
        settle([zoned], date="x")[0].values("x", [zoned, local])
    with pytest.raises(InputError, match=r"Row 2 .* has a time zone"):
        settle([local], date="x")[0].values("x", [local, zoned])
    with pytest.raises(InputError, match=r"time zone, as in row 2, .* none, as in row 1"):
        settle(as_series([local, zoned], "x"), date="x")


def test_a_time_with_a_zone_is_shown_so_that_it_reads_back():
    schema, values, _ = settle(["2024-03-01T08:05+11:00"], date="x")
    assert schema.values("x", [schema.show("x", values[0])]) == values


def test_a_zone_with_several_meanings_is_named():
    with pytest.raises(InputError, match="time zone, 'IST', is unknown or has several meanings"):
        settle(["2024-03-01 08:05 IST"], date="x")


def test_a_saved_model_reads_months_that_training_lacked_without_babel(monkeypatch):
    schema = settle(["05/feb/24"], date="x")[0]
    monkeypatch.delattr("textprior.inference.dates._month_names")
    assert schema.show("x", schema.values("x", ["05/ago/24"])[0]) == "2024-08-05"


@pytest.mark.parametrize(
    ("role", "saved", "cells", "format"),
    [
        ("number", ",", ["1.234", "5"], ","),
        ("number", ",", ["1.5"], "."),
        ("number", ".", ["1,5"], ","),
        ("date", "%m/%d/%Y", ["04/07/2024"], "%m/%d/%Y"),
        ("date", "%m/%d/%Y", ["04/07/2024", "13/07/2024"], "%d/%m/%Y"),
        ("date", "iso", ["13.07.2024"], "%d.%m.%Y"),
        ("date", "epoch", [f"{MARCH_FIRST}000"], "epoch-ms"),
    ],
)
def test_a_saved_format_holds_while_it_fits(role, saved, cells, format):
    schema = settle(cells, **{role: {"x": SavedFormat(saved)}})[0]
    assert getattr(schema, role) == {"x": format}
