"""An evaluation's scores, as lines for the terminal."""

from collections.abc import Sequence
from typing import Any

from textprior.runtime.display import counted
from textprior.runtime.layout import one_line, table

_MOST_CLASSES = 30
_MOST_CLASSES_IN_MATRIX = 10
_MOST_PAIRS = 10
_MOST_SLICES = 30
_FEWEST_IN_SLICE = 10


def score_lines(
    scores: dict[str, Any], noun: str = "row", models: Sequence[object] = ()
) -> list[str]:
    """`models` names the two models of an evaluation that has a second one."""
    sections = [
        [f"Scores on {counted(scores['rows'], noun)}", *_headline(scores, models)],
        _sign_test(scores, *models) if "sign_test" in scores else [],
        _per_class(scores),
        _accepted(scores),
        _confusion(scores),
        *(_slices(found, models) for found in scores.get("by", [])),
        _unseen(scores["unseen"]),
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def score_names(scores: dict[str, Any]) -> dict[str, str]:
    """What people call each key."""
    top, answers = scores.get("top"), "rows" if "accuracy" in scores else "labels"
    return {
        "accuracy": "Accuracy",
        "micro_f1": "Micro F1",
        "majority": "Majority baseline",
        "top_accuracy": f"Top-{top} accuracy",
        "macro_f1": "Macro F1",
        "exact_match": "Exact match",
        "micro_precision": "Micro precision",
        "micro_recall": "Micro recall",
        "top_precision": f"Top-{top} precision",
        "top_recall": f"Top-{top} recall",
        "log_loss": "Log loss",
        "rmse": "RMSE",
        "calibration_error": "Calibration error",
        "target_precision": "Target precision",
        "precision": f"Precision of accepted {answers}",
        "coverage": "Coverage",
    }


def slices_shown(found: dict[str, Any]) -> list[dict[str, Any]]:
    """The worst slices. Of many, the smallest are left out: they are worst or best by luck."""
    slices = found["slices"]
    if len(slices) > _MOST_SLICES:
        slices = [one for one in slices if one["rows"] >= _FEWEST_IN_SLICE] or slices
    return slices[:_MOST_SLICES]


def _headline(scores: dict[str, Any], models: Sequence[object]) -> list[str]:
    both = [scores, scores["against"]] if "against" in scores else [scores]
    rows = [
        [name, *(_number(one.get(key)) for one in both)]
        for key, name in score_names(scores).items()
        if any(key in one for one in both)
    ]
    return table([["", *models], *rows] if len(both) == 2 else rows)


def _sign_test(scores: dict[str, Any], first: object, second: object) -> list[str]:
    test = scores["sign_test"]
    wins, losses = test["wins"], test["losses"]
    leader, p = (first, test["p_better"]) if wins >= losses else (second, test["p_worse"])
    return [
        f"Only {first} is right on {counted(wins, 'row')}, and only {second} on {losses:,}."
        if "accuracy" in scores
        else f"The F1 of {first} is higher on {counted(wins, 'row')}, and lower on {losses:,}.",
        f"One-sided sign test that {leader} is better: p = {p:.2g}.",
    ]


def _per_class(scores: dict[str, Any]) -> list[str]:
    noun, keys = "Class", {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    if "accuracy" not in scores:
        noun, keys = "Label", keys | {"threshold": "Threshold"}
    classes, rest = _largest(scores["classes"])
    rows = [(one["label"], f"{one['rows']:,}", *(_number(one[k]) for k in keys)) for one in classes]
    return [*table([(noun, "Rows", *keys.values()), *rows]), *rest]


def _accepted(scores: dict[str, Any]) -> list[str]:
    classes = [one for one in scores["classes"] if "accepted" in one]
    if not classes or scores["precision"] is None:
        return []
    classes, rest = _largest(classes)
    keys = ("threshold", "coverage", "precision")
    rows = [
        (one["label"], f"{own['rows']:,}", *(_number(own[key]) for key in keys))
        for one in classes
        for own in [one["accepted"]]
    ]
    header = ("Predicted", "Accepted", *map(str.capitalize, keys))
    return ["Accepted rows, by predicted class", *table([header, *rows]), *rest]


def _largest(classes: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[str]]:
    """The classes to show, and a line on any others."""
    if (more := len(classes) - _MOST_CLASSES) <= 0:
        return classes, []
    largest = sorted(classes, key=lambda one: -one["rows"])[:_MOST_CLASSES]
    return largest, [f"  and {more:,} smaller, which --json lists"]


def _slices(found: dict[str, Any], models: Sequence[object]) -> list[str]:
    metric, shown = found["metric"], slices_shown(found)
    rows = [
        [one["value"], f"{one['rows']:,}", _number(one[metric])]
        + [" to ".join(map(_number, one["interval"] or [None]))]
        + ([_number(one["against"][metric])] if "against" in one else [])
        for one in shown
    ]
    title, column = score_names({})[metric], one_line(found["column"], 40)
    lines = [
        f"{title} by {found['unit']} of {column}, worst first",
        *table([[column, "Rows", title, "95% interval", *models[1:]], *rows]),
    ]
    if more := len(found["slices"]) - len(shown):
        lines.append(f"  and {more:,} better or smaller, which --json lists")
    return lines


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _confusion(scores: dict[str, Any]) -> list[str]:
    confusion = scores.get("confusion")
    if confusion and len(confusion["labels"]) <= _MOST_CLASSES_IN_MATRIX:
        labels, matrix = confusion["labels"], confusion["matrix"]
        header = [one_line(label, 70 // len(labels)) for label in labels[: len(matrix[0])]]
        if len(set(header)) < len(header):  # cut to the same start: number them instead
            header = [f"({place})" for place in range(1, len(header) + 1)]
            labels = [f"({place}) {label}" for place, label in enumerate(labels, start=1)]
        rows = [
            [label, *map("{:,}".format, row)] for label, row in zip(labels, matrix, strict=True)
        ]
        return [
            "Confusion matrix (true class down, prediction across)",
            *table([["", *header], *rows]),
        ]
    pairs = [
        (pair["label"], pair["predicted"], f"{pair['rows']:,}")
        for pair in scores["most_confused"][:_MOST_PAIRS]
    ]
    names = ("True class", "Predicted") if "accuracy" in scores else ("Missed", "Given instead")
    header_row = (*names, "Rows")
    return ["Most confused pairs", *table([header_row, *pairs], left=2)] if pairs else []


def _unseen(shares: dict[str, float]) -> list[str]:
    named = [f"{one_line(name, 30)} in {share:.1%}" for name, share in shares.items() if share]
    return [f"Blank or unseen: {', '.join(named)} of the rows."] if named else []
