"""What `inspect` found, in words for a terminal or a page."""

from typing import Any

from textprior.runtime.display import counted, show_threshold

_LEANINGS = 3
_NOT_VALIDATED = "none, since no row could be held out. Score other rows with evaluate."


def training_facts(learnt: dict[str, Any]) -> list[tuple[str, str]]:
    """(name, value) lines, for people, on how the model of an `inspection` was trained."""
    training, columns = learnt["training"], learnt["columns"]
    settings = (f"{name} = {_joined(value)}" for name, value in learnt.get("settings", {}).items())
    size = f"{learnt['parameters']:,}" if "parameters" in learnt else ""
    if size and learnt.get("nonzero_share", 1) < 0.9995:
        size += f", of which {learnt['nonzero_share']:.1%} are not zero"
    fields = [
        f"{name} ({training['fields'][name]['categories']:,} seen)" for name in columns["meta"]
    ]
    threshold = learnt["threshold"]
    accepts = "no row" if threshold is None else f"from {show_threshold(threshold)} up"
    if "class_thresholds" in learnt:
        own = [one for one in learnt["class_thresholds"].values() if one is not None]
        accepts = f"{len(own):,} of {len(learnt['classes']):,} classes, each from its own threshold"
    kinds = learnt["classes_are"]
    target = learnt["target_precision"]
    facts = {
        "Model": learnt["kind"],
        "Trained on": f"{counted(training['rows'], 'row')} of {len(learnt['classes']):,} {kinds}",
        "Text": ", ".join(columns["text"]),
        "Metadata": ", ".join(fields) or "none",
        "Numbers": ", ".join(columns.get("number", [])),
        "Dates": ", ".join(columns.get("date", [])),
        **_validation(training),
        "Accepts": "" if target is None else f"{accepts}, for a precision of {target:g}",
        "Settings": "; ".join(settings),
        "Parameters": size,
        "Made with": f"textprior {training['version']}, seed {training['seed']}",
    }
    return [(name, value) for name, value in facts.items() if value]


def basis_leanings(basis: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """A basis's words, gathered under captions such as "less against spam", strongest first."""
    found: dict[str, list[str]] = {}
    for one in basis["words"]:
        side = "against" if one["against"] else "for"
        what = "weight on" if one["class"] is None else f"{side} {one['class']}"
        how = "more" if (one["weight"] > 0) != one["against"] else "less"
        found.setdefault(f"{how} {what}", []).append(one["word"])
    return list(found.items())[:_LEANINGS]


def _validation(training: dict[str, Any]) -> dict[str, str]:
    if training["score"] is None:
        return {"Validation": _NOT_VALIDATED}
    return {
        "Tuned by": f"{training['method']}, {counted(training['validation_rows'], 'row')}",
        "Validation": f"{training['metric']} {training['score']:.3f}, "
        f"against {training['majority']:.3f} for the majority baseline",
    }


def _joined(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_joined(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_joined, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else "none" if value is None else str(value)
