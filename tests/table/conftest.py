import warnings

import pandas as pd
import polars as pl
import pytest

from textprior.runtime.errors import InputWarning
from textprior.table.read import ReadOptions, read_table


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    """A warning that a test does not ask for is a failure."""
    with warnings.catch_warnings(action="error", category=InputWarning):
        yield


@pytest.fixture(params=[pl.DataFrame, pd.DataFrame], ids=["polars", "pandas"])
def make_frame(request):
    return request.param


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read the file back."""

    def save_and_read(content, name="data.csv", wanted=None, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table([path], ReadOptions(**options), wanted)

    return save_and_read
