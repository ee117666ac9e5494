"""Which words stand near which: word vectors, a graph's communities, and sentences."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
from graspologic_native import leiden_csr
from scipy import sparse
from sentencex import segment
from sklearn.utils.extmath import randomized_svd

from textprior.features.counting import count_matrix
from textprior.groups.members import WordGroups, from_pairs, from_texts
from textprior.inference.tokens import Tokens

_MOST_TOKENS = 5_000_000  # enough for the frequent words, and it bounds time and memory
# sentencex reads a single line break as a space, which suits wrapped text. A break after a closing
# mark ends a sentence in any text, and is the only sign of one where all is in lower case.
_SURE_END = re.compile(r"(?<=[.!?])[\"')\] \t\r]{0,8}\n|(?<=[。！？।])")


def cooccurrences(tokens: Tokens, window: int) -> sparse.csr_array:
    """Count how often two different words are at most `window` apart, as a symmetric matrix."""
    tokens = tokens.sample(_MOST_TOKENS)
    ids, rows, shape = tokens.ids, tokens.rows, (len(tokens.words), len(tokens.words))
    total = sparse.csr_array(shape, dtype=np.float32)
    for step in range(1, window + 1):
        near = (rows[:-step] == rows[step:]) & (ids[:-step] != ids[step:])
        total += count_matrix(ids[:-step][near], ids[step:][near], shape)
    return sparse.csr_array(total + total.T)


def learn_vectors(tokens: Tokens, *, dim: int = 100, window: int = 5, seed: int = 0) -> np.ndarray:
    """Return (words, at most `dim`) vectors: U·√S of the positive pointwise mutual information.

    PPMI = max(0, log(p(context | word) / q(context))), where q ∝ count^0.75 keeps rare contexts
    from ruling (Levy, Goldberg and Dagan, TACL 2015). A word that is always alone gets zeros.
    """
    matrix = cooccurrences(tokens, window)
    if not matrix.nnz:
        return np.zeros((len(tokens.words), 1), np.float32)
    totals = matrix.sum(axis=1)
    contexts = totals**0.75 / np.sum(totals**0.75)
    expected = np.repeat(totals, np.diff(matrix.indptr)) * contexts[matrix.indices]
    matrix.data = np.log(matrix.data / expected).clip(min=0)
    matrix.eliminate_zeros()
    left, values, _ = randomized_svd(matrix, min(dim, len(totals)), n_iter=2, random_state=seed)
    return left * np.sqrt(values) * (np.diff(matrix.indptr) > 0)[:, None]


def graph_groups(tokens: Tokens, *, window: int = 3, seed: int = 0) -> WordGroups:
    """Return the communities of the graph that joins words at most `window` apart.

    Leiden, a refinement of the paper's Louvain, maximises their modularity. An edge weighs as many
    times as its words meet. The groups do not overlap, and a word that meets no other is in none.
    """
    graph = cooccurrences(tokens, window)
    joined = np.flatnonzero(np.diff(graph.indptr))
    if not len(joined):
        return []
    graph = graph[joined][:, joined]
    edges = graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data.astype(float)
    _, community = leiden_csr(*edges, len(joined), seed=seed)
    return from_pairs(np.array([community[node] for node in range(len(joined))]), joined)


def sentence_groups(texts: Iterable[str], index: Mapping[str, int]) -> WordGroups:
    """Return the distinct words of each sentence as a group (Yogatama and Smith, ICML 2014)."""
    return from_texts(split_sentences(texts), index)


def split_sentences(texts: Iterable[str]) -> list[str]:
    """The sentences of all the texts, in order. None is blank."""
    pieces = (piece for text in texts for piece in _SURE_END.split(text))
    sentences = (sentence.strip() for piece in pieces for sentence in segment("en", piece))
    return [sentence for sentence in sentences if sentence]
