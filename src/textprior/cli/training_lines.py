"""What `train` prints after the fit. A `result` is its JSON."""

from typing import Any

from textprior.cli.acceptance_lines import acceptance_lines
from textprior.cli.terminal import command
from textprior.runtime.display import counted, listed
from textprior.runtime.layout import table

# Below these, knowledge from outside the table is worth the most.
_SMALL_TABLE, _SHORT_TEXT = 5_000, 30


def summary_lines(result: dict[str, Any]) -> list[str]:
    summary = result["training"]
    lines = []
    if (before := summary.get("before_refit")) and before["score"] is not None:
        lines += [
            f"Before the refit, on {counted(before['rows'], 'row')}: {before['metric']} "
            f"{before['score']:.3f} ({before['method']}). The saved model has {summary['rows']:,}.",
            "",
        ]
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
    scores.append(("Majority baseline", summary["majority"]))
    lines = [
        f"Validation {summary['metric']} ({summary['method']}; {rows}{since})",
        *table((name, f"{score:.3f}") for name, score in scores),
    ]
    if fields:
        header = ("Field", "Added", "Score if blank", "Blank or unseen")
        lines += ["", *table([header, *(_field_row(*item) for item in fields.items())])]
    return lines + acceptance_lines(result)


def like_lines(result: dict[str, Any]) -> list[str]:
    like = result["like"]
    changes = {"New": like["new_classes"], "Gone": like["lost_classes"]}
    lines = [f"  {what}: {listed(names, 20)}" for what, names in changes.items() if names]
    lines.insert(0, f"Classes since {like['model']}:{'' if lines else ' the same.'}")
    if new := like["holdout"]:
        old, test = new["against"], new["sign_test"]
        keys = [key for key in ("accuracy", "micro_f1", "macro_f1", "log_loss") if key in new]
        scores = [(key, f"{new[key]:.3f}", f"{old[key]:.3f}") for key in keys]
        lines += [
            "",
            f"On the {counted(new['rows'], 'held-out row')} that neither model trained on",
            *table([("", "This model", "The earlier"), *scores]),
            f"Only this model is right on {test['wins']:,}, and only the earlier on "
            f"{test['losses']:,} (sign test, p = {min(test['p_better'], test['p_worse']):.3g}).",
        ]
    return lines


def next_lines(result: dict[str, Any]) -> list[str]:
    model, data, lines = result["model"], result["data"], []
    small, short = data["rows"] < _SMALL_TABLE, data["median_words"] < _SHORT_TEXT
    if data["quality"] == "fast" and (small or short):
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


def _field_row(name: str, field: dict[str, Any]) -> tuple[str, ...]:
    added = "" if field["added"] is None else f"{field['added']:+z.3f}"
    blank = "" if field["blank"] is None else f"{field['blank']:.3f}"
    return name, added, blank, f"{field['unseen']:.0%}"
