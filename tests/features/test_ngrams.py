from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from textprior.features.categories import Categories
from textprior.features.keys import KeyIndex
from textprior.features.ngrams import WordGrams, inverse_frequency, tfidf
from textprior.features.phrases import SHAPES, Phrases
from textprior.features.spelling import SIZES, CharGrams
from textprior.features.tokens import tokenize


def texts(seed, words=12, rows=400):
    random = np.random.default_rng(seed)
    sizes = random.integers(15, size=rows)
    return [" ".join(f"w{word}" for word in random.integers(words, size=size)) for size in sizes]


@pytest.mark.parametrize("queries", [0, 50, 20_000])
@pytest.mark.parametrize("keys", [0, 1, 3_000])
def test_key_index_equals_a_dict(keys, queries):
    random = np.random.default_rng(0)
    known = np.unique(random.integers(10_000, size=keys)) << 21
    asked = random.integers(10_000, size=queries) << 21
    places = {key: place for place, key in enumerate(known)}
    assert KeyIndex(known).find(asked).tolist() == [places.get(key, -1) for key in asked]


def test_tfidf_equals_scikit_learn():
    train, new = texts(0), texts(1, words=15)
    grams = WordGrams.fit(tokenize(train))
    ours = tfidf(grams.counts(tokenize(new)), inverse_frequency(grams.counts(tokenize(train))))
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(train)
    columns = [peer.vocabulary_[grams.name(column)] for column in range(len(grams))]
    assert len(columns) == len(peer.vocabulary_)
    np.testing.assert_allclose(ours.toarray(), peer.transform(new)[:, columns].toarray(), atol=1e-6)


def test_more_words_leave_the_pairs_as_they_were():
    grams = WordGrams.fit(tokenize(["a b c"]))
    wider = grams.with_words(["z"])
    assert [wider.name(column) for column in range(len(wider))] == [*"abcz", "a b", "b c"]


@pytest.mark.parametrize("kind", SHAPES)
def test_phrases_equal_a_plain_count(kind):
    def found(text):
        words = text.split()
        return Counter(
            tuple(words[start + offset] for offset in shape)
            for shape in SHAPES[kind]
            for start in range(len(words) - shape[-1])
        )

    train, new = texts(0), texts(1, words=15)
    tokens, other = tokenize(train), tokenize(new)
    index = {word: number for number, word in enumerate(tokens.words)}
    kept = [phrase for phrase, count in sum(map(found, train), Counter()).items() if count > 1]
    kept.sort(key=lambda phrase: [index[word] for word in phrase])
    phrases = Phrases.fit(kind, tokens.ids, tokens.rows, 10_000)
    counts = phrases.counts(other.lookup(index)[other.ids], other.rows, len(new))
    assert counts.toarray().tolist() == [[row[p] for p in kept] for row in map(found, new)]


def test_words_share_the_character_ngrams_that_they_have_in_common():
    def grams(word):
        padded = f" {word} "
        return {padded[i : i + n] for n in SIZES for i in range(len(padded) - n + 1)}

    words = ["banana", "bandana", "a", "naïve", "naive", "________"]
    presence = CharGrams.fit(words, np.full(len(words), 2), 1000).presence(words)
    shared = [[len(grams(first) & grams(second)) for second in words] for first in words]
    assert (presence @ presence.T).toarray().tolist() == shared


@pytest.mark.parametrize("copies", [1, 100])
def test_categories_average_their_known_ids(copies):
    categories = Categories.fit(pl.Series([["a"], [], ["b", "a"]]))
    column = pl.Series([["b"], [], ["new"], ["new", "b", "a"]] * copies)
    expected = [[0, 1], [0, 0], [0, 0], [0.5, 0.5]] * copies
    assert categories.matrix(column, mean=True).toarray().tolist() == expected
    assert categories.unseen(column).tolist() == [False, True, True, False] * copies
