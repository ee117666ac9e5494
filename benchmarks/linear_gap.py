"""Why do the paper's groups gain on raw counts? One change at a time, on dev rows.

The start is the paper's protocol on all tokens, punctuation included.
Test rows are never read. Each figure is the dev accuracy of strengths chosen on other dev rows,
because the best of a grid on the rows that chose it flatters the penalties with larger grids.
"""

import sys
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.cache import cached
from benchmarks.common import GLOVE, print_table, read
from textprior.features.counting import inverse_frequency
from textprior.features.vectors import read_vectors
from textprior.groups.cooccurrence import split_sentences
from textprior.groups.members import from_matrix, to_matrix
from textprior.groups.topics import lsi_groups
from textprior.groups.word_vectors import word_vector_groups
from textprior.inference.featurizers.words import tfidf_values
from textprior.inference.tokens import tokenize
from textprior.solver.problem import Groups, Penalty, Problem
from textprior.solver.solve import solve
from textprior.training.linear.tuning import PAPER_GRID

TASKS = ["religion", "computer", "books", "dvd", "electronics", "kitchen"]
GROUPED = ("lsi", "sentence", "word2vec")
PENALTIES = ("lasso", "ridge", *GROUPED)
# A strength of 100 zeroes nearly every weight, and so does an l1 of 10; they are left out for time.
L1_GRID, GROUP_GRID = PAPER_GRID[2:], PAPER_GRID[1:]


@dataclass(frozen=True)
class Variant:
    """penalties: those that the change can affect. rest: the fate of words in no group."""

    penalties: tuple[str, ...] = PENALTIES
    tokens: str = "all"
    values: str = "counts"
    repeats: bool = False
    rest: str = "lasso"
    weighted: bool = False
    shuffled: bool = False
    admm_steps: int = 0


VARIANTS = {
    "None": Variant(),
    "Tokens: no punctuation (the preset)": Variant(tokens="words"),
    "Tokens: split at spaces": Variant(tokens="spaces"),
    "Repeated words count repeatedly": Variant(("sentence",), repeats=True),
    "Groups weighted by root of size": Variant(GROUPED, weighted=True),
    "Words in no group: each its own group": Variant(("lsi", "word2vec"), rest="alone"),
    "Words in no group: dropped": Variant(("lsi", "word2vec"), rest="dropped"),
    "Words in no group: almost unpenalised": Variant(("lsi", "word2vec"), rest="free"),
    "Words dealt to groups at random": Variant(GROUPED, shuffled=True),
    "ADMM, ρ tuned, 1 iteration": Variant(GROUPED, admm_steps=1),
    "ADMM, ρ tuned, 5 iterations": Variant(GROUPED, admm_steps=5),
    "Binary counts": Variant(values="binary"),
    "log(1 + count)": Variant(values="log"),
    "Rows of unit length, tf-idf": Variant(values="tfidf"),
    "Count ÷ root of the word's total": Variant(("ridge",), values="rarity"),
}


def token_lists(texts, kind):
    if kind == "spaces":
        return [text.lower().split() for text in texts]
    tokens = tokenize(texts)
    words = np.array(tokens.words, dtype=object)[tokens.ids]
    lists = np.split(words, tokens.pointers[1:-1])
    return [[word for word in text if kind == "all" or word[0].isalnum()] for text in lists]


@cache
def counted(name, kind):
    """(counter, train counts, dev counts, train labels, dev labels)"""
    train, dev = read(name, "train"), read(name, "dev")
    counter = CountVectorizer(analyzer=list, dtype=np.float32)
    counts = sparse.csr_array(counter.fit_transform(token_lists(train["text"], kind)))
    held = sparse.csr_array(counter.transform(token_lists(dev["text"], kind)))
    labels = [(part["label"] == train["label"][0]).to_numpy() for part in (train, dev)]
    return counter, counts, held, *labels


@cache
def members(name, kind, penalty):
    """(groups, words): how often each word is in each group."""
    counter, counts, *_ = counted(name, kind)
    if penalty == "sentence":
        sentences = split_sentences(read(name, "train")["text"])
        return sparse.csr_array(counter.transform(token_lists(sentences, kind)))
    if penalty == "lsi":
        return to_matrix(lsi_groups(counts), counts.shape[1])
    vectors = read_vectors(GLOVE, list(counter.get_feature_names_out())).matrix
    return to_matrix(word_vector_groups(vectors), counts.shape[1])


def rescaled(counts, train, values):
    if values == "tfidf":
        # Kept at the mean length of a binary row, so that the paper's grid still spans the optimum.
        length = np.sqrt(np.diff(train.indptr)).mean()
        values = tfidf_values(counts, inverse_frequency(train)) * np.float32(length)
        return sparse.csr_array((values, counts.indices, counts.indptr), counts.shape)
    if values == "rarity":  # under ridge, the same as a penalty that grows with a word's total
        return counts @ sparse.diags_array(train.sum(axis=0) ** -0.5)
    return {"counts": counts, "binary": counts.sign(), "log": counts.log1p()}[values]


def grouped(name, variant, penalty):
    """The groups, and a factor for each column."""
    matrix = members(name, variant.tokens, penalty)
    if variant.shuffled:  # each word stays in as many groups, and each group keeps about its size
        columns = np.random.default_rng(0).permutation(matrix.indices)
        matrix = sparse.csr_array((matrix.data.copy(), columns, matrix.indptr.copy()), matrix.shape)
    lists = from_matrix(matrix)
    if variant.repeats:
        times = matrix.data.astype(int)
        ends = np.cumsum(matrix.sum(axis=1).astype(int))[:-1]
        lists = np.split(np.repeat(matrix.indices, times), ends)
    rest = matrix.sum(axis=0) == 0
    if variant.rest == "alone":
        lists += list(np.flatnonzero(rest)[:, None])
    sizes = np.sqrt([len(group) for group in lists])
    # A column 100 times as large pays a hundredth of the l1 for the same effect.
    factors = np.where(rest, {"dropped": 0, "free": 100}.get(variant.rest, 1), 1)
    return Groups.from_lists(lists, sizes if variant.weighted else None), factors


def run(name, variant, penalty):
    """For each setting of the grid: its non-zero weights, and which dev rows it gets right."""
    _, counts, held, y, held_y = counted(name, variant.tokens)
    X, held = (rescaled(part, counts, variant.values) for part in (counts, held))
    if penalty in GROUPED:
        groups, factors = grouped(name, variant, penalty)
        X, held = (part @ sparse.diags_array(factors.astype(np.float32)) for part in (X, held))
        l1s = L1_GRID[-1:] if variant.admm_steps else L1_GRID  # ρ takes the place of l1
        paths = [[Penalty(l1, 0, strength, groups) for strength in GROUP_GRID] for l1 in l1s]
    else:
        paths = [[Penalty(**{"l1" if penalty == "lasso" else "l2": x}) for x in PAPER_GRID]]
    problem, solutions = Problem(X, y, 2), []
    for path in paths:
        if variant.admm_steps:
            admm = partial(solve, problem, solver="admm", max_iter=variant.admm_steps, warn=False)
            solutions += [admm(point, rho=rho) for point, rho in product(path, PAPER_GRID)]
            continue
        start = None
        for point in path:
            start = solve(problem, point, start=start, tol=1e-3, warn=False)
            solutions.append(start)
    right = [(held @ s.coef[:, 0] + s.intercept > 0) == held_y for s in solutions]
    return {
        "nonzero": [int(np.count_nonzero(s.coef)) for s in solutions],
        "correct": ["".join(map(str, hits.astype(int))) for hits in right],
    }


def outcomes(name, label, penalty):
    """(settings, dev rows), sparsest first, so that argmax gives a tie to the sparser."""
    found = cached(
        ("linear_gap", label, name, penalty), partial(run, name, VARIANTS[label], penalty)
    )
    correct = np.array([list(map(int, hits)) for hits in found["correct"]])
    return correct[np.argsort(found["nonzero"], kind="stable")]


def fair_accuracy(correct, folds=5, repeats=40):
    """Each fifth of the rows is scored by the setting that is best on the other four."""
    random, hits = np.random.default_rng(0), 0
    for _ in range(repeats):
        fold = random.permutation(correct.shape[1]) % folds
        for held in range(folds):
            hits += correct[correct[:, fold != held].sum(axis=1).argmax(), fold == held].sum()
    return hits / repeats / correct.shape[1]


def best_accuracy(correct):
    return correct.mean(axis=1).max()


def main(tasks):
    def row(label, accuracy):
        return [
            np.mean([accuracy(outcomes(name, label, penalty)) for name in tasks])
            if penalty in VARIANTS[label].penalties
            else ""
            for penalty in PENALTIES
        ]

    rows = [[label, *row(label, fair_accuracy)] for label in VARIANTS]
    rows.append(["None, but scored on the rows that chose", *row("None", best_accuracy)])
    print_table(["Change", *PENALTIES], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or TASKS)
