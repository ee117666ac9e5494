"""`textprior evaluate`."""

from pathlib import Path
from typing import Annotated

from textprior.cli.flags import ShellInstructions
from textprior.cli.options import AsJson, Model, ReadingFlags, Report, Table, check_outputs, option
from textprior.cli.terminal import announce_report, say, say_json
from textprior.report.instructions import using_instructions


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
    by: Annotated[
        list[str] | None,
        option(value="COL[=FORMAT]", help="Also score each value, range or period of a column."),
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """Score a model on rows whose labels are known."""
    check_outputs([report], [model, data, against])

    from textprior.estimators.regressor import load
    from textprior.tasks.evaluate import result
    from textprior.tasks.evaluate.slices import split_format
    from textprior.tasks.tables import labelled_batches

    names = [model] if against is None else [model, against]
    models = [load(path).trained_ for path in names]
    wanted = [name for one in models for name in one.schema.columns]
    wanted += [split_format(given)[0] for given in by or []]
    batches = labelled_batches(models[0], data, reading.options, label, wanted)
    scores = result.evaluate(
        models, batches, names, data, top=top, by=by, for_report=report is not None
    )
    if report is not None:
        row_options = reading.flags if label is None else ["--label", label, *reading.flags]
        with using_instructions(ShellInstructions(row_options)):
            scores.report(report)
    if as_json:
        say_json(scores.to_dict())
    else:
        say(str(scores))
    announce_report(report, as_json)
