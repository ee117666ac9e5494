"""`textprior calibrate`."""

from pathlib import Path
from typing import Annotated, Any

from textprior.cli.options import AsJson, Model, ReadingFlags, Table, check_outputs, option
from textprior.cli.terminal import say, say_json
from textprior.cli.training_lines import acceptance_lines
from textprior.runtime.display import counted


def calibrate(
    model: Model,
    data: Table,
    *,
    output: Annotated[
        Path, option("-o", "--output", value="MODEL", help="The model file to write.")
    ],
    label: Annotated[
        str | None, option(value="COL", help="The label column, if it is not training's.")
    ] = None,
    target_precision: Annotated[
        float | None, option(value="P", help="A new target.  [default: the model's]")
    ] = None,
    per_class: Annotated[
        bool | None,
        option("--per-class/--no-per-class", help="Hold the target for each predicted class."),
    ] = None,
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """Refit probabilities and thresholds on fresh labelled rows.

    Give it a random sample of real traffic. The weights are not trained again.
    """
    check_outputs([output], [data])

    from textprior.estimators.regressor import load
    from textprior.table.frames import concat
    from textprior.tasks.tables import labelled_batches

    classifier = load(model)
    batches = list(labelled_batches(classifier.trained_, data, reading.options, label))
    frame = concat([frame for frame, _ in batches])
    labels = concat([labels.to_frame() for _, labels in batches]).to_series()
    new = classifier.calibrate(
        frame, labels, target_precision=target_precision, per_class=per_class
    )
    new.save(output)
    result = {"model": str(output), **new.trained_.describe()}
    if as_json:
        say_json(result)
    else:
        say(*_lines(result), *acceptance_lines(result, "rows"), "", f"Saved {output}")


def _lines(result: dict[str, Any]) -> list[str]:
    facts = result["training"]["calibration"]
    before = facts["before"]
    lines = [
        f"Calibrated on {counted(facts['rows'], 'row')}: log loss {facts['log_loss']:.3f}, "
        f"from {before['log_loss']:.3f}."
    ]
    if facts.get("outside_rows"):
        lines.append(f"{facts['outside_rows']:,} of them belong to no class.")
    if "range_coverage" in before:
        now, then = result["training"]["range_coverage"], before["range_coverage"]
        lines.append(f"The range holds {now:.1%} of their values, and held {then:.1%}.")
    if before.get("precision") is not None:
        lines.append(
            f"The model as it was accepted {before['coverage']:.1%} of them, "
            f"of which {before['precision']:.1%} were right."
        )
    return lines
