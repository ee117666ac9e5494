"""An evaluation's scores, as lines for the terminal."""

from collections.abc import Sequence
from typing import Any

from textprior.runtime.display import counted
from textprior.runtime.layout import one_line, table

_MOST_CLASSES = 30
_MOST_CLASSES_IN_MATRIX = 10
_MOST_PAIRS = 10


def score_lines(
    scores: dict[str, Any], noun: str = "row", models: Sequence[object] = ()
) -> list[str]:
    """`models` names the two models of an evaluation that has a second one."""
    sections = [
        [f"Scores on {counted(scores['rows'], noun)}", *_headline(scores, models)],
        _sign_test(scores["sign_test"], *models) if "sign_test" in scores else [],
        _per_class(scores["classes"]),
        _confusion(scores),
        _unseen(scores["unseen"]),
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def _headline(scores: dict[str, Any], models: Sequence[object]) -> list[str]:
    names = {
        "accuracy": "Accuracy",
        "majority": "Majority baseline",
        "top_accuracy": f"Top-{scores.get('top')} accuracy",
        "macro_f1": "Macro F1",
        "log_loss": "Log loss",
        "rmse": "RMSE",
        "calibration_error": "Calibration error",
        "target_precision": "Target precision",
        "precision": "Precision of accepted rows",
        "coverage": "Coverage",
    }
    both = [scores, scores["against"]] if "against" in scores else [scores]
    rows = [
        [name, *("-" if one.get(key) is None else f"{one[key]:.3f}" for one in both)]
        for key, name in names.items()
        if any(key in one for one in both)
    ]
    return table([["", *models], *rows] if len(both) == 2 else rows)


def _sign_test(test: dict[str, Any], first: object, second: object) -> list[str]:
    wins, losses = test["wins"], test["losses"]
    leader, p = (first, test["p_better"]) if wins >= losses else (second, test["p_worse"])
    return [
        f"Only {first} is right on {counted(wins, 'row')}, and only {second} on {losses:,}.",
        f"One-sided sign test that {leader} is better: p = {p:.2g}.",
    ]


def _per_class(classes: list[dict[str, Any]]) -> list[str]:
    more = len(classes) - _MOST_CLASSES
    if more > 0:
        classes = sorted(classes, key=lambda one: -one["rows"])[:_MOST_CLASSES]
    rows = [
        (
            one["label"],
            f"{one['rows']:,}",
            *(f"{one[k]:.3f}" for k in ("precision", "recall", "f1")),
        )
        for one in classes
    ]
    lines = table([("Class", "Rows", "Precision", "Recall", "F1"), *rows])
    return [*lines, f"  and {more:,} smaller, which --json lists"] if more > 0 else lines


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
    header_row = ("True class", "Predicted", "Rows")
    return ["Most confused pairs", *table([header_row, *pairs], left=2)] if pairs else []


def _unseen(shares: dict[str, float]) -> list[str]:
    named = [f"{one_line(name, 30)} in {share:.1%}" for name, share in shares.items() if share]
    return [f"Blank or unseen: {', '.join(named)} of the rows."] if named else []
