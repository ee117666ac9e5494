"""`textprior evaluate`."""

from pathlib import Path
from typing import Annotated

from textprior.cli.options import AsJson, Model, Reading, Report, Table, check_outputs, option
from textprior.cli.score_lines import score_lines
from textprior.cli.terminal import announce_report, say, say_json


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
    report: Report = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Score a model on rows whose labels are known."""
    check_outputs([report], [model, data, against])

    from textprior.classifier import load
    from textprior.table.read import read_batches
    from textprior.workflows import reporting, scoring

    trained = load(model).trained_
    wanted = [*trained.schema.text, *trained.schema.meta, label or scoring.label_column(trained)]
    evaluation = reporting.evaluate_with_report(
        report,
        trained,
        read_batches(data, reading.options, wanted=wanted),
        names=[model] if against is None else [model, against],
        source=data,
        label=label,
        top=top,
        against=None if against is None else load(against).trained_,
    )
    if as_json:
        say_json(evaluation.to_dict())
    else:
        say(*score_lines(evaluation.to_dict(), models=(model, against)))
    announce_report(report, as_json)
