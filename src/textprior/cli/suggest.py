"""`textprior suggest`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from textprior.cli.options import Model, Raw, ReadingFlags, check_outputs, option, split_list
from textprior.runtime.errors import about


def suggest(
    model: Model,
    pool: Annotated[
        list[str], typer.Argument(metavar="POOL", help="Tables of rows that are not yet labelled.")
    ],
    *,
    n: Annotated[int, option("-n", value="N", min=1, help="How many rows to pick.")] = 100,
    output: Annotated[
        Path | None,
        option("-o", "--output", value="FILE", help="Write here, in the extension's format."),
    ] = None,
    keep: Annotated[
        list[str] | None, option(value="COL,COL", help="More columns to copy to the output.")
    ] = None,
    seed: Annotated[int, option(value="N", min=0, help="The random seed.")] = 0,
    raw: Raw = False,
    reading: ReadingFlags,
) -> None:
    """Pick the rows most worth labelling next.

    They are uncertain, unlike each other, and not in training. Without -o they are CSV
    on standard output.
    """
    from textprior.estimators.regressor import load
    from textprior.table.read import read_batches
    from textprior.table.source import source_name
    from textprior.table.write import check_output, write_batches
    from textprior.tasks import suggest as suggestion
    from textprior.tasks.tables import given_columns

    check_output(output)
    check_outputs([None if str(output) == "-" else output], [model, *pool])
    trained, kept = load(model).trained_, split_list(keep)
    columns = trained.schema.columns
    options = replace(reading.options, numbers=trained.schema.number)

    def frames() -> Iterator[Any]:
        for path in pool:
            for frame in read_batches(path, options, wanted=[*columns, *kept]):
                with about(source_name(path)):
                    cells = given_columns(frame, columns, kept)
                yield cells

    write_batches([suggestion.suggest(trained, frames(), n, kept, seed)], output, raw)
