"""The text columns of each row as one sequence of the encoder's tokens, here called pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from textprior.inference.tokens import Tokens, token_spans
from textprior.neural.bilstm.vocabulary import kept
from textprior.runtime.errors import warn

SEPARATOR = -1  # between two columns
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class WordPieces:
    """Where the pieces that are read of one text lie among its words.

    spans: (words, 2), as `token_spans` gives them. owners: (pieces,) each piece's word.
    """

    spans: np.ndarray
    owners: np.ndarray

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum over each word's pieces, (words,)."""
        return np.bincount(self.owners, weights, len(self.spans))[: len(self.spans)].astype(float)


@dataclass(frozen=True)
class PieceReader:
    """room: the most pieces of a row. Its columns share them, and a long one keeps both ends."""

    tokenizer: Tokenizer
    room: int

    def read(self, columns: Sequence[Any]) -> tuple[Tokens, np.ndarray]:
        """Return the pieces that are read, and how many of each row's are not."""
        parts, lengths, cut = [np.zeros(0, np.int32)], [0], []
        for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
            blocks = (list(column[start : start + _ROWS_AT_ONCE]) for column in columns)
            encoded = [
                self.tokenizer.encode_batch_fast(b, add_special_tokens=False) for b in blocks
            ]
            for row in zip(*encoded, strict=True):
                masks = self._masks([len(text) for text in row])
                ids = [
                    np.array([SEPARATOR, *text.ids], np.int32)[np.append(True, mask)]
                    for text, mask in zip(row, masks, strict=True)
                ]
                parts.append(np.concatenate(ids)[1:])
                lengths.append(len(parts[-1]))
                cut.append(sum(int((~mask).sum()) for mask in masks))
        return Tokens([], np.concatenate(parts), np.cumsum(lengths)), np.array(cut, np.int64)

    def words(self, row: Sequence[str], token_rules: int) -> list[WordPieces]:
        """Return the words and pieces of each text of one row."""
        encoded = [self.tokenizer.encode(text, add_special_tokens=False) for text in row]
        masks, found = self._masks([len(text) for text in encoded]), []
        for text, pieces, mask in zip(row, encoded, masks, strict=True):
            spans = token_spans(text, token_rules)
            ends = np.array([end for _, end in pieces.offsets], np.int64)[mask]
            found.append(WordPieces(spans, np.maximum(np.searchsorted(spans[:, 0], ends) - 1, 0)))
        return found

    def _masks(self, lengths: list[int]) -> list[np.ndarray]:
        """Return which pieces of each column are read. A short column leaves room to others."""
        left = max(0, self.room - (len(lengths) - 1))
        quotas: dict[int, int] = {}
        for column in sorted(range(len(lengths)), key=lengths.__getitem__):
            quotas[column] = min(lengths[column], left // (len(lengths) - len(quotas)))
            left -= quotas[column]
        return [kept(np.arange(size), size, quotas[column]) for column, size in enumerate(lengths)]


def cut_share(texts: Tokens, cut: np.ndarray) -> float:
    return float(cut.sum() / max(1, cut.sum() + np.sum(texts.ids != SEPARATOR)))


def report_cut(texts: Tokens, cut: np.ndarray, fix: str) -> None:
    if cut.any():
        warn(
            f"{np.count_nonzero(cut):,} of {len(cut):,} rows have more than the "
            f"{texts.lengths.max():,} tokens that the encoder reads, so their middles are cut: "
            f"{cut_share(texts, cut):.1%} of all tokens. {fix}"
        )
