import warnings

import numpy as np
import pytest

from textprior.inference.rounded import warn_of_rounded_ids
from textprior.runtime.errors import InputWarning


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
