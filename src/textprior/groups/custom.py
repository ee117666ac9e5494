"""Groups that the user gives as lists of words."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from textprior.groups.members import WordGroups, from_texts
from textprior.runtime.errors import InputError

_ADVICE = (
    'Give lists of words, such as [["good", "great"], ["bad", "poor"]], or the path of a text '
    "file with one group a line."
)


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
