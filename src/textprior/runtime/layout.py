"""Text laid out in a terminal's cells."""

from collections.abc import Iterable, Sequence

from textprior.runtime.display import printable


def one_line(text: object, width: int = 60) -> str:
    """Return the text on one line, cut to `width` terminal cells."""
    from rich.cells import cell_len, set_cell_size

    shown = " ".join(printable(str(text)[: 4 * width + 200]).split())
    return shown if cell_len(shown) <= width else set_cell_size(shown, width - 1) + "…"


def table(rows: Iterable[Sequence[object]], left: int = 1, width: int = 40) -> list[str]:
    """Return aligned lines, with the first `left` columns flush left and the rest flush right."""
    from rich.cells import cell_len

    cells = [[one_line(cell, width) for cell in row] for row in rows]
    sizes = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (sizes[place] - cell_len(cell))
        return cell + gap if place < left else gap + cell

    return ["  " + "  ".join(padded(*item) for item in enumerate(row)).rstrip() for row in cells]
