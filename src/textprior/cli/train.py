"""`textprior train`."""

from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated

from textprior.cli.arguments import expanded, parse_size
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
from textprior.cli.preview_lines import preview_lines
from textprior.cli.terminal import announce_report, is_lead_process, note, say, say_json
from textprior.cli.training_lines import like_lines, next_lines, summary_lines
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, warn


def train(
    data: Tables,
    *,
    output: Annotated[
        Path | None, option("-o", "--output", value="MODEL", help="The model file to write.")
    ] = None,
    fitting: Fitting,
    refit: Annotated[
        bool, option("--refit", help="Once they are scored, fit on dev and held-out rows too.")
    ] = False,
    resume: Annotated[
        bool, option("--resume", help="Go on with a killed run: a neural one, or one in passes.")
    ] = False,
    memory: Annotated[
        str | None, option(value="SIZE", help="Stay within this, as in 4GB; in passes if need be.")
    ] = None,
    scratch: Annotated[
        Path | None, option(value="FOLDER", help="For the files of passes.  [default: the model's]")
    ] = None,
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
    data = expanded(data)
    check_outputs([output, report], [*data, *fitting.files])
    check_outputs([report], [fitting.like])
    limit = None if memory is None else parse_size(memory)

    from textprior.runtime.cluster import use_cluster
    from textprior.tasks.evaluate.reporting import report_validation
    from textprior.tasks.evaluate.result import evaluate
    from textprior.tasks.train.passes.choice import planned
    from textprior.tasks.train.passes.run import Run
    from textprior.tasks.train.succession import on_fresh_rows

    run = Run(output, limit, scratch, cluster, resume, refit, dry_run, budget)
    checkpoint, prepare = _checkpoint_of(output), partial(fitting.prepare, data, reading)
    with planned(prepare, run, checkpoint) as (training, plan, preview):
        if fitting.time_budget is not None:
            plan = replace(plan, task=replace(plan.task, budget=budget))
        (note if as_json else say)(*preview_lines(preview, memory=dry_run))
        if refit and training.dev is None and training.test is None:
            warn("--refit has no --dev or --holdout rows to add, so there is one fit.")
            refit = False
        if dry_run or output is None:
            if as_json:
                say_json({"data": preview})
            return

        if not preview["passes"]:
            _make_ready(checkpoint, resume)
        with use_cluster(cluster):
            scored, validation = training.fit(plan, refit)
        if not is_lead_process():
            return
        training.classifier.save(output)
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        if training.test is not None:
            rows = training.test_batches()
            held_out = evaluate([scored], rows, [output], None, for_report=bool(report))

    result = {"model": str(output), **training.classifier.trained_.describe(), "data": preview}
    lines = ["", *summary_lines(result)]
    if training.test is not None:
        result["holdout"] = held_out.to_dict()
        lines += ["", *["Before the refit:"] * refit, str(held_out)]
        if report is not None:
            held_out.report(report)
    elif report is not None:
        report_validation(report, scored, validation, output, dev=plan.dev is not None)
    if training.earlier is not None:
        result["like"] = {"model": str(fitting.like), "holdout": None}
        result["like"] |= {key: result["training"][key] for key in ("new_classes", "lost_classes")}
        if training.test is not None:
            both = on_fresh_rows(scored, training.earlier, training.test, [output, fitting.like])
            result["like"]["holdout"] = both and both.to_dict()
        lines += ["", *like_lines(result)]
    if as_json:
        say_json(result)
    else:
        say(*lines, "", *next_lines(result))
    announce_report(report, as_json)


def _checkpoint_of(output: Path | None) -> Path | None:
    """Beside the model file, unless that is a pipe or a device."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.checkpoint")


def _make_ready(checkpoint: Path | None, resume: bool) -> None:
    """A checkpoint may hold days of work, so one that is not asked for is kept out of the way."""
    if checkpoint is None or not checkpoint.exists():
        if resume:
            warn("There is no checkpoint to resume from, so training starts from the beginning.")
    elif not resume and is_lead_process():
        names = (checkpoint.with_name(f"{checkpoint.name}.old{n or ''}") for n in count())
        aside = checkpoint.rename(next(name for name in names if not name.exists()))
        warn(
            f"Training starts afresh, and the checkpoint of an earlier run is now {aside}. To go "
            f"on from it, stop this run, rename it back to {checkpoint.name} and add --resume."
        )
