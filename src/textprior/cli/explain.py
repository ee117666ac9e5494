"""`textprior explain`."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

from textprior.cli.options import AsJson, Model, ReadingFlags, Table, option, split_pair
from textprior.cli.terminal import note, say, show
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from textprior.training.trained import Trained

_ROWS_SHOWN = 5
_ROWS_AT_ONCE = 256


def explain(
    model: Model,
    data: Table,
    *,
    row: Annotated[
        list[int] | None, option(value="N", help="The row to explain, from 1. May be repeated.")
    ] = None,
    what_if: Annotated[
        list[str] | None,
        option(value="COL=VALUE", help="Also predict with this value. May be repeated."),
    ] = None,
    versus: Annotated[
        str | None, option(value="LABEL", help="Explain why the prediction, and not this label.")
    ] = None,
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """Show the words and the metadata behind predictions.

    Without --row, the first five rows are shown, or with --json every row.
    """
    if row and min(row) < 1:
        raise InputError(f"--row is {min(row)}, but rows count from 1. The first is --row 1.")
    pairs = [split_pair(pair, "--what-if", "user=u17") for pair in what_if or []]

    from textprior.estimators.regressor import load
    from textprior.explanation.terminal import show_explanation
    from textprior.table.read import read_batches
    from textprior.tasks import explain as explaining

    trained = load(model).trained_
    changes, schema = _combinations(trained, pairs), trained.schema
    explaining.check_versus(trained, versus)
    options = replace(reading.options, numbers=schema.number)
    batches = read_batches(data, options, wanted=schema.columns)
    if row:
        chosen = _chosen_rows(batches, set(row))
    else:
        chosen = _first_rows(batches, None if as_json else _ROWS_SHOWN)
    explained = (
        numbered
        for numbers, frame in chosen
        for numbered in zip(
            numbers,
            explaining.explain(trained, schema.dataset(frame, numbers[0]), changes, versus),
            strict=True,
        )
    )
    if as_json:
        _say_json_list({"row": number, **one.to_dict()} for number, one in explained)
        return
    for number, explanation in explained:
        show(show_explanation(explanation, f"Row {number:,}"), "")


def _combinations(trained: "Trained", pairs: list[tuple[str, str]]) -> list[dict[str, str]]:
    """Values of different columns apply together; those of one column are alternatives."""
    from textprior.tasks.explain import find_field

    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(find_field(trained, name), []).append(value)
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def _chosen_rows(
    batches: Iterable["pl.DataFrame"], wanted: set[int]
) -> Iterator[tuple[list[int], "pl.DataFrame"]]:
    """Nothing is yielded until every row is found, so that an error comes before any output."""
    read, found = 0, []
    for frame in batches:
        numbers = sorted(number for number in wanted if read < number <= read + len(frame))
        found += [([number], frame.slice(number - read - 1, 1)) for number in numbers]
        read += len(frame)
        if read >= max(wanted):
            yield from found
            return
    raise InputError(
        f"--row is {max(wanted):,}, but the table has {counted(read, 'row')}. Give one of those."
    )


def _first_rows(
    batches: Iterable["pl.DataFrame"], most: int | None
) -> Iterator[tuple[list[int], "pl.DataFrame"]]:
    read = 0
    for frame in batches:
        for piece in frame.iter_slices(_ROWS_AT_ONCE):
            shown = piece if most is None else piece.head(most - read)
            if len(shown):
                yield list(range(read + 1, read + len(shown) + 1)), shown
            read += len(shown)
            if len(shown) < len(piece):
                note(f"These are the first {most} rows. Choose others with --row N.")
                return
    if not read:
        note("The table has no rows to explain.")


def _say_json_list(items: Iterable[dict[str, Any]]) -> None:
    """One JSON array with an item on each line, printed as the items come."""
    last = None
    for item in items:
        say("[" if last is None else f"{last},")
        last = json.dumps(item, allow_nan=False)
    say("[]" if last is None else f"{last}\n]")
