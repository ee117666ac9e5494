"""Scores and a model's facts as lines of text, for a terminal or a page."""

from collections.abc import Sequence
from typing import Any

from textprior.labels.tally import Tally, score_text
from textprior.runtime.display import counted, listed, show_threshold
from textprior.runtime.layout import one_line, table

_MOST_SLICES = 30
_FEWEST_IN_SLICE = 10

_LEANINGS = 3
_NOT_VALIDATED = "none, since no row could be held out. Score other rows with evaluate."


def score_lines(
    tally: Tally, scores: dict[str, Any], noun: str = "row", models: Sequence[object] = ()
) -> list[str]:
    """Return an evaluation's lines. `models` has the names, where there are two models."""
    titles = tally.titles()
    sections = [
        [f"Scores on {counted(scores['rows'], noun)}", *_headline(scores, titles, models)],
        _sign_test(tally, scores["sign_test"], *models) if "sign_test" in scores else [],
        *tally.sections(scores),
        *(_slices(found, titles, models) for found in scores.get("by", [])),
        _unseen(scores["unseen"]),
    ]
    return [line for section in sections if section for line in ("", *section)][1:]


def slices_shown(found: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the worst slices. Of many, the smallest are left out, since luck ranks them."""
    slices = found["slices"]
    if len(slices) > _MOST_SLICES:
        slices = [one for one in slices if one["rows"] >= _FEWEST_IN_SLICE] or slices
    return slices[:_MOST_SLICES]


def _headline(
    scores: dict[str, Any], titles: dict[str, str], models: Sequence[object]
) -> list[str]:
    both = [scores, scores["against"]] if "against" in scores else [scores]
    rows = [
        [name, *(score_text(one.get(key)) for one in both)]
        for key, name in titles.items()
        if any(key in one for one in both)
    ]
    return table([["", *models], *rows] if len(both) == 2 else rows)


def _sign_test(tally: Tally, test: dict[str, Any], first: object, second: object) -> list[str]:
    wins, losses = test["wins"], test["losses"]
    leader, p = (first, test["p_better"]) if wins >= losses else (second, test["p_worse"])
    return [
        tally.wins_sentence(first, second, wins, losses),
        f"One-sided sign test that {leader} is better: p = {p:.2g}.",
    ]


def _slices(found: dict[str, Any], titles: dict[str, str], models: Sequence[object]) -> list[str]:
    metric, shown = found["metric"], slices_shown(found)
    rows = [
        [one["value"], f"{one['rows']:,}", score_text(one[metric])]
        + [" to ".join(map(score_text, one["interval"] or [None]))]
        + ([score_text(one["against"][metric])] if "against" in one else [])
        for one in shown
    ]
    title, column = titles[metric], one_line(found["column"], 40)
    lines = [
        f"{title} by {found['unit']} of {column}, worst first",
        *table([[column, "Rows", title, "95% interval", *models[1:]], *rows]),
    ]
    more = len(found["slices"]) - len(shown)
    if more:
        lines.append(f"  and {more:,} better or smaller, which the JSON lists")
    return lines


def _unseen(shares: dict[str, float]) -> list[str]:
    named = [f"{one_line(name, 30)} in {share:.1%}" for name, share in shares.items() if share]
    return [f"Blank or unseen: {', '.join(named)} of the rows."] if named else []


def training_facts(learnt: dict[str, Any]) -> list[tuple[str, str]]:
    """Return (name, value) lines on how the model of an `inspection` was trained."""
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
    if "level_thresholds" in learnt:
        shown = [
            "never" if one is None else show_threshold(one) for one in learnt["level_thresholds"]
        ]
        accepts = f"each level from its own threshold ({', '.join(shown)})"
    kinds = learnt["classes_are"]
    target = learnt["target_precision"]
    facts = {
        "Model": learnt["kind"],
        "Trained on": f"{counted(training['rows'], 'row')} of {len(learnt['classes']):,} {kinds}",
        "Class list": _class_list(training.get("listed_classes")),
        "Path": learnt.get("path_choice", ""),
        "Text": ", ".join(columns["text"]),
        "Metadata": ", ".join(fields) or "none",
        "Numbers": ", ".join(columns.get("number", [])),
        "Dates": ", ".join(columns.get("date", [])),
        "Embeddings": ", ".join(columns.get("embedding", [])),
        **_validation(training, learnt["baseline_name"]),
        "Accepts": "" if target is None else f"{accepts}, for a precision of {target:g}",
        "Never accepts": "" if target is None else never_accepted(learnt),
        "Settings": "; ".join(settings),
        "Parameters": size,
        "Made with": f"textprior {training['version']}, seed {training['seed']}",
    }
    return [(name, value) for name, value in facts.items() if value]


def never_accepted(learnt: dict[str, Any]) -> str:
    """Return the rows that a model turns away whatever their confidence, or "" for none."""
    found = [f"predicted as {listed(learnt['other'])}"] if "other" in learnt else []
    if learnt.get("novelty_limit") is not None:
        found.append(f"with a novelty above {learnt['novelty_limit']:g}")
    return "rows " + " or ".join(found) if found else ""


def basis_leanings(basis: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """Return a basis's strongest words, under captions such as "less against spam"."""
    found: dict[str, list[str]] = {}
    for one in basis["words"]:
        side = "against" if one["against"] else "for"
        what = "weight on" if one["class"] is None else f"{side} {one['class']}"
        how = "more" if (one["weight"] > 0) != one["against"] else "less"
        found.setdefault(f"{how} {what}", []).append(one["word"])
    return list(found.items())[:_LEANINGS]


def _class_list(counts: dict[str, int] | None) -> str:
    if counts is None:
        return ""
    return "{listed:,} listed, {described:,} described, {without_rows:,} with no row".format(
        **counts
    )


def _validation(training: dict[str, Any], baseline: str) -> dict[str, str]:
    if training["score"] is None:
        return {"Validation": _NOT_VALIDATED}
    return {
        "Tuned by": f"{training['method']}, {counted(training['validation_rows'], 'row')}",
        "Validation": f"{training['metric']} {training['score']:.3f}, "
        f"against {training['majority']:.3f} for the {baseline}",
    }


def _joined(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_joined(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_joined, value)) or "none"
    return f"{value:.3g}" if isinstance(value, float) else "none" if value is None else str(value)
