"""What `train` prints before the fit, and after it."""

from pathlib import Path
from typing import Any

from textprior.cli.terminal import command
from textprior.runtime.display import counted
from textprior.runtime.layout import one_line, table

_MOST_CLASSES = 20
_MOST_CANDIDATES = 12


def preview_lines(preview: dict[str, Any], memory: bool = False) -> list[str]:
    from textprior.runtime.memory import memory_limit, show_bytes

    lines = [*table(_facts(preview), left=2, width=200), "", *_class_lines(preview["classes"]), ""]
    for sample in preview["samples"]:
        lines.append(f"  Sample of class {one_line(sample['label'], 40)}")
        cells = sample["texts"] | {name: ", ".join(ids) for name, ids in sample["meta"].items()}
        lines += ["  " + line for line in table(cells.items(), left=2, width=64)]
    if candidates := list(preview["candidates"].items())[:_MOST_CANDIDATES]:
        named = (f"{one_line(name, 30)} ({counted(size, 'value')})" for name, size in candidates)
        lines += [
            "",
            f"Candidates for --meta: {', '.join(named)}.",
            "Use only columns that are known when you predict: any other leaks the label.",
        ]
    if memory:
        needed, limit = show_bytes(preview["memory"]), show_bytes(memory_limit())
        lines += ["", f"Training needs about {needed} of memory, and there is {limit}."]
    return lines


def summary_lines(result: dict[str, Any]) -> list[str]:
    summary = result["training"]
    fields = summary["fields"]
    since = f", from {summary['validated_from']} on" if "validated_from" in summary else ""
    rows = counted(summary["validation_rows"], "row")
    scores = [("This model", summary["score"])]
    if fields and summary["text_only"] is not None:
        scores.append(("Text alone", summary["text_only"]))
    scores.append(("Majority baseline", summary["majority"]))
    lines = [
        f"Validation {summary['metric']} ({summary['method']}; {rows}{since})",
        *table((name, f"{score:.3f}") for name, score in scores),
    ]
    if fields:
        header = ("Field", "Added", "Score if blank", "Blank or unseen")
        lines += ["", *table([header, *(_field_row(*item) for item in fields.items())])]
    if (target := result["target_precision"]) is not None and result["threshold"] is not None:
        lines += [
            "",
            f"For a precision of {target:g}, predictions with a confidence of "
            f"{result['threshold']:.3f} or more are accepted:",
            f"{summary['coverage']:.1%} of the validation rows, "
            f"of which {summary['precision']:.1%} were right.",
        ]
    elif target is not None:
        lines += ["", f"No threshold reaches a precision of {target:g}, so no row is accepted."]
    return lines


def next_lines(model: Path) -> list[str]:
    return [
        f"Saved {model}. Next:",
        f"  {command('predict', model, 'NEW_ROWS', '-o', 'predictions.csv')}",
        f"  {command('evaluate', model, 'TEST_ROWS', '--report', 'report.html')}",
        f"  {command('inspect', model)}",
    ]


def _facts(preview: dict[str, Any]) -> list[tuple[str, str]]:
    columns, split, left_out = preview["columns"], preview["split"] or {}, preview["left_out"]
    multi = columns["multi"]
    meta = (
        f"{name} (split at {multi[name]!r})" if name in multi else name for name in columns["meta"]
    )
    facts = {
        "Model": preview["model"],
        "Rows": _counts(
            (preview["rows"], "to train on"),
            (preview["dev_rows"], "dev"),
            (preview["held_out_rows"], "held out"),
        ),
        "Left out": _counts(
            (left_out["ignored_labels"], "with an ignored label"),
            (left_out["empty_texts"], "with no text"),
        ),
        "Text": ", ".join(columns["text"]),
        "Label": columns["label"],
        "Metadata": ", ".join(meta) or "none",
        "Weights": columns["weight"],
    }
    if "by" in split:
        facts["Split"] = f"by {split['by']}, in {counted(split['groups'], 'group')}"
    elif split:
        cut = f"; held out from {split['cut']} on" if split["cut"] else ""
        facts["Split"] = (
            f"by {split['by_time']}: training is {split['first']} to {split['last']}{cut}"
        )
    return [(name, value) for name, value in facts.items() if value]


def _counts(*parts: tuple[int, str]) -> str:
    return ", ".join(f"{count:,} {what}" for count, what in parts if count)


def _class_lines(classes: list[dict[str, Any]]) -> list[str]:
    total = sum(one["rows"] for one in classes)
    if len(classes) > _MOST_CLASSES:
        largest = sorted(classes, key=lambda one: -one["rows"])
        classes, rest = largest[: _MOST_CLASSES - 1], largest[_MOST_CLASSES - 1 :]
        sums = {key: sum(one[key] for one in rest) for key in ("rows", "empty_texts")}
        classes.append({"label": f"({len(rest):,} more)", **sums})
    width = 4 if any(one["empty_texts"] for one in classes) else 3
    rows = [
        (one["label"], f"{one['rows']:,}", f"{one['rows'] / total:.1%}", f"{one['empty_texts']:,}")
        for one in classes
    ]
    return table(row[:width] for row in [("Class", "Rows", "Share", "Empty texts"), *rows])


def _field_row(name: str, field: dict[str, Any]) -> tuple[str, ...]:
    added = "" if field["added"] is None else f"{field['added']:+z.3f}"
    blank = "" if field["blank"] is None else f"{field['blank']:.3f}"
    return name, added, blank, f"{field['unseen']:.0%}"
