import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.every_set import difference
from benchmarks.linear_peer import CharacterCounts, LinearPeer, label_lists, matches, micro_f1


def test_character_counts_are_scikit_learns():
    texts = ["A lamp, a lamp!", "lamps\nand amps", ""]
    expected = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit_transform(texts)
    assert np.array_equal(CharacterCounts(texts).transform(texts).toarray(), expected.toarray())


def test_the_search_finds_the_features_that_tell_the_label():
    def table(seed):
        stems = np.random.default_rng(seed).integers(10**6, size=60)
        labels = np.resize(["ing", "tion", "ness"], 60)
        texts = [f"the w{stem}{ending}" for stem, ending in zip(stems, labels, strict=True)]
        return pl.DataFrame({"text": texts, "label": labels})

    peer = LinearPeer(table(0)).fit(table(1))
    assert peer.setting.features == "characters"
    assert micro_f1(matches(peer.predict(table(2)), label_lists(table(2)))) == 1


def test_the_error_of_a_difference_is_that_of_paired_rows():
    first, second = np.random.default_rng(0).random((2, 400)) < [[0.8], [0.7]]
    points, error = difference(*([[right, 1] for right in one] for one in (first, second)))
    paired = 100 * (first.astype(float) - second)
    np.testing.assert_allclose([points, error], [paired.mean(), paired.std() / 20])
