import datetime

import numpy as np
import pandas as pd
import pytest

from textprior.runtime.errors import InputError, InputWarning
from textprior.table.columns import read_groups, read_times, read_weights, show_time

MARCH_FIRST = 1709251200


def test_weights():
    assert read_weights([" 1", "0", "2.5e0"], "w").tolist() == [1, 0, 2.5]
    assert read_weights(["1,5", "2", "1.000"], "w").tolist() == [1.5, 2, 1000]


@pytest.mark.parametrize("bad", ["-1", "1,500", "inf", "nan", "", None, [1]])
def test_a_bad_weight_is_refused_with_its_row(bad):
    with pytest.raises(InputError, match=r"Row . of column 'w'"):
        read_weights(["1", bad], "w")


def test_groups_follow_the_rules_for_ids():
    assert read_groups(["007", "7", 7.0, None, "", "007"]).tolist() == [0, 1, 1, 2, 3, 0]


def test_rows_that_share_any_id_are_one_group():
    assert read_groups([["a"], ["b"], ["c"], ["b", "a"]]).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "values",
    [
        ["2024-03-01"],
        ["2024/3/1"],
        ["2024-03"],
        ["2024-03-01 0:00"],
        ["2024-03-01T00:00:00Z"],
        ["2024-03-01 02:00+02:00"],
        ["2024-03-01 00:00:00 UTC"],
        [str(MARCH_FIRST)],
        [MARCH_FIRST],
        [datetime.date(2024, 3, 1)],
        np.array(["2024-03-01"], dtype="datetime64[D]"),
        pd.to_datetime(pd.Series(["2024-03-01"])),
        pd.Series([pd.Timestamp("2024-03-01 01:00", tz="Europe/Paris")]),
    ],
)
def test_times(values):
    assert read_times(values, "when").tolist() == [MARCH_FIRST]


def test_an_ambiguous_time_asks_for_its_format():
    values = ["8/4/15 21:17"]
    with pytest.raises(InputError, match=r"Row 1 .*'8/4/15 21:17'.*times='when=%m"):
        read_times(values, "when")
    for format, shown in [("%m/%d/%y %H:%M", "2015-08-04"), ("%d/%m/%y %H:%M", "2015-04-08")]:
        assert show_time(values, read_times(values, "when", format)[0]) == f"{shown} 21:17:00"
    with pytest.raises(InputError, match="does not fit the column's format"):
        read_times(values, "when", "%Y")


def test_a_missing_time_is_refused():
    for values in (["2024-03-01", None], [1.0, np.nan], [datetime.date(2024, 3, 1), None]):
        with pytest.raises(InputError, match="Row 2 of column 'when' is empty"):
            read_times(values, "when")


def test_a_cut_is_shown_as_the_column_is_written():
    assert show_time(["2024-02-01"], MARCH_FIRST) == "2024-03-01"
    assert show_time(["2019", "2020"], 2020.0) == "2020"


def test_times_are_guessed_as_dates_are():
    with pytest.warns(InputWarning, match="'when' is read as '%d.%m.%Y'"):
        assert read_times(["01.03.2024", "13.03.2024"], "when")[0] == MARCH_FIRST


def test_times_with_and_without_a_zone_are_named():
    with pytest.warns(InputWarning, match=r"time zone, as in row 2, .* none, as in row 1"):
        read_times(["2024-03-01 09:00", "2024-03-01 09:00Z"], "when")
