"""`textprior inspect`."""

from typing import TYPE_CHECKING, Annotated, Any

from textprior.cli.options import AsJson, Model, option, split_pair
from textprior.cli.terminal import say_json, show
from textprior.runtime.layout import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType

_MOST_CLASSES = 30
_WORDS = 10
_GROUPS = 6

Section = tuple[str, list[tuple[str, str]]]
"""A heading, and its (name, value) lines."""


def inspect(
    model: Model,
    *,
    near: Annotated[
        str | None, option(value="COL=VALUE", help="Only list the categories nearest to this one.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a model learnt, and how it was trained."""
    category = None if near is None else split_pair(near, "--near", "user=u17")

    from textprior.estimators.regressor import load
    from textprior.report.text import training_facts
    from textprior.tasks.inspect import nearest_categories

    classifier = load(model)
    result = (
        nearest_categories(classifier.trained_, *category) if category else classifier.inspect()
    )
    if as_json:
        say_json(result)
        return
    if category is None:
        sections = [("How it was trained", training_facts(result)), *_learnt_sections(result)]
    else:
        sections = [_nearest(result)]
    show(*[part for section in sections for part in ("", _renderable(section))][1:])


def _learnt_sections(learnt: dict[str, Any]) -> list[Section]:
    sections = []
    top_words = list(learnt.get("top_words", {}).items())
    if top_words:
        lines = [
            (name, _words([one["word"] for one in words]))
            for name, words in top_words[:_MOST_CLASSES]
        ]
        more = len(top_words) - _MOST_CLASSES
        if more > 0:
            lines.append(("…", f"and {more:,} more, which --json lists"))
        sections.append((f"Top words of each {learnt['nouns'][0]}", lines))
    groups = learnt.get("groups")
    if groups:
        lines = [
            (state, _words(words))
            for state in ("kept", "zeroed")
            for words in groups[state][:_GROUPS]
        ]
        sections.append(
            (f"Word groups: {groups['kept_count']:,} of {groups['count']:,} kept", lines)
        )
    sections += [_basis(number, basis) for number, basis in enumerate(learnt["bases"], start=1)]
    for found in learnt["nearest"]:
        heading, lines = _nearest(found)
        sections.append((f"{heading} (choose another with --near)", lines[:5]))
    return sections


def _basis(number: int, basis: dict[str, Any]) -> Section:
    from textprior.report.text import basis_leanings

    lines = [
        (field, ", ".join(f"{one_line(one['name'], 30)} {one['gamma']:.0%}" for one in typical))
        for field, typical in basis["categories"].items()
    ]
    lines += [(caption, _words(words)) for caption, words in basis_leanings(basis)]
    return f"Basis {number}: its typical categories, and the words it weighs differently", lines


def _nearest(found: dict[str, Any]) -> Section:
    lines = [
        (one["name"], f"distance {one['distance']:.3f}, training rows {one['rows']:,}")
        for one in found["categories"]
    ]
    return f"Nearest to {found['field']}={one_line(found['category'], 40)}", lines or [
        ("none", "The field has no other category.")
    ]


def _words(words: list[str]) -> str:
    # A comma may itself be a word, so it cannot separate them.
    return " · ".join(one_line(word, 50) for word in words[:_WORDS]) or "(none)"


def _renderable(section: Section) -> "RenderableType":
    from rich.console import Group

    from textprior.explanation.terminal import grid, indented, safe

    heading, lines = section
    rows = ((safe(one_line(name, 28), "color(32)"), value) for name, value in lines)
    return Group(safe(heading, "bold"), indented(grid(rows), above=0))
