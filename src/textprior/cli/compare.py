"""`textprior compare`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

from textprior.cli.fitting import Fitting
from textprior.cli.options import (
    AsJson,
    Cluster,
    DryRun,
    ReadingFlags,
    Report,
    Tables,
    check_outputs,
    option,
)
from textprior.cli.terminal import announce_report, is_lead_process, note, say, say_json
from textprior.cli.training_lines import preview_lines
from textprior.runtime.errors import InputError
from textprior.runtime.layout import table

if TYPE_CHECKING:
    from textprior.tasks.compare.contest import Comparison

_MODEL_OF_SUITE = {"penalties": "linear", "customization": "bilstm"}


def compare(
    data: Tables,
    *,
    suite: Annotated[
        Literal["penalties", "customization"],
        option(help="The linear model's ten penalties, or the eleven customized BiLSTMs."),
    ],
    test: Annotated[
        str | None, option(value="FILE", help="The rows to score; by default, a fifth of DATA.")
    ] = None,
    fitting: Fitting,
    cluster: Cluster = None,
    dry_run: DryRun = False,
    report: Report = None,
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """Train a suite of models, and score them side by side."""
    if test is not None and fitting.holdout is not None:
        raise InputError("--test and --holdout both choose the rows to score. Give one.")
    check_outputs([report], [*data, test, *fitting.files])

    from textprior.report.page import comparison_page
    from textprior.runtime.cluster import use_cluster
    from textprior.table.source import expanded
    from textprior.tasks.compare.contest import HELD_OUT_SHARE, Contest
    from textprior.tasks.evaluate.reporting import source_name, write_page
    from textprior.tasks.train.choice import rows_in_memory
    from textprior.tasks.train.preview import preview_of

    if test is None and fitting.holdout is None:
        fitting = replace(fitting, holdout=HELD_OUT_SHARE)
    source = rows_in_memory(fitting.request(expanded(data), reading, _MODEL_OF_SUITE[suite]))
    contest = Contest.of(source, test)
    preview = {**preview_of(source), "held_out_rows": len(contest.test[0])}
    (say if dry_run and not as_json else note)(*preview_lines(preview, memory=dry_run), "")
    if dry_run:
        if as_json:
            say_json({"data": preview})
        return
    with use_cluster(cluster):
        comparison = _suite(suite)(contest)
    if as_json:
        say_json(comparison.to_dict())
    else:
        lines = table([comparison.headers, *comparison.cells])
        say(comparison.title, *lines, "", *comparison.notes)
    if report is not None and is_lead_process():
        write_page(report, comparison_page(comparison, ", ".join(map(source_name, data))))
    announce_report(report, as_json)


def _suite(name: str) -> Callable[..., "Comparison"]:
    if name == "penalties":
        from textprior.tasks.compare.penalties import compare_penalties

        return compare_penalties
    from textprior.tasks.compare.customization import compare_customization

    return compare_customization
