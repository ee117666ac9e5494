"""The word groups or the network of a penalty, laid over the columns of a design."""

from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from scipy import sparse

from textprior.features.counting import tfidf, to_scipy
from textprior.features.vectors import WordVectors, read_vectors
from textprior.groups.cooccurrence import graph_groups, learn_vectors, sentence_groups
from textprior.groups.members import WordGroups, custom_groups, read_word_lists, to_matrix
from textprior.groups.topics import lda_groups, lsi_groups
from textprior.groups.word_vectors import word_network, word_vector_groups
from textprior.inference.dataset import Dataset
from textprior.inference.tokens import Tokens
from textprior.runtime.errors import InputError, warn
from textprior.solver.problem import Groups, NetworkPenalty, Penalty
from textprior.training.base import Task
from textprior.training.linear.config import GROUP_PENALTIES, Linear
from textprior.training.linear.design import DesignMatrix

_TFIDF_CLUSTERS = 500


@dataclass(frozen=True)
class GroupSources:
    """What groups are made from beside the rows. Read once, for every split and every machine."""

    vectors: WordVectors | None = None
    word_lists: list[list[str]] | None = None

    @classmethod
    def read(cls, config: Linear, rows: Dataset, task: Task) -> Self:
        words = list(dict.fromkeys(chain(*(rows.tokens(name).words for name in rows.texts))))
        if config._penalty == "word2vec" and task.vectors is not None:
            return cls(vectors=read_vectors(task.vectors, words))
        if config._penalty != "custom":
            return cls()
        lists = read_word_lists(config.word_groups)
        found = len(custom_groups(lists, {word: column for column, word in enumerate(words)}))
        if not found:
            raise InputError(
                "No word of word_groups occurs in the training texts. Check the groups and the "
                "text column."
            )
        if found < len(lists):
            warn(
                f"{len(lists) - found:,} of the {len(lists):,} word groups have no word that "
                "occurs in the training texts, and are left out."
            )
        return cls(word_lists=lists)


@dataclass(frozen=True)
class Structure:
    """What a penalty knows of the features.

    members : (groups, features) indicators, for a group lasso.
    network : The (features, features) matrix P, whose rows average a word's neighbours.
    """

    members: sparse.csr_array | None = None
    network: sparse.csr_array | None = None

    @classmethod
    def build(
        cls, config: Linear, design: DesignMatrix, rows: Dataset, sources: GroupSources, task: Task
    ) -> Self:
        if config._penalty == "network":
            return cls(network=_network(design, rows))
        if config._penalty not in GROUP_PENALTIES:
            return cls()
        corpus = _corpus(design, rows)
        groups = _word_groups(config, corpus, rows, sources, task) if len(corpus.ids) else []
        members = to_matrix(groups, len(corpus.words)) @ _word_columns(design, corpus)
        members.data[:] = 1
        members.sort_indices()
        return cls(members)

    def penalty(self, l1: float, l2: float, group_l2: float) -> Penalty:
        if self.network is not None and group_l2:
            return Penalty(l1, l2, network=NetworkPenalty(self.network, group_l2, 0.0))
        if self.members is not None and self.members.nnz and group_l2:
            groups = Groups(self.members.indptr, self.members.indices)
            return Penalty(l1, l2, group_l2, groups)
        return Penalty(l1, l2)


def _word_groups(
    config: Linear, corpus: Tokens, rows: Dataset, sources: GroupSources, task: Task
) -> WordGroups:
    index = {word: column for column, word in enumerate(corpus.words)}
    match config._penalty:
        case "custom":
            return custom_groups(sources.word_lists or [], index)
        case "sentence":
            return sentence_groups(chain(*rows.texts.values()), index)
        case "lsi":
            counts = to_scipy(corpus.distinct)
            if config.features == "tfidf":
                counts = tfidf(counts)
            return lsi_groups(counts, seed=task.seed)
        case "lda":
            return lda_groups(corpus, seed=task.seed, budget=task.budget.share(0.2))
        case "graph":
            return graph_groups(corpus, seed=task.seed)
    if sources.vectors is None:
        vectors = learn_vectors(corpus, seed=task.seed)
    else:
        places = {word: place for place, word in enumerate(sources.vectors.words)}
        vectors = sources.vectors.matrix[corpus.lookup(places)]
    if config.features == "counts":
        return word_vector_groups(vectors, seed=task.seed)
    # Fewer clusters that do not overlap validate no worse here, and take a tenth of the time.
    return word_vector_groups(vectors, clusters=_TFIDF_CLUSTERS, neighbours=0, seed=task.seed)


def _corpus(design: DesignMatrix, rows: Dataset) -> Tokens:
    """Return every cell of every text column as one text, with only the design's words."""
    index: dict[str, int] = {}
    ids, lengths = [], [np.zeros(1, np.int64)]
    for name, text in design.texts.items():
        tokens = rows.tokens(name)
        spellings = text.lexicon.spellings(tokens.words)
        numbers = {word: index.setdefault(word, len(index)) for word in spellings}
        known = tokens.lookup(numbers)[tokens.ids]
        ids.append(known[known >= 0])
        lengths.append(np.bincount(tokens.rows[known >= 0], minlength=len(tokens)))
    return Tokens(list(index), np.concatenate(ids), np.cumsum(np.concatenate(lengths)))


def _word_columns(design: DesignMatrix, corpus: Tokens) -> sparse.csr_array:
    """Return (words, features), marking each word in each text column. Pairs join no group."""
    words, columns = [], []
    for name, text in design.texts.items():
        numbers = text.lexicon.find(corpus.words)
        words.append(np.flatnonzero(numbers >= 0))
        columns.append(design.spans[name].start + numbers[numbers >= 0])
    cells = np.concatenate(words), np.concatenate(columns)
    shape = len(corpus.words), design.n_features
    return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells), shape=shape)


def _network(design: DesignMatrix, rows: Dataset) -> sparse.csr_array:
    """The words of each text column point to their neighbours, and other features to themselves."""
    blocks = []
    for name, text in design.texts.items():
        words = len(text.lexicon)
        blocks.append(word_network(to_scipy(text.counts(rows.tokens(name)))[:, :words]))
        blocks.append(sparse.eye_array(len(text) - words))
    blocks.append(sparse.eye_array(design.n_features - design.n_text_features))
    return sparse.csr_array(sparse.block_diag(blocks))
