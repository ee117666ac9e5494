"""Formats with one row a line: what they share, fastText and Tang's .ss."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import polars as pl

from textprior.runtime.display import counted, listed, quoted
from textprior.runtime.errors import Parameter, warn
from textprior.table.frames import from_records, with_exact_numbers
from textprior.table.options import BATCH_CHARACTERS, ReadContext

_LABEL = re.compile(r"(?<!\S)__label__(\S*)")
_COMMA_LABEL = re.compile(r"(?<![^\s,;])__label__([^\s,;]*)(?: ?[,;])?")
_COMMA_LINE = re.compile(r"__label__[^\s,;]+[,;]")
_MARKED_LINE = re.compile(r"\n__label__[^\s,;|]+ ")
_SENTENCE_END = re.compile(r" ?<sssss> ?")
_SAMPLE_LINES = 100


class BadLine(Exception):
    """Its arguments are the cause and the fix."""


def read_lines(
    lines: Iterable[str], parse: Callable[[str, int], dict], reading: ReadContext
) -> Iterator[pl.DataFrame]:
    """Read a row from each line. `parse` takes the line and its number."""
    batch: list[dict] = []
    size = 0
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            try:
                batch.append(parse(line, number))
            except BadLine as error:
                reading.bad_row(number, *error.args)
            size += len(line)
            if len(batch) >= reading.rows or size > BATCH_CHARACTERS:
                yield frame_of(batch, reading)
                batch, size = [], 0
    if batch:
        yield frame_of(batch, reading)


def batches_of(rows: Iterable[dict], reading: ReadContext) -> Iterator[pl.DataFrame]:
    """Gather rows that have a `text` into frames."""
    batch: list[dict] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row["text"] or "")
        if len(batch) >= reading.rows or size > BATCH_CHARACTERS:
            yield from_records(batch)
            batch, size = [], 0
    if batch:
        yield from_records(batch)


def frame_of(rows: list[dict], reading: ReadContext) -> pl.DataFrame:
    """Return the frame, without unused keys that few rows have: each costs a cell in every row."""
    uses = Counter(chain.from_iterable(rows))
    keys = [key for key, count in uses.items() if 10 * count >= len(rows) or reading.needs(key)]
    if rows and not keys:  # rows with nothing in them still count
        return from_records(rows, list(uses)[:1] or [reading.wanted[0]])
    for key in filter(reading.options.may_have_comma, keys):
        holders = [row for row in rows if key in row]
        cells = with_exact_numbers([row[key] for row in holders])
        for row, cell in zip(holders, cells, strict=True):
            row[key] = cell
    return from_records(rows, keys)


def is_fasttext(head: str) -> bool:
    """The first lines may have no label. Under a header, a separator would follow the mark."""
    return bool(_LABEL.search(head.partition("\n")[0]) or _MARKED_LINE.search(head, 0, 10_000))


def read_fasttext(lines: Iterator[str], reading: ReadContext) -> Iterator[pl.DataFrame]:
    several = reading.has_several_labels("label") or not reading.wants("label")
    head, mark = list(islice(lines, _SAMPLE_LINES)), _LABEL
    marked = [line for line in head if "__label__" in line]
    if marked and all(map(_COMMA_LINE.match, marked)) and not reading.options.format:
        mark = _COMMA_LABEL
        warn(
            f"{reading.name}: in lines such as {quoted(marked[0])}, the comma or semicolon is "
            "read as the end of the label. If only a space ends it, pass ",
            Parameter("format", "fasttext"),
            ".",
        )

    def parse(line: str, _: int) -> dict:
        labels = list(dict.fromkeys(filter(None, mark.findall(line))))
        if len(labels) > 1 and not several:
            fix = [
                "Train with ",
                Parameter("multilabel", True, "label"),
                ", or keep one label a line",
            ]
            raise BadLine(f"it has several labels, {listed(labels)}", fix)
        text = mark.sub("", line).strip()
        return {"label": labels if several else next(iter(labels), None), "text": text or None}

    return read_lines(chain(head, lines), parse, reading)


def read_ss(lines: Iterable[str], reading: ReadContext) -> Iterator[pl.DataFrame]:
    return read_lines(lines, _ss_row, reading)


def _ss_row(line: str, _: int) -> dict:
    cells = line.split("\t\t", 3)
    if len(cells) < 4:
        raise BadLine(
            f"{quoted(line)} has {counted(len(cells), 'field')}",
            "Give user, product, rating and text, with two tabs between them",
        )
    cells[3] = _SENTENCE_END.sub("\n", cells[3]).strip()
    names = ("user", "product", "label", "text")
    return {name: cell or None for name, cell in zip(names, cells, strict=True)}
