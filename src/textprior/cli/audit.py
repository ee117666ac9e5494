"""`textprior audit`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from textprior.cli.fitting import Fitting
from textprior.cli.options import (
    AsJson,
    Cluster,
    Raw,
    ReadingFlags,
    Tables,
    check_outputs,
    option,
    split_list,
)
from textprior.cli.terminal import note, say, say_json
from textprior.runtime.budget import Budget
from textprior.runtime.display import counted
from textprior.runtime.errors import warn
from textprior.runtime.layout import table

_MOST_SHOWN = 10


def audit(
    data: Tables,
    *,
    output: Annotated[
        Path | None,
        option("-o", "--output", value="FILE", help="Write here, in the extension's format."),
    ] = None,
    keep: Annotated[
        list[str] | None, option(value="COL,COL", help="Input columns to copy to the output.")
    ] = None,
    raw: Raw = False,
    fitting: Fitting,
    cluster: Cluster = None,
    as_json: AsJson = False,
    reading: ReadingFlags,
) -> None:
    """List every row, the one whose label is most suspect first. The data is never changed.

    Without -o the rows are CSV on standard output, and the findings go to standard error.
    """
    budget = Budget(fitting.time_budget)

    from textprior.runtime.cluster import use_cluster
    from textprior.table.source import expanded
    from textprior.table.write import check_output, write_batches
    from textprior.tasks.audit import audit
    from textprior.tasks.train.choice import rows_in_memory
    from textprior.training.request import Run

    output = None if str(output) == "-" else output
    check_output(output)
    check_outputs([output], [*data, *fitting.files])
    if fitting.dev is not None or fitting.holdout is not None:
        warn("audit scores every row by cross-validation, so it ignores --dev and --holdout.")
    kept = split_list(keep)
    request = replace(fitting, dev=None, holdout=None).request(expanded(data), reading, kept=kept)
    source = rows_in_memory(replace(request, run=Run(budget=budget)))
    with use_cluster(cluster):
        found = audit(source, kept)
    if as_json and output is None:
        return say_json(found.findings | {"table": json.loads(found.table.write_json())})
    write_batches([found.table], output, raw)
    if as_json:
        return say_json(found.findings)
    (say if output else note)(*_lines(found.findings), *["", f"Wrote {output}"] * bool(output))


def _lines(findings: dict[str, Any]) -> list[str]:
    wrong, rows = findings["estimated_wrong"], findings["rows"]
    lines = [
        f"An estimated {wrong:,} of the {rows:,} labelled rows ({wrong / rows:.1%}) have a wrong "
        "label. The most suspect come first."
    ]
    conflicts = findings["conflicting_copies"]
    if conflicts:
        shown = [
            (", ".join(map(str, one["rows"])), _distinct(one["labels"]), one["text"])
            for one in conflicts[:_MOST_SHOWN]
        ]
        lines += [
            "",
            f"Copies with conflicting labels: {counted(len(conflicts), 'text')}, marked in the "
            "column 'conflict'.",
            *table([("Rows", "Labels", "Text"), *shown], left=3),
        ]
    pairs = findings["alike_classes"]
    if pairs:
        alike = [(*p["labels"], f"{p['confused']:,}", f"{p['auc']:.2f}") for p in pairs]
        lines += [
            "",
            f"Classes that the model cannot tell apart: {counted(len(pairs), 'pair')}. Merge "
            "them, or define them better.",
            *table([("Class", "and", "Confused rows", "AUC"), *alike[:_MOST_SHOWN]], left=2),
        ]
    return lines


def _distinct(labels: list) -> str:
    return ", ".join(dict.fromkeys(map(str, labels)))
