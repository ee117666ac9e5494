import warnings

import numpy as np
import pytest

from textprior.inference.cells import CellError, ids_in, text_in, warn_of_rounded_ids
from textprior.runtime.errors import InputError, InputWarning


@pytest.mark.parametrize(
    "cell",
    ["1.2E+15", "1,2E+15", "1.25e+18", 2.0**60, np.float32(1e8), "1234567890123450000"],
)
def test_rounded_ids_name_their_column(cell):
    with pytest.warns(InputWarning, match="'account' has long ids that were rounded"):
        warn_of_rounded_ids(["17", None, cell], "account")


def test_exact_ids_pass():
    cells = [2**60, str(2**60), "1234567890123450000", "1e5", "12E34", 2.0, np.nan, ["a"], ""]
    with warnings.catch_warnings(action="error"):
        assert warn_of_rounded_ids(cells, "account") is None


@pytest.mark.parametrize("cell", ["@ann hello", "=A1", "-ve", "+44 20 7946"])
def test_the_mark_of_a_formula_is_no_part_of_a_cell(cell):
    assert text_in("'" + cell) == cell
    assert ids_in("'" + cell) == [cell]


@pytest.mark.parametrize("cell", ["'tis so", "'-'", "'", "'1990s'"])
def test_other_apostrophes_stay(cell):
    assert text_in(cell) == cell


def test_a_refused_cell_can_be_named_anew():
    error = CellError.at(2, "x", "is empty.").after("a.csv")
    assert (
        str(error.renumbered(lambda row: row + 1000)) == "a.csv: Row 1,002 of column 'x' is empty."
    )
    assert (error.rows, str(InputError(error.problem))) == ([2], "is empty.")
