"""An evaluation's scores, as lines for the terminal."""

from collections.abc import Sequence
from typing import Any

from textprior.labels.tally import Tally, score_text
from textprior.runtime.display import counted
from textprior.runtime.layout import one_line, table

_MOST_SLICES = 30
_FEWEST_IN_SLICE = 10


def score_lines(
    tally: Tally, scores: dict[str, Any], noun: str = "row", models: Sequence[object] = ()
) -> list[str]:
    """`models` names the two models of an evaluation that has a second one."""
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
    """The worst slices. Of many, the smallest are left out: they are worst or best by luck."""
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
    if more := len(found["slices"]) - len(shown):
        lines.append(f"  and {more:,} better or smaller, which the JSON lists")
    return lines


def _unseen(shares: dict[str, float]) -> list[str]:
    named = [f"{one_line(name, 30)} in {share:.1%}" for name, share in shares.items() if share]
    return [f"Blank or unseen: {', '.join(named)} of the rows."] if named else []
