import pytest

from textprior.runtime.display import show_threshold
from textprior.runtime.layout import table


@pytest.mark.parametrize(
    ("value", "spec", "shown"),
    [
        (0.8123, ".1%", "81.2%"),
        (0.99962, ".1%", "99.962%"),
        (0.9962, ".0%", "99.62%"),
        (0.9999987, ".3f", "0.9999987"),
        (1.0, ".1%", "100.0%"),
    ],
)
def test_only_a_threshold_of_one_is_shown_as_one(value, spec, shown):
    assert show_threshold(value, spec) == shown


def test_a_table_cuts_names_only_while_they_stay_different():
    rows = [["card payment fee", 1], ["cash withdrawal", 2]]
    assert table(rows, width=9) == ["  card pay…  1", "  cash wit…  2"]
    assert "card payment lost" in table([*rows, ["card payment lost", 3]], width=9)[2]
