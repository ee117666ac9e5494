"""Running a test with NumPy alone, and again with the compiled kernels on inputs of any size."""

import pytest

from textprior.inference import acceleration
from textprior.inference.acceleration import ACCELERATION


def use(monkeypatch, name):
    from textprior.inference.fast import kernels

    monkeypatch.setattr(ACCELERATION, "_tried", True)
    monkeypatch.setattr(ACCELERATION, "kernels", kernels if name == "numba" else None)
    monkeypatch.setattr(acceleration, "_FEWEST_ITEMS", 1)


@pytest.fixture(params=["numpy", "numba"])
def engine(request, monkeypatch):
    use(monkeypatch, request.param)
