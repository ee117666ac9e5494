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
    """Train a fast model on a slower one's answers for a pool."""
    check_outputs([output], [model, *pool])

    from textprior.runtime.progress import Progress
    from textprior.table.read import read_batches
    from textprior.table.source import source_name
    from textprior.tasks.distill import distill
    from textprior.tasks.models import load_model, save_model
    from textprior.tasks.tables import given_columns

    settings, teacher = load_model(model)
    columns, rows = teacher.schema.columns, []
    options = replace(reading.options, numbers=teacher.schema.number)
    for path in pool:
        for frame in read_batches(path, options, wanted=columns):
            with about(source_name(path)):
                cells = given_columns(frame, columns, [])
            rows += [
                dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)
            ]
    student = distill(teacher, rows, seed=teacher.summary.seed, progress=Progress(True))
    save_model(output, settings, student)
    summary = student.summary.to_dict()
    if as_json:
        say_json({"model": str(output), "agreement": summary["score"], **student.describe()})
    else:
        say(
            f"Agreement with the teacher: {summary['score']:.3f}, on "
            f"{counted(summary['validation_rows'], 'held-out row')} of the pool. Always giving "
            f"the commonest answer has {summary['majority']:.3f}.",
            "",
            f"Saved {output}. To see how often it is right, score it on labelled rows:",
            f"  {command('evaluate', output, 'TEST_ROWS')}",
        )
