"""Word groups as columns and as a sparse matrix, and those that the user gives as words."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from textprior.inference.tokens import tokenize
from textprior.runtime.errors import InputError

WordGroups = list[np.ndarray]
"""For each group, the ascending columns of its words. None is empty; they may overlap."""
_ADVICE = (
    'Give lists of words, such as [["good", "great"], ["bad", "poor"]], or the path of a text '
    "file with one group a line."
)


def from_matrix(members: sparse.sparray) -> WordGroups:
    """Return the stored columns of each row of a (groups, words) matrix, without empty rows."""
    rows = sparse.csr_array(members)
    rows.sum_duplicates()
    return [group for group in np.split(rows.indices, rows.indptr[1:-1]) if len(group)]


def to_matrix(groups: WordGroups, n_words: int) -> sparse.csr_array:
    """Return a (groups, words) matrix of indicators."""
    pointers = np.cumsum([0, *map(len, groups)])
    columns = np.concatenate([np.zeros(0, np.int32), *groups])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, pointers), shape=(len(groups), n_words))


def from_pairs(owners: np.ndarray, words: np.ndarray) -> WordGroups:
    """Return the groups in which `words[i]` belongs to group `owners[i]`."""
    if not len(words):
        return []
    return from_matrix(sparse.coo_array((np.ones(len(words), np.float32), (owners, words))))


def from_texts(texts: Sequence[str], index: Mapping[str, int]) -> WordGroups:
    """Return one group for each text that has words in `index`."""
    tokens = tokenize(texts)
    columns = tokens.lookup(index)[tokens.ids]
    return from_pairs(tokens.rows[columns >= 0], columns[columns >= 0])


def strongest(scores: np.ndarray, count: int) -> sparse.csr_array:
    """Keep each row's `count` highest scores that are above zero. Ties go to the first."""
    # The count-th highest of a few slices' maxima is a cheap floor under the wanted scores.
    # Partitioning whole rows takes several times as long, and far longer where many scores tie.
    height, width = scores.shape
    slices = min(width, 32 * count)
    maxima = scores[:, : width - width % slices].reshape(height, -1, slices).max(axis=1)
    floor = np.sort(maxima, axis=1)[:, -min(count, slices), None].clip(min=1e-30)
    rows, columns = np.divmod(np.flatnonzero(scores >= floor), width)
    return highest(sparse.coo_array((scores[rows, columns], (rows, columns)), scores.shape), count)


def highest(scores: sparse.sparray, count: int) -> sparse.csr_array:
    """Keep each row's `count` highest stored scores. Ties go to the first."""
    cells = scores.tocoo()
    order = np.lexsort((-cells.data, cells.row))
    rows = cells.row[order]
    best = order[np.arange(len(order)) - np.searchsorted(rows, rows) < count]
    return sparse.csr_array((cells.data[best], (cells.row[best], cells.col[best])), scores.shape)


def read_word_lists(source: Any) -> list[list[str]]:
    """Return lists of words, given as such or as a UTF-8 file with one group a line."""
    if isinstance(source, str | os.PathLike):
        try:
            lines = Path(source).read_text("utf-8-sig").splitlines()
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. {_ADVICE}") from error
        except UnicodeError as error:
            raise InputError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error
        source = [re.findall(r"[^\s,，、]+", line) for line in lines]
    if not isinstance(source, Sequence | np.ndarray):
        raise InputError(f"word_groups is a {type(source).__name__}. {_ADVICE}")
    for number, group in enumerate(source, start=1):
        listed = isinstance(group, list | tuple | set | frozenset | np.ndarray)
        if not listed or not all(isinstance(word, str) for word in group):
            raise InputError(f"Group {number} of word_groups is not a list of words. {_ADVICE}")
    lists = [sorted(group) for group in source if len(group)]
    if not lists:
        raise InputError(f"word_groups holds no words. {_ADVICE}")
    return lists


def custom_groups(lists: Iterable[Iterable[str]], index: Mapping[str, int]) -> WordGroups:
    """Return the columns, by `index`, of each list's words, which are tokenized as texts are."""
    return from_texts([" ".join(words) for words in lists], index)
