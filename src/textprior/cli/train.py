"""`textprior train`."""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from textprior.cli.fitting import Fitting
from textprior.cli.options import (
    AsJson,
    Cluster,
    DryRun,
    OptionalTables,
    ReadingFlags,
    Report,
    check_outputs,
    option,
)
from textprior.cli.terminal import announce_report, is_lead_process, note, say, say_json
from textprior.cli.training_lines import like_lines, next_lines, preview_lines, summary_lines
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputError, warn

if TYPE_CHECKING:
    from textprior.tasks.train.job import TrainingResult


def train(
    data: OptionalTables = None,
    *,
    output: Annotated[
        Path | None, option("-o", "--output", value="MODEL", help="The model file to write.")
    ] = None,
    fitting: Fitting,
    classes: Annotated[
        str | None,
        option(value="FILE", help="Each class's label and any text on it; DATA is optional."),
    ] = None,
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
    reading: ReadingFlags,
) -> None:
    """Train a model, and save it as one file."""
    budget = Budget(fitting.time_budget)  # loading the libraries and the rows counts too
    if output is None and not dry_run:
        raise InputError("Say where to save the model, as in -o model.tprior.")

    from textprior.table.source import expanded
    from textprior.tasks.train import job
    from textprior.training.request import Run

    data = expanded(data or [])
    check_outputs([output, report], [*data, *fitting.files, classes])
    check_outputs([report], [fitting.like])
    checkpoint = _checkpoint_of(output)
    preview: dict[str, Any] = {}
    saved_as = output if is_lead_process() else None
    run = Run(saved_as, checkpoint, scratch, cluster, resume, dry_run, budget)
    request = fitting.request(data, reading).with_classes(classes)
    request = replace(request, settings=request.settings.copy(memory=memory), refit=refit, run=run)
    if resume and not dry_run and not (run.has_passes or (checkpoint and _has_work(checkpoint))):
        warn("There is no checkpoint to resume from, so training starts from the beginning.")

    def show_preview(found: dict[str, Any]) -> None:
        preview.update(found)
        (note if as_json else say)(*preview_lines(preview, memory=dry_run))
        if checkpoint and not (dry_run or resume or preview["passes"]):
            _set_aside(checkpoint)

    result = job.train(request, show_preview, (output, fitting.like), for_report=bool(report))
    if result is None:
        if as_json:
            say_json({"data": preview})
    elif is_lead_process():
        assert output is not None
        if checkpoint:
            checkpoint.unlink(missing_ok=True)
        if report is not None:
            _write_report(report, result, output, has_dev=fitting.dev is not None)
        _print_result(result, preview, output, fitting.like, as_json)
        announce_report(report, as_json)


def _write_report(path: Path, result: "TrainingResult", model: Path, has_dev: bool) -> None:
    from textprior.tasks.evaluate.reporting import report_validation

    if result.holdout is not None:
        result.holdout.report(path)
    else:
        report_validation(path, result.validated, result.validation, model, dev=has_dev)


def _print_result(
    result: "TrainingResult", preview: dict[str, Any], model: Path, like: Path | None, as_json: bool
) -> None:
    facts = {"model": str(model), **result.trained.describe(), "data": preview}
    summary = facts["training"]
    lines = ["", *summary_lines(facts)]
    if result.holdout is not None:
        facts["holdout"] = result.holdout.to_dict()
        heading = ["Before the refit:"] if "before_refit" in summary else []
        lines += ["", *heading, str(result.holdout)]
    if like is not None:
        facts["like"] = {
            "model": str(like),
            "holdout": result.like_holdout and result.like_holdout.to_dict(),
            "new_classes": summary["new_classes"],
            "lost_classes": summary["lost_classes"],
        }
        lines += ["", *like_lines(facts)]
    if as_json:
        say_json(facts)
    else:
        say(*lines, "", *next_lines(facts))


def _checkpoint_of(output: Path | None) -> Path | None:
    """Beside the model file, unless that is a pipe or a device."""
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.checkpoint")


def _has_work(checkpoint: Path) -> bool:
    """Return whether the kept fit has a checkpoint, or one that only validates it."""
    names = ("", ".earlier", ".undecayed")
    return any(checkpoint.with_name(checkpoint.name + name).exists() for name in names)


def _set_aside(checkpoint: Path) -> None:
    """A checkpoint may hold days of work, so one that is not asked for is kept out of the way."""
    if checkpoint.exists() and is_lead_process():
        names = (checkpoint.with_name(f"{checkpoint.name}.old{n or ''}") for n in count())
        aside = checkpoint.rename(next(name for name in names if not name.exists()))
        warn(
            f"Training starts afresh, and the checkpoint of an earlier run is now {aside}. To go "
            f"on from it, stop this run, rename it back to {checkpoint.name} and add --resume."
        )
