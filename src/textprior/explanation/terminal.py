"""An explanation for a terminal. Users' text reaches rich as `Text`, so it is never markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from textprior.explanation.reasons import Piece, Reasons, word_totals
from textprior.runtime.display import printable

_CHARACTERS = 2_000
_CHARACTERS_REPEATED = 400  # of a text shown again, under a basis or other metadata
_WORDS = 5
_BAR = 20
# Black on a light ground reads alike in dark and light terminals; blue and orange suit all eyes.
_STYLES = {
    0: "",
    1: "grey0 on color(195)",
    2: "grey0 on color(153)",
    3: "bold grey0 on color(75)",
    -1: "underline grey0 on color(230)",
    -2: "underline grey0 on color(223)",
    -3: "bold underline grey0 on color(215)",
}


@dataclass(frozen=True)
class _OnlyInColour:
    """A text that is shown again for its marks, which plain output does not have."""

    block: RenderableType

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if console.color_system and not console.no_color:
            yield self.block


def show_explanation(explanation: Reasons, title: str = "") -> RenderableType:
    heading = safe(f"{title}: predicted " if title else "Predicted ")
    heading += safe(explanation._with_chances(explanation._given_labels()) or "no label", "bold")
    others = explanation._runners_up(3)
    if others:
        heading += safe(f"  (then {explanation._with_chances(others)})", "dim")
    blocks: list[RenderableType] = []
    for one in (explanation, *explanation.other_labels):
        text = _passages(one._passages(_CHARACTERS if one is explanation else _CHARACTERS_REPEATED))
        repeats = bool(blocks) and one.kind == "attention"  # which is the same for every label
        if repeats:
            text = safe(one._verdict(), "bold")
        elif one.threshold is not None:
            text = Group(safe(one._verdict(), "bold"), _OnlyInColour(text) if blocks else text)
        blocks += [text] if repeats else [text, _words(one)]
        blocks += [_parts(one)] if one._parts() else []
    blocks += map(_level, explanation.levels)
    if explanation.bases:
        blocks.append(_bases(explanation))
    if explanation.what_if:
        blocks += _what_if(explanation)
    return Group(heading, *(indented(block) for block in blocks))


def _level(step: Reasons) -> RenderableType:
    """Attention is the same at every level, and without fields the parts say little."""
    lines = [safe(step._verdict(), "bold"), *([] if step.kind == "attention" else [_words(step)])]
    return Group(*lines, *([_parts(step)] if step.fields else []))


def safe(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style)


def indented(block: RenderableType, above: int = 1) -> RenderableType:
    return Padding(block, (above, 0, 0, 2), expand=False)


def grid(rows: Iterable[Sequence[object]], right: Sequence[int] = ()) -> Table:
    """Return aligned columns without rules. Those in `right` are flush right."""
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else safe(cell) for cell in row))
    for place, column in enumerate(table.columns):
        column.overflow = "fold"
        column.justify = "right" if place in right else "left"
    return table


def plain_text(renderable: RenderableType) -> str:
    output = StringIO()
    Console(file=output, width=88, color_system=None, force_jupyter=False).print(renderable)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _passages(passages: list[tuple[str, list[Piece]]]) -> RenderableType:
    lines = []
    for caption, pieces in passages:
        lines += [safe(f"{caption}:", "dim")] if caption else []
        lines.append(Text.assemble(*((piece.text, _STYLES[piece.level]) for piece in pieces)))
    return Group(*lines)


def _listed(words: list[tuple[str, float]], spec: str) -> str:
    return ", ".join(f"{word} {weight:{spec}}" for word, weight in words) or "none"


def _words(explanation: Reasons) -> RenderableType:
    raising, lowering = explanation._strongest_words(_WORDS)
    rows = [
        [Text.assemble(("For", _STYLES[2])), _listed(raising, "+.2f")],
        [Text.assemble(("Against", _STYLES[-2])), _listed(lowering, "+.2f")],
    ]
    if explanation.kind == "attention":
        rows = [[safe("Attention", _STYLES[2]), _listed(raising, ".0%")]]
    note = explanation._caveat()
    return Group(grid(rows), *([safe(note, "dim")] if note else []))


def _parts(explanation: Reasons) -> RenderableType:
    parts = explanation._parts()
    largest = max(abs(weight) for *_, weight in parts) or 1.0
    rows: list[list[object]] = [
        [
            name,
            safe(detail, "dim"),
            f"{weight:+.2f}",
            Text("■" * round(_BAR * abs(weight) / largest), f"color({75 if weight > 0 else 215})"),
        ]
        for name, detail, weight in parts
    ]
    if explanation.kind == "contribution":
        rows.append([safe("total", "bold"), "", safe(f"{explanation.score:+.2f}", "bold"), ""])
    return Group(safe(f"{explanation._caption()}:"), grid(rows, right=[2]))


def _bases(explanation: Reasons) -> RenderableType:
    if not explanation.bases[0].texts:
        shares = ", ".join(f"{basis.gamma:.0%}" for basis in explanation.bases)
        return safe(f"Mixture of bases (γ): {shares}")
    lines: list[RenderableType] = [safe("Attention under each basis alone:")]
    for number, basis in enumerate(explanation.bases, start=1):
        words = _listed(word_totals(basis.texts, max)[:3], ".0%")
        title = f"Basis {number}, γ = {basis.gamma:.2f}"
        lines.append(Text.assemble((title, "bold"), "  ", safe(words)))
        passages = explanation._passages(_CHARACTERS_REPEATED, basis.texts)
        lines.append(_OnlyInColour(indented(_passages(passages), above=0)))
    return Group(*lines)


def _what_if(explanation: Reasons) -> list[RenderableType]:
    header = ["", "As given", *["What if"] * len(explanation.what_if)]
    blocks: list[RenderableType] = [
        grid([[safe(cell, "bold") for cell in header], *explanation._what_if_table()])
    ]
    for other in explanation.what_if:
        answer = other._with_chances(other._given_labels()) or "no label"
        heading = f"With {other._changes_text()}: {answer}"
        body = [_passages(explanation._passages(_CHARACTERS_REPEATED, other.texts)), _parts(other)]
        blocks.append(Group(safe(heading, "bold"), *(indented(part, above=0) for part in body)))
    return blocks
