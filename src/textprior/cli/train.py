"""`textprior train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from textprior.cli.fitting import Fitting
from textprior.cli.options import (
    AsJson,
    Cluster,
    DryRun,
    Reading,
    Report,
    Tables,
    check_outputs,
    option,
)
from textprior.cli.terminal import announce_report, is_lead_process, note, say, say_json
from textprior.cli.training_lines import next_lines, preview_lines, summary_lines
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, warn


def train(
    data: Tables,
    *,
    output: Annotated[
        Path | None, option("-o", "--output", value="MODEL", help="The model file to write.")
    ] = None,
    fitting: Fitting,
    resume: Annotated[
        bool, option("--resume", help="Go on from the checkpoint of a neural run that was killed.")
    ] = False,
    cluster: Cluster = None,
    dry_run: DryRun = False,
    report: Report = None,
    as_json: AsJson = False,
    reading: Reading,
) -> None:
    """Train a classifier, and save it as one file."""
    budget = Budget(fitting.time_budget)  # loading the libraries and the rows counts too
    if output is None and not dry_run:
        raise InputError("Say where to save the model, as in -o model.tprior.")
    check_outputs([output, report], [*data, fitting.dev, fitting.vectors])

    from textprior.analysis.reporting import report_validation
    from textprior.analysis.result import evaluate
    from textprior.runtime.cluster import use_cluster
    from textprior.workflows.preview import preview_of

    training = fitting.prepare(data, reading)
    checkpoint = _checkpoint_of(output)
    plan = training.plan(checkpoint=checkpoint)
    preview = preview_of(training, plan)
    (note if as_json else say)(*preview_lines(preview, memory=dry_run))
    if dry_run or output is None:
        if as_json:
            say_json({"data": preview})
        return

    if resume and not (checkpoint and checkpoint.exists()):
        warn("There is no checkpoint to resume from, so training starts from the beginning.")
    if checkpoint and not resume:
        checkpoint.unlink(missing_ok=True)
    with use_cluster(cluster):
        validation = training.fit(replace(plan, task=replace(plan.task, budget=budget)))
    if not is_lead_process():
        return
    training.classifier.save(output)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)

    trained = training.classifier.trained_
    result = {"model": str(output), **trained.describe(), "data": preview}
    if training.test is not None:
        held_out = evaluate([trained], [training.test], [output], None, for_report=bool(report))
        result["holdout"] = held_out.to_dict()
        if report is not None:
            held_out.report(report)
    elif report is not None:
        report_validation(report, trained, validation, output, dev=plan.dev is not None)
    if as_json:
        say_json(result)
    else:
        say("", *summary_lines(result))
        if "holdout" in result:
            say("", str(held_out))
        say("", *next_lines(output))
    announce_report(report, as_json)


def _checkpoint_of(output: Path | None) -> Path | None:
    """Beside the model file, unless that is a pipe or a device."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.checkpoint")
