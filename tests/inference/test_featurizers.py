from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.inference.engines import engine  # noqa: F401
from textprior.features.counting import inverse_frequency, to_scipy
from textprior.features.vocabulary import fit_characters, fit_phrases, fit_words, with_words
from textprior.inference import sparse as sparse_module
from textprior.inference.categories import Categories
from textprior.inference.fast.feature_table import BucketIndex
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.words import Emphasis, GappedPairs, Triples
from textprior.inference.hashing import SIZES, gram_hashes, gram_hashes_of_word
from textprior.inference.keys import KeyIndex
from textprior.inference.schema import Schema
from textprior.inference.sparse import SparseMatrix
from textprior.inference.tokens import tokenize

pytestmark = pytest.mark.usefixtures("engine")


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


@pytest.mark.parametrize("keys", [0, 1, 1_023, 1_024, 140_000])
@pytest.mark.parametrize("bucket", [1, 8])
def test_bucket_index_equals_a_dict(keys, bucket):
    mixed = np.random.default_rng(0).integers(2**64, size=keys + 500, dtype=np.uint64)
    mixed[: min(keys, 20)] |= np.uint64(2**64 - 2**40)  # a crowd in the last slot
    assert sorted(BucketIndex(mixed[:keys], bucket).find(mixed)) == list(range(keys))


def test_a_words_hashes_are_those_of_its_ngrams():
    words = ["a", "ab", "banana", "好😀\U0010ffff", "x" * 29 + "yz", "a b"]
    hashes, pointers = gram_hashes(words)
    for word, start, end in zip(words, pointers, pointers[1:], strict=False):
        padded, expected = f" {word[:30]} ", set()
        for gram in (padded[i : i + n] for n in SIZES for i in range(len(padded) - n + 1)):
            powers = enumerate(reversed(gram), start=1)
            expected.add(sum(ord(c) * 0x9E3779B97F4A7C15**n for n, c in powers) % 2**64 >> 32)
        assert gram_hashes_of_word(word) == set(hashes[:, start:end].flat) - {-1} == expected


def test_tfidf_equals_scikit_learn():
    train, new = texts(0), texts(1, words=15)
    train += [f"{text} {text}" for text in train] + [f"{text} w0 {text}" for text in train]
    grams = fit_words("text", tokenize(train), 1000)
    grams = replace(grams, weighting="tfidf", idf=inverse_frequency(grams.counts(tokenize(train))))
    ours = grams.transform(Schema.of("text").dataset(new)).values
    peer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit(train)
    columns = [peer.vocabulary_[grams.name(column)] for column in range(len(grams))]
    assert len(columns) == len(peer.vocabulary_)
    np.testing.assert_allclose(ours.toarray(), peer.transform(new)[:, columns].toarray(), atol=1e-6)


def test_more_words_leave_the_pairs_as_they_were():
    wider = with_words(fit_words("text", tokenize(["a b c", "c a b c"]), 100), ["z", "a"])
    names = [wider.name(column) for column in np.flatnonzero(wider.has_name)]
    assert names == [*"cab", "a b", "b c"]
    assert wider.counts(tokenize(["z a b"])).toarray().tolist() == [[0, 1, 1, 1, 1, 0]]


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("opening", [1.0, 2.0])
def test_emphasis_equals_a_plain_count(repeats, opening):
    def amounts(text, size):
        def grams(words):
            return [" ".join(words[at : at + size]) for at in range(len(words) - size + 1)]

        early = grams(text.strip().split("\n")[0].split()[:20])
        return {
            gram: (1 + repeats * np.log(count)) * (opening if gram in early else 1)
            for gram, count in Counter(grams(text.split())).items()
        }

    new = [a + " \n"[len(a) % 2] + f"{b} {a}" for a, b in zip(texts(1, 15), texts(2), strict=True)]
    words = fit_words("text", tokenize(texts(0)), 1000)
    found = replace(words, emphasis=Emphasis(repeats, opening)).weighted(tokenize(new)).toarray()
    for text, row in zip(new, found, strict=True):
        singles = amounts(text, 1)
        norm, both = np.linalg.norm(list(singles.values())) or 1, singles | amounts(text, 2)
        expected = [both.get(words.name(column), 0) / norm for column in range(len(words))]
        np.testing.assert_allclose(row, expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [Triples, GappedPairs])
def test_phrases_equal_a_plain_count(kind):
    def found(text):
        words = text.split()
        return Counter(
            tuple(words[start + offset] for offset in shape)
            for shape in kind.shapes
            for start in range(len(words) - shape[-1])
        )

    train, new = texts(0), texts(1, words=15)
    tokens, other = tokenize(train), tokenize(new)
    words = fit_words("text", tokens, 1000)
    index = {word: number for number, word in enumerate(words.lexicon.named)}
    holders = Counter(phrase for text in set(train) for phrase in found(text))
    kept = [phrase for phrase, count in holders.items() if count > 1]
    kept.sort(key=lambda phrase: [index[word] for word in phrase])
    phrases = fit_phrases(kind, words, tokens, 10_000)
    counts = phrases.counts(other)
    assert counts.toarray().tolist() == [[row[p] for p in kept] for row in map(found, new)]


def test_words_share_the_character_ngrams_that_they_have_in_common():
    def grams(word):
        padded = f" {word} "
        return {padded[i : i + n] for n in SIZES for i in range(len(padded) - n + 1)}

    words = ["banana", "bandana", "a", "naïve", "naive", "________"]
    tokens = tokenize(words)
    characters = fit_characters(fit_words("text", tokens, 100), tokens, 1000)
    presence = to_scipy(characters.of_words(words))
    shared = [[len(grams(first) & grams(second)) for second in words] for first in words]
    assert (presence @ presence.T).toarray().tolist() == shared


def test_a_rows_known_ids_have_unit_length():
    categories = Categories.fit([["a"], [], ["b", "a"]])
    cells = [["b"], [], ["new"], ["new", "b", "a"]]
    data = Schema.of("text", "tag").dataset({"text": [""] * 4, "tag": cells})
    found = Category("tag", categories).transform(data).values.toarray()
    np.testing.assert_allclose(found**2, [[0, 1], [0, 0], [0, 0], [0.5, 0.5]], atol=1e-6)
    assert categories.unseen(data.fields["tag"]).tolist() == [False, True, True, False]


@pytest.mark.parametrize("at_once", [20, 10**6])
@pytest.mark.parametrize("density", [0, 0.05, 0.5])
def test_sparse_products_are_scipys(at_once, density, monkeypatch):
    monkeypatch.setattr(sparse_module, "_PRODUCTS_AT_ONCE", at_once)
    theirs = [
        sparse.random_array(shape, density=density, format="csr", dtype=np.float32, rng=0)
        for shape in ((30, 20), (20, 7))
    ]
    left, right = (SparseMatrix(one.data, one.indices, one.indptr, one.shape) for one in theirs)
    for table in (right, right.toarray()):
        np.testing.assert_allclose(left @ table, (theirs[0] @ theirs[1]).toarray(), atol=1e-5)
