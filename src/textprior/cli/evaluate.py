"""`textprior evaluate`."""

from pathlib import Path
from typing import Annotated

from textprior.cli.options import AsJson, Model, Reading, Table, option
from textprior.cli.score_lines import score_lines
from textprior.cli.terminal import say, say_json


def evaluate(
    model: Model,
    data: Table,
    *,
    label: Annotated[
        str | None, option(value="COL", help="The label column, if it is not training's.")
    ] = None,
    top: Annotated[
        int | None, option(value="K", min=1, help="Also score the K best labels of each row.")
    ] = None,
    against: Annotated[
        Path | None, option(value="MODEL", help="A second model to compare, with the sign test.")
    ] = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Score a model on rows whose labels are known."""
    from textprior.classifier import load
    from textprior.table.read import read_batches
    from textprior.workflows import scoring

    evaluation = scoring.evaluate(
        load(model).trained_,
        read_batches(data, reading.options),
        label=label,
        top=top,
        against=None if against is None else load(against).trained_,
    )
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(*score_lines(evaluation.to_dict(), models=(model, against)))
