"""Text laid out in a terminal's cells."""

from collections.abc import Iterable, Sequence

from textprior.runtime.display import printable

_WIDEST_CELL = 200


def one_line(text: object, width: int = 60) -> str:
    """Return the text on one line, cut to `width` terminal cells."""
    from rich.cells import cell_len, set_cell_size

    shown = " ".join(printable(str(text)[: 4 * width + 200]).split())
    return shown if cell_len(shown) <= width else set_cell_size(shown, width - 1) + "…"


def _shortened(column: Sequence[object], width: int) -> list[str]:
    """Cut the cells to `width`, unless that would make different ones alike."""
    cut = [one_line(cell, width) for cell in column]
    whole = [one_line(cell, _WIDEST_CELL) for cell in column]
    return cut if len(set(cut)) == len(set(whole)) else whole


def table(rows: Iterable[Sequence[object]], left: int = 1, width: int = 40) -> list[str]:
    """Return aligned lines, with the first `left` columns flush left and the rest flush right."""
    from rich.cells import cell_len

    columns = [_shortened(column, width) for column in zip(*rows, strict=True)]
    cells = zip(*columns, strict=True)
    sizes = [max(map(cell_len, column)) for column in columns]

    def padded(place: int, cell: str) -> str:
        gap = " " * (sizes[place] - cell_len(cell))
        return cell + gap if place < left else gap + cell

    return ["  " + "  ".join(padded(*item) for item in enumerate(row)).rstrip() for row in cells]
