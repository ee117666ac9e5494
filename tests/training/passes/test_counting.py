from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from textprior.features.counting import training_block
from textprior.features.numbers import fit_number
from textprior.features.vocabulary import fit_characters, fit_words
from textprior.inference.featurizers.base import FeatureBlock, Key
from textprior.inference.schema import Schema
from textprior.inference.tokens import tokenize
from textprior.tasks.demo import synthetic_reviews
from textprior.training.auto.views.bayes import feature_totals
from textprior.training.passes.census import TokenPile
from textprior.training.passes.counts import Counts
from textprior.training.passes.design import spline_basis
from textprior.training.passes.scratch import Scratch
from textprior.training.passes.shards import Shards, packed
from textprior.training.passes.terms import spelling_counts


def counted(X, Y, most):
    total = Counts(most)
    for rows in np.array_split(np.arange(len(X)), 9):
        blocks = {Key("words", "text"): FeatureBlock(sparse.csr_array(X[rows]))}
        total.add(Counts.of(blocks, sparse.csr_array(Y[rows]), np.ones(len(rows)), most))
    return total


def test_counts_are_exact_until_they_are_too_many_and_then_keep_the_large_ones():
    random = np.random.default_rng(0)
    X = (random.random((900, 200)) < np.geomspace(0.9, 0.001, 200)).astype(np.float32)
    Y = np.eye(10, dtype=np.float32)[random.integers(10, size=900)]
    exact = X.T @ Y
    np.testing.assert_array_equal(counted(X, Y, 10_000).table().toarray(), exact)
    bounded = counted(X, Y, 600)
    assert bounded.table().nnz <= 600 < np.count_nonzero(exact)
    np.testing.assert_allclose(bounded.table().toarray()[:20], exact[:20], rtol=0.05)
    np.testing.assert_array_equal(bounded.overall, X.sum(axis=0))


def test_the_counts_of_spelling_are_those_of_its_own_block():
    frame = synthetic_reviews(200)
    data, labels = Schema.of("text").dataset(frame), np.eye(6, dtype="f4")[frame["label"]]
    words = fit_words("text", data.tokens("text"), 10_000)
    chars = fit_characters(words, data.tokens("text"), 10_000)
    totals = feature_totals(training_block(words, data), labels)[: len(words.lexicon)]
    spellings = words.lexicon.spellings(data.tokens("text").words)
    given = spellings, chars, sparse.csr_array(totals), totals.sum(axis=1)
    counts, overall = spelling_counts(*given, np.inf)
    exact = feature_totals(training_block(chars, data), labels)
    np.testing.assert_allclose(counts.toarray(), exact, rtol=1e-4)
    np.testing.assert_allclose(overall, exact.sum(axis=1), rtol=1e-4)
    assert 0 < spelling_counts(*given, counts.nnz / 4)[0].nnz < counts.nnz / 2


def test_a_pile_holds_the_tokens_of_its_parts():
    texts, pile = ["b a b", "", "c a", "d", "e b"], TokenPile()
    pile.add(TokenPile.of(tokenize(texts[:4]).take(np.array([0, 1, 2]))))
    pile.add(TokenPile.of(tokenize(texts[4:])))
    tokens = pile.tokens()
    assert tokens.words == ["b", "a", "c", "e"]
    assert "".join(tokens.words[i] for i in tokens.ids) == "babcaeb"
    assert tokens.lengths.tolist() == [3, 0, 2, 2]


def test_hats_make_no_function_that_the_numbers_block_cannot():
    seconds = np.append(np.random.default_rng(0).random(2_000) * 4e7, np.nan)
    data = Schema.of("text").dataset(["a"] * len(seconds))
    data = replace(data, numbers={"at": seconds}, dates=frozenset(["at"]))
    number = fit_number("at", data)
    block = np.column_stack([number.transform(data).values, np.ones(len(seconds))])
    sparse_form = spline_basis(number, data)
    assert np.diff(sparse_form.indptr).max() == 5
    lift = np.linalg.lstsq(block, sparse_form.toarray(), 1e-6)[0]
    np.testing.assert_allclose(block @ lift, sparse_form.toarray(), atol=1e-3)


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_pass_gives_every_row_once_and_each_window_mixes_the_chunks(tmp_path, jobs):
    sizes = [400, 0, 3, 400, 400, 400]
    shards = Shards("fit", list("abcdef"), sum(sizes), Scratch(tmp_path), 4_000)
    for name, size, first in zip(shards.chunks, sizes, np.cumsum([0, *sizes]), strict=False):
        ones = sparse.csr_array(np.ones((size, 1), np.float32))
        shards.write(name, *packed(np.arange(size), first + np.arange(size), ones, ones))
    stretches = [range(p[0], p[-1] + 1) for p in np.array_split(np.arange(len(shards)), jobs)]
    windows = [
        cells.view(np.float32)[starts + 2]  # the weights, which number the rows
        for stretch in stretches
        for cells, starts in shards.windows(stretch, seed=0, turn=1)
    ]
    assert sorted(np.concatenate(windows)) == list(range(sum(sizes)))
    assert windows[0].min() < 400 and windows[0].max() > 1_203
