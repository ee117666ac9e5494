"""One group for each training sentence (Yogatama and Smith, ICML 2014)."""

from collections.abc import Iterable, Mapping

from textprior.features.sentences import split_sentences
from textprior.features.tokens import tokenize
from textprior.groups.members import WordGroups, from_pairs


def sentence_groups(texts: Iterable[str], index: Mapping[str, int]) -> WordGroups:
    """The columns, by `index`, of each sentence's words. A repeated word counts once."""
    tokens = tokenize(split_sentences(texts))
    columns = tokens.lookup(index)[tokens.ids]
    return from_pairs(tokens.rows[columns >= 0], columns[columns >= 0])
