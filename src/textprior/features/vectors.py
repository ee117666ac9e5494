"""Pretrained word vectors: GloVe, word2vec text and binary, and fastText's .vec."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from textprior.inference.folding import normalize
from textprior.inference.tokens import fold
from textprior.runtime.errors import InputError, warn
from textprior.table.options import MAX_VECTOR_DIMENSIONS, check_row_length
from textprior.table.source import Source, open_source

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")
_BOM = b"\xef\xbb\xbf"
_HEADER = re.compile(rb"\s*([0-9]{1,12})[ \t]+([0-9]{1,12})[ \t]*(?:\r\n|\r|\n)")
_NUMBER = re.compile(rb"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_CONTRACTION = re.compile(r"(.+)(n't|'(?:s|m|d|re|ve|ll))")
_ADVICE = "Give GloVe, word2vec or .vec vectors: a word, then its numbers."
_POOR_COVERAGE = 0.1
_PARSE_ROWS = 5_000

# A word as the file spells it, and its numbers, not yet parsed.
Entry = tuple[bytes, bytes]


@dataclass(frozen=True)
class WordVectors:
    """words: n words. matrix: float32 (n, dimensions), zero where absent. found: bool (n,)."""

    words: list[str]
    matrix: np.ndarray
    found: np.ndarray

    @property
    def coverage(self) -> float:
        """The share of the words that the file has."""
        return float(self.found.mean()) if len(self.found) else 1.0


def read_vectors(
    path: str | os.PathLike[str], words: Sequence[str] | None = None, limit: int | None = None
) -> WordVectors:
    """The vectors of `words`, which are tokens, then of others among the file's first `limit`.

    A word takes the vector of its exact spelling, or else of the first that folds to it. GloVe has
    `do` and `n't` for `don't`, which takes their mean. With neither `words` nor `limit`, the whole
    file is read.
    """
    asked = [] if words is None else list(words)
    slots = {word: slot for slot, word in enumerate(dict.fromkeys(asked))}
    distinct = len(slots)
    contractions = {word: parts for word in slots if (parts := _contracted(word))}
    for part in chain.from_iterable(contractions.values()):
        slots.setdefault(part, len(slots))
    listed = set(range(distinct))  # the parts of contractions need not be
    extra = limit if limit is not None else np.inf if words is None else 0
    exact: dict[int, bool] = {}
    with open_source(path) as source:
        dimensions, entries, parse = _open(source)
        parsed: list[tuple[list[int], np.ndarray]] = []
        pending: dict[int, bytes] = {}

        def flush() -> None:
            if pending:
                parsed.append((list(pending), _finite(parse(list(pending.values())), source.name)))
                pending.clear()

        for position, (token, numbers) in enumerate(entries):
            if position >= extra and words is None:
                break
            # word2vec cuts long tokens at a byte count, which may be inside a character.
            spelling = normalize("NFC", token.decode(errors="replace"))
            word = spelling if spelling in slots else fold(spelling)
            if position < extra:
                listed.add(slots.setdefault(word, len(slots)))
            slot = slots.get(word)
            if slot is None or (slot in exact and (exact[slot] or word != spelling)):
                continue
            exact[slot], pending[slot] = word == spelling, numbers
            if len(pending) == _PARSE_ROWS:
                flush()
        flush()
    matrix = np.zeros((len(slots), dimensions), dtype=np.float32)
    for rows, block in parsed:
        matrix[rows] = block
    found = np.zeros(len(slots), dtype=bool)
    found[list(exact)] = True
    for word, parts in contractions.items():
        rows = [slots[part] for part in parts]
        if not found[slots[word]] and found[rows].all():
            matrix[slots[word]], found[slots[word]] = matrix[rows].mean(axis=0), True
    if distinct and found[:distinct].mean() < _POOR_COVERAGE:
        warn(
            f"{source.name} has vectors for only {found[:distinct].sum():,} of {distinct:,} "
            "words. Check that they are for the language of the texts."
        )
    everything = asked + [
        word for word, slot in slots.items() if slot >= distinct and slot in listed
    ]
    rows = [slots[word] for word in everything]
    return WordVectors(everything, matrix[rows], found[rows])


def _contracted(word: str) -> tuple[str, ...]:
    """The two tokens that the Penn Treebank makes of a contraction; none for another word."""
    match = _CONTRACTION.fullmatch(word)
    return match.groups() if match else ()


def _open(source: Source) -> tuple[int, Iterator[Entry], Callable[[list[bytes]], np.ndarray]]:
    """The dimensions, the entries, and the function that parses their numbers."""
    name = source.name
    if source.head.startswith(_FASTTEXT_MAGIC):
        raise InputError(f"{name} is a fastText .bin model. Use the .vec file that comes with it.")
    if source.head.startswith(b"PK\x03\x04"):
        raise InputError(f"{name} is a zip archive. Unpack it and give one file of vectors.")
    head = next(source.blocks).removeprefix(_BOM)
    header = _HEADER.match(head)
    body = head[header.end() :] if header else head
    blocks = chain([body], source.blocks)
    first = next(iter(body.lstrip().splitlines()), b"").split()
    numbers = next((n for n, f in enumerate(first[:0:-1]) if not _NUMBER.fullmatch(f)), None)
    numbers = max(len(first) - 1, 0) if numbers is None else numbers
    dimensions = int(header[2]) if header else numbers
    if not dimensions or not first:
        raise InputError(f"{name} does not start with a word vector. {_ADVICE}")
    if dimensions > MAX_VECTOR_DIMENSIONS:
        raise InputError(
            f"{name} has {dimensions:,} dimensions, past the limit of {MAX_VECTOR_DIMENSIONS:,}."
        )
    if header and numbers < dimensions and not _is_text(body, dimensions):
        entries = _counted(_binary_entries(blocks, dimensions, name), int(header[1]), name)
        return dimensions, entries, lambda rows: _parse_binary(rows, dimensions)
    entries = _text_entries(blocks, dimensions, name, 1 if header else 0)
    if header:
        entries = _counted(entries, int(header[1]), name)
    return dimensions, entries, lambda rows: _parse_text(rows, dimensions, name)


def _is_text(body: bytes, dimensions: int) -> bool:
    """Whether a file whose first vector is not all numbers is text all the same."""
    after_word = body.lstrip().partition(b" ")[2][: 4 * dimensions]
    return dimensions > 3 and after_word.isascii() and b"\0" not in after_word


def _text_entries(
    blocks: Iterator[bytes], dimensions: int, name: str, line: int
) -> Iterator[Entry]:
    rest = b""
    for block in chain(blocks, [b"\n\n"]):
        lines = (rest + block.replace(b"\t", b" ")).splitlines(keepends=True)
        rest = lines.pop() if lines else b""
        check_row_length(len(rest), name, line + len(lines) + 1)
        for text in lines:
            line += 1
            text = text.rstrip()
            if text.count(b" ") == dimensions:
                word, _, numbers = text.partition(b" ")
                yield word, numbers
            elif text:
                yield _irregular_entry(text, dimensions, f"{name}, line {line:,}")


def _irregular_entry(text: bytes, dimensions: int, place: str) -> Entry:
    """A word with spaces in it, or columns padded with them."""
    fields = text.split()
    word = fields[:-dimensions]
    # One number too many could be a word such as `route 66`; more is another vector size.
    if not word or (len(word) > 2 and all(map(_NUMBER.fullmatch, word[1:]))):
        raise InputError(
            f"{place}: expected a word and {dimensions} numbers, but found {len(fields)} fields. "
            "The file may be cut off or mix two kinds of vectors. Copy it again."
        )
    return b" ".join(word), b" ".join(fields[-dimensions:])


def _binary_entries(blocks: Iterator[bytes], dimensions: int, name: str) -> Iterator[Entry]:
    rest, size = b"", 4 * dimensions
    for block in blocks:
        data, start = rest + block, 0
        while (space := data.find(b" ", start)) >= 0 and space + size < len(data):
            yield data[start:space].lstrip(b"\r\n"), data[space + 1 : space + 1 + size]
            start = space + 1 + size
        rest = data[start:]
        check_row_length(len(rest), name, 2)


def _counted(entries: Iterator[Entry], promised: int, name: str) -> Iterator[Entry]:
    count = 0
    for entry in entries:
        count += 1
        yield entry
    if count < promised:
        raise InputError(
            f"{name} is cut off: its first line promises {promised:,} words, and it has "
            f"{count:,}. Copy it again, or correct that line if you shortened it on purpose."
        )


def _parse_binary(rows: list[bytes], dimensions: int) -> np.ndarray:
    return np.frombuffer(b"".join(rows), "<f4").reshape(-1, dimensions)


def _parse_text(rows: list[bytes], dimensions: int, name: str) -> np.ndarray:
    """One number a line is the shape that polars parses fastest."""
    try:
        numbers = pl.read_csv(
            b" ".join(rows).replace(b" ", b"\n"),
            has_header=False,
            schema={"number": pl.Float32},
            quote_char=None,
        )
        return numbers.to_series().to_numpy().reshape(len(rows), dimensions)
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"{name} has a vector that is not all numbers. {_ADVICE}") from error


def _finite(matrix: np.ndarray, name: str) -> np.ndarray:
    if not np.isfinite(matrix).all():
        raise InputError(f"{name} has a vector with a missing or infinite number. Copy it again.")
    return matrix
