"""What `train` and `compare` print before they fit."""

from typing import Any

from textprior.runtime.display import counted
from textprior.runtime.layout import one_line, table

_MOST_CLASSES = 20
_MOST_CANDIDATES = 12


def preview_lines(preview: dict[str, Any], memory: bool = False) -> list[str]:
    from textprior.runtime.memory import memory_limit, show_bytes

    lines = [*table(_facts(preview), left=2, width=200), "", *_class_lines(preview), ""]
    sort = f"of {preview['nouns'][0]}"
    for sample in preview["samples"]:
        lines.append(f"  Sample {sort} {one_line(sample['label'], 40) or '(none)'}")
        cells = sample["texts"] | {name: ", ".join(ids) for name, ids in sample["meta"].items()}
        lines += ["  " + line for line in table(cells.items(), left=2, width=64)]
    if candidates := _candidate_lines(preview):
        caution = "Use only columns that are known when you predict: any other leaks the label."
        lines += ["", *candidates, caution]
    if passes := preview.get("passes"):
        lines += [
            "",
            f"Training in passes needs about {show_bytes(preview['memory'])} of memory at most, "
            f"and about {show_bytes(passes['disk'])} of disk in {passes['scratch']}, where "
            f"{show_bytes(passes['free'])} is free.",
        ]
    elif memory:
        needed, limit = show_bytes(preview["memory"]), show_bytes(memory_limit())
        lines += ["", f"Training needs about {needed} of memory, and there is {limit}."]
        lines += ["So it trains in memory, and needs no scratch disk."] * ("passes" in preview)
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


def _facts(preview: dict[str, Any]) -> list[tuple[str, str]]:
    columns, split, left_out = preview["columns"], preview["split"] or {}, preview["left_out"]
    multi = columns["multi"]
    meta = (
        f"{name} (split at {multi[name]!r})" if name in multi else name for name in columns["meta"]
    )
    copies = f"{counted(preview['copies'] or 0, 'row')} with the same words as an earlier one"
    copies += "" if "by_time" in split else "; copies stay together in every split"
    facts = {
        "Model": preview["model"] + ", quality high" * (preview["quality"] == "high"),
        "Rows": _counts(
            (preview["rows"], "to train on"),
            (preview["dev_rows"], "dev"),
            (preview["held_out_rows"], "held out"),
            (preview["unlabelled_rows"], "unlabelled"),
        ),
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


def _order(preview: dict[str, Any]) -> str:
    if not preview["ordered"]:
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
