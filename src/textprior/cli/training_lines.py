"""What the commands print about training: the table before a fit, and the scores after it.

A `preview` and a `result` are the JSON that the same command would print.
"""

from typing import Any

from textprior.cli.flags import command
from textprior.runtime.display import counted, listed, show_threshold
from textprior.runtime.layout import one_line, table

_MOST_CLASSES = 20
_MOST_CANDIDATES = 12

# Below these, knowledge from outside the table is worth the most.
_SMALL_TABLE, _SHORT_TEXT = 5_000, 30
_COMPARED_SCORES = ("accuracy", "micro_f1", "macro_f1", "log_loss", "rmse", "mae")


def preview_lines(preview: dict[str, Any], memory: bool = False) -> list[str]:
    from textprior.runtime.memory import memory_limit, show_bytes

    lines = table(_preview_facts(preview), left=2, width=200)
    if preview["rows"]:
        lines += ["", *_class_lines(preview), ""]
    sort = f"of {preview['nouns'][0]}"
    for sample in preview["samples"]:
        lines.append(f"  Sample {sort} {one_line(sample['label'], 40) or '(none)'}")
        cells = dict(sample["texts"])
        cells.update((name, ", ".join(ids)) for name, ids in sample["meta"].items())
        lines += ["  " + line for line in table(cells.items(), left=2, width=64)]
    candidates = _candidate_lines(preview)
    if candidates:
        caution = "Use only columns that are known when you predict: any other leaks the label."
        lines += ["", *candidates, caution]
    passes = preview.get("passes")
    if passes:
        lines += [
            "",
            f"Training in passes needs about {show_bytes(preview['memory'])} of memory at most, "
            f"and about {show_bytes(passes['disk'])} of disk in {passes['scratch']}, where "
            f"{show_bytes(passes['free'])} is free.",
        ]
    elif memory:
        needed, limit = show_bytes(preview["memory"]), show_bytes(memory_limit())
        lines += ["", f"Training needs about {needed} of memory, and there is {limit}."]
        if "passes" in preview:
            lines.append("So it trains in memory, and needs no scratch disk.")
    return lines


def _candidate_lines(preview: dict[str, Any]) -> list[str]:
    found: dict[str, list[str]] = {"--meta": [], "--number": [], "--date": []}
    for name, size in preview["candidates"].items():
        found["--meta"].append(f"{one_line(name, 30)} ({counted(size, 'value')})")
    for name, role in preview["measurements"].items():
        found[f"--{role}"].append(one_line(name, 30))
    return [
        f"Candidates for {flag}: {', '.join(names[:_MOST_CANDIDATES])}."
        for flag, names in found.items()
        if names
    ]


def _preview_facts(preview: dict[str, Any]) -> list[tuple[str, str]]:
    columns, split, left_out = preview["columns"], preview["split"] or {}, preview["left_out"]
    multi = columns["multi"]
    meta = (
        f"{name} (split at {multi[name]!r})" if name in multi else name for name in columns["meta"]
    )
    copies = f"{counted(preview['copies'] or 0, 'row')} with the same words as an earlier one"
    copies += "" if "by_time" in split else "; copies stay together in every split"
    facts = {
        "Model": preview["model"] + (", quality high" if preview["quality"] == "high" else ""),
        "Rows": _counts(
            (preview["rows"], "to train on"),
            (preview["dev_rows"], "dev"),
            (preview["held_out_rows"], "held out"),
            (preview["unlabelled_rows"], "unlabelled"),
        ),
        "Classes": _listed_classes(preview),
        "Left out": _counts(
            (left_out["ignored_labels"], "with an ignored label"),
            (left_out["empty_texts"], "with no text"),
        ),
        "Copies": preview["copies"] and copies,
        "Text": ", ".join(columns["text"]),
        "Label": columns["label"],
        "Order": _order(preview),
        "Steps by level": ", ".join(f"{steps:,}" for steps in preview.get("levels", [])),
        "Metadata": ", ".join(meta) or "none",
        "Numbers": _with_formats(columns.get("number", {}), {".": "", ",": "decimal comma"}),
        "Dates": _with_formats(columns.get("date", {}), {"iso": ""}),
        "Embeddings": ", ".join(
            f"{name} ({length:,} numbers)" for name, length in columns.get("embedding", {}).items()
        ),
        "Weights": columns["weight"],
    }
    if "by" in split:
        groups = f", in {counted(split['groups'], 'group')}" if split["groups"] else ""
        facts["Split"] = f"by {split['by']}{groups}"
    elif split:
        cut = f"; held out from {split['cut']} on" if split["cut"] else ""
        facts["Split"] = (
            f"by {split['by_time']}: training is {split['first']} to {split['last']}{cut}"
        )
    return [(name, value) for name, value in facts.items() if value]


def _listed_classes(preview: dict[str, Any]) -> str:
    counts = preview["listed_classes"]
    if counts is None:
        return ""
    return _counts(
        (counts["listed"], "listed"),
        (counts["described"], "described"),
        (counts["without_rows"], "with no row"),
    )


def _order(preview: dict[str, Any]) -> str:
    if not (preview["ordered"] and preview["has_classes"]):
        return ""
    names = [one["label"] for one in preview["classes"]]
    shown = " < ".join(names if len(names) <= 6 else [*names[:3], "…", names[-1]])
    if preview["order_inferred"]:
        return f"{shown}, inferred from the numbers; if they are codes, give --order ''"
    return shown


def _with_formats(formats: dict[str, str], wording: dict[str, str]) -> str:
    shown = {name: wording.get(format, format) for name, format in formats.items()}
    return ", ".join(f"{name} ({format})" if format else name for name, format in shown.items())


def _counts(*parts: tuple[int, str]) -> str:
    return ", ".join(f"{count:,} {what}" for count, what in parts if count)


def _class_lines(preview: dict[str, Any]) -> list[str]:
    classes, total = preview["classes"], preview["rows"]
    noun = preview["nouns"][0].capitalize()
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
    return table(row[:width] for row in [(noun, "Rows", "Share", "Empty texts"), *rows])


def summary_lines(result: dict[str, Any]) -> list[str]:
    summary = result["training"]
    lines = []
    before = summary.get("before_refit")
    if before and before["score"] is not None:
        lines += [
            f"Before the refit, on {counted(before['rows'], 'row')}: {before['metric']} "
            f"{before['score']:.3f} ({before['method']}). The saved model has {summary['rows']:,}.",
            "",
        ]
    if summary["score"] is None and not summary["rows"]:
        return ["Nothing was validated, so there is no score. Label some rows, and run evaluate."]
    if summary["score"] is None:
        return [
            *lines,
            "Nothing could be validated, so there is no score: no row can be held out while its "
            "class keeps one to learn from. Add rows, or score other rows with evaluate.",
        ]
    fields = summary["fields"]
    since = f", from {summary['validated_from']} on" if "validated_from" in summary else ""
    rows = counted(summary["validation_rows"], "row")
    scores = [("This model", summary["score"])]
    if fields and summary["text_only"] is not None:
        scores.append(("Text alone", summary["text_only"]))
    if "without_half_life" in summary:
        scores.append(("Without the half-life", summary["without_half_life"]))
    scores.append((result["data"]["baseline_name"].capitalize(), summary["majority"]))
    lines = [
        f"Validation {summary['metric']} ({summary['method']}; {rows}{since})",
        *table((name, f"{score:.3f}") for name, score in scores),
    ]
    if fields:
        header = ("Field", "Added", "Score if blank", "Blank or unseen")
        lines += ["", *table([header, *(_field_row(*item) for item in fields.items())])]
    if "range_coverage" in summary:
        covered = summary["range_coverage"]
        lines += ["", f"The range from low to high holds {covered:.1%} of the validation values."]
    if "encoded_share" in summary:
        lines += ["", f"The encoder reads {summary['encoded_share']:.0%} of the validation rows."]
    return lines + acceptance_lines(result)


def like_lines(result: dict[str, Any]) -> list[str]:
    like = result["like"]
    changes = {"New": like["new_classes"], "Gone": like["lost_classes"]}
    lines = [f"  {what}: {listed(names, 20)}" for what, names in changes.items() if names]
    if result["data"]["has_classes"]:
        lines.insert(0, f"Classes since {like['model']}:{'' if lines else ' the same.'}")
    new = like["holdout"]
    if new:
        old, test = new["against"], new["sign_test"]
        keys = [key for key in _COMPARED_SCORES if key in new]
        scores = [(key, f"{new[key]:.3f}", f"{old[key]:.3f}") for key in keys]
        lines += [
            "",
            f"On the {counted(new['rows'], 'held-out row')} that neither model trained on",
            *table([("", "This model", "The earlier"), *scores]),
            f"This model does better on {test['wins']:,}, and the earlier on "
            f"{test['losses']:,} (sign test, p = {min(test['p_better'], test['p_worse']):.3g}).",
        ]
    return lines


def next_lines(result: dict[str, Any]) -> list[str]:
    model, data, lines = result["model"], result["data"], []
    if not data["rows"]:
        return _next_lines_without_rows(model, data["quality"])
    small, short = data["rows"] < _SMALL_TABLE, data["median_words"] < _SHORT_TEXT
    has_vectors = data["quality"] != "fast" or "embedding" in data["columns"]
    if not has_vectors and (small or short):
        lines += [
            f"{'The table is small' if small else 'The texts are short'}, so --quality high is "
            "likely to be more accurate. It downloads a pretrained encoder, and is slower.",
            "",
        ]
    return [
        *lines,
        f"Saved {model}. Next:",
        f"  {command('predict', model, 'NEW_ROWS', '-o', 'predictions.csv')}",
        f"  {command('evaluate', model, 'TEST_ROWS', '--report', 'report.html')}",
        f"  {command('inspect', model)}",
    ]


def _next_lines_without_rows(model: str, quality: str) -> list[str]:
    advice = [
        "At quality fast, a text must share words with a class's name or description.",
        "--quality high is far better here. It downloads a pretrained encoder.",
        "",
    ]
    return [
        *(advice if quality == "fast" else []),
        f"Saved {model}. Next:",
        f"  {command('predict', model, 'NEW_ROWS', '-o', 'predictions.csv')}",
        f"  {command('suggest', model, 'NEW_ROWS', '-o', 'to-label.csv')}",
        f"  {command('train', 'LABELLED_ROWS', '--like', model, '-o', 'NEW_MODEL')}",
    ]


def _field_row(name: str, field: dict[str, Any]) -> tuple[str, ...]:
    added = "" if field["added"] is None else f"{field['added']:+z.3f}"
    blank = "" if field["blank"] is None else f"{field['blank']:.3f}"
    return name, added, blank, f"{field['unseen']:.0%}"


def acceptance_lines(result: dict[str, Any], rows: str = "validation rows") -> list[str]:
    """Return what a model accepts, from `Trained.describe()`, on the `rows` that set it."""
    target, summary = result["target_precision"], result["training"]
    if target is None:
        return []
    from textprior.report.text import never_accepted

    turned_away = never_accepted(result)
    note = [f"The model never accepts {turned_away}."] if turned_away else []
    if "by_level" in summary:
        from textprior.labels.tree import accepted_level_lines

        title = (
            f"For a precision of {target:g}, each of the {rows} is accepted as far down as is safe:"
        )
        return ["", title, *accepted_level_lines(summary["by_level"]), *note]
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
        key=lambda one: (
            min(_value_or(one["precision"], target), target),
            _value_or(one["coverage"], 1),
        ),
    )
    header = ("Class", "Rows", "Threshold", "Coverage", "Precision")
    lines = [
        "",
        f"For a precision of {target:g}{rule}:",
        f"{summary['coverage']:.1%} of the {rows}, of which {summary['precision']:.1%} were right.",
        *note,
        "",
        *table([header, *map(_accepted_class_row, classes[:_MOST_CLASSES])]),
    ]
    if len(classes) > _MOST_CLASSES:
        lines.append(f"  and {len(classes) - _MOST_CLASSES:,} more, which --json lists")
    few = [one["label"] for one in classes if one["too_few"]]
    if few:
        lines.append(f"Too few rows to judge: {listed(few, _MOST_CLASSES)}.")
    return lines


def _accepted_class_row(one: dict[str, Any]) -> list[str]:
    threshold = "-" if one["threshold"] is None else show_threshold(one["threshold"])
    shares = ["-" if one[key] is None else f"{one[key]:.1%}" for key in ("coverage", "precision")]
    return [one["label"], f"{one['rows']:,}", threshold, *shares]


def _value_or(value: float | None, default: float) -> float:
    return default if value is None else value
