"""`textprior distill`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from textprior.cli.flags import command
from textprior.cli.options import AsJson, Model, ReadingFlags, check_outputs, option
from textprior.cli.terminal import say, say_json
from textprior.runtime.display import counted
from textprior.runtime.errors import about


def distill(
    model: Model,
    pool: Annotated[
        list[str], typer.Argument(metavar="POOL", help="Tables of rows, which need no labels.")
    ],
    *,
    output: Annotated[
        Path, option("-o", "--output", value="MODEL", help="The model file to write.")
    ],
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """Train a fast model on a slower one's probabilities for a pool of rows."""
    check_outputs([output], [model, *pool])

    from textprior.estimators.classifier import load
    from textprior.table.read import read_batches
    from textprior.table.source import source_name
    from textprior.tasks.tables import given_columns

    teacher = load(model).set_params(verbose=True)
    columns, rows = teacher.trained_.schema.columns, []
    options = replace(reading.options, numbers=teacher.trained_.schema.number)
    for path in pool:
        for frame in read_batches(path, options, wanted=columns):
            with about(source_name(path)):
                cells = given_columns(frame, columns, [])
            rows += [
                dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)
            ]
    student = teacher.distill(rows).set_params(verbose=False)
    student.save(output)
    summary = student.summary_
    if as_json:
        say_json(
            {"model": str(output), "agreement": summary["score"], **student.trained_.describe()}
        )
    else:
        say(
            f"Agreement with the teacher: {summary['score']:.3f}, on "
            f"{counted(summary['validation_rows'], 'held-out row')} of the pool. Always giving "
            f"the commonest answer has {summary['majority']:.3f}.",
            "",
            f"Saved {output}. To see how often it is right, score it on labelled rows:",
            f"  {command('evaluate', output, 'TEST_ROWS')}",
        )
