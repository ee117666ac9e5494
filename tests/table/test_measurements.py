import pytest

from textprior.inference.schema import Schema
from textprior.runtime.errors import InputWarning
from textprior.table.measurements import measurement_hints


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("price", [n / 4 for n in range(40)] + [None, "NA"], "number="),
        ("paid", [f"{n},50 €" for n in range(40)], "number="),
        ("age", list(range(18, 80)), "number="),
        ("opened", [f"2024-03-{n:02}" for n in range(1, 30)], "date="),
        ("due", [f"{n}/03/2024" for n in range(1, 30)], "date="),
        ("release", [f"1.{n}.12" for n in range(1, 13)], None),
        ("stars", [1, 2, 3, 4, 5] * 9, None),
        ("userId", list(range(80)), None),
        ("Product ID", list(range(80)), None),
        ("office", [f"{n:03}" for n in range(80)], None),
        ("place", list(range(90210, 90290)), None),
        ("tags", [[n, n + 1] for n in range(80)], None),
        ("who", [f"u{n}" for n in range(80)], None),
    ],
)
def test_hints(name, cells, role):
    data = Schema.of("text", name).dataset({"text": [""] * len(cells), name: cells})
    hints = measurement_hints(data)
    assert [role in str(InputWarning(hint)) for hint in hints] == [True] * bool(role)
