"""One group for each training sentence (Yogatama and Smith, ICML 2014)."""

from collections.abc import Iterable, Mapping

from textprior.features.sentences import split_sentences
from textprior.groups.members import WordGroups, from_texts


def sentence_groups(texts: Iterable[str], index: Mapping[str, int]) -> WordGroups:
    """The columns, by `index`, of each sentence's words. A repeated word counts once."""
    return from_texts(split_sentences(texts), index)
