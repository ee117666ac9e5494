import warnings

import pytest

from textprior.runtime.errors import InputWarning


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    """A warning that a test does not ask for is a failure."""
    with warnings.catch_warnings(action="error", category=InputWarning):
        yield
