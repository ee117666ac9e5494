"""What a model accepts for its target precision, as `train` and `calibrate` print it."""

from typing import Any

from textprior.runtime.display import listed, show_threshold
from textprior.runtime.layout import table

_MOST_CLASSES = 20


def acceptance_lines(result: dict[str, Any], rows: str = "validation rows") -> list[str]:
    """From `Trained.describe()`. `rows` names those on which the thresholds were set."""
    target, summary = result["target_precision"], result["training"]
    if target is None:
        return []
    if "by_level" in summary:
        from textprior.labels.tree import accepted_level_lines

        title = (
            f"For a precision of {target:g}, each of the {rows} is accepted as far down as is safe:"
        )
        return ["", title, *accepted_level_lines(summary["by_level"])]
    if summary.get("precision") is None:
        return ["", f"No threshold reaches a precision of {target:g}, so no row is accepted."]
    rule = (
        " in each class, predictions are accepted from their class's threshold"
        if result["threshold"] is None
        else f", predictions with a confidence of {show_threshold(result['threshold'])} or more "
        "are accepted"
    )
    # Those that need attention first: under the target, or else seldom accepted.
    classes = sorted(
        summary.get("by_class", []),
        key=lambda one: (min(_or(one["precision"], target), target), _or(one["coverage"], 1)),
    )
    header = ("Class", "Rows", "Threshold", "Coverage", "Precision")
    lines = [
        "",
        f"For a precision of {target:g}{rule}:",
        f"{summary['coverage']:.1%} of the {rows}, of which {summary['precision']:.1%} were right.",
        "",
        *table([header, *map(_class_row, classes[:_MOST_CLASSES])]),
    ]
    if len(classes) > _MOST_CLASSES:
        lines.append(f"  and {len(classes) - _MOST_CLASSES:,} more, which --json lists")
    if few := [one["label"] for one in classes if one["too_few"]]:
        lines.append(f"Too few rows to judge: {listed(few, _MOST_CLASSES)}.")
    return lines


def _class_row(one: dict[str, Any]) -> list[str]:
    threshold = "-" if one["threshold"] is None else show_threshold(one["threshold"])
    shares = ["-" if one[key] is None else f"{one[key]:.1%}" for key in ("coverage", "precision")]
    return [one["label"], f"{one['rows']:,}", threshold, *shares]


def _or(value: float | None, default: float) -> float:
    return default if value is None else value
