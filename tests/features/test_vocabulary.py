import numpy as np

from textprior.features.vocabulary import fit_characters, fit_phrases, fit_words
from textprior.inference.featurizers.words import Triples
from textprior.inference.hashing import gram_hashes_of_word, word_hashes
from textprior.inference.lexicon import Lexicon
from textprior.inference.tokens import tokenize


def names(words):
    return [words.name(feature) for feature in np.flatnonzero(words.has_name)]


def test_words_of_several_texts_are_named_by_frequency_and_not_in_the_order_of_a_text():
    words = fit_words("text", tokenize(["my own secret is out", "out is my my way"]), 100)
    assert names(words) == ["my", "is", "out"]
    assert (words.lexicon.find(["own", "secret", "way"]) >= 3).all()
    assert words.lexicon.find(["secrets"]) == -1


def test_copies_count_as_one_text():
    tokens = tokenize(["red big door red big door", "RED big  door red big door", "door big red"])
    words = fit_words("text", tokens, 100)
    assert names(words) == ["big", "door", "red"]
    assert not len(fit_phrases(Triples, words, tokens, 100))


def test_a_stock_text_keeps_its_pairs_and_numbers_but_names_no_word_of_its_own():
    words = fit_words("text", tokenize(["not good 4711"] * 20 + ["good , not bad"]), 100)
    assert names(words) == ["good", "not", "not good"]
    assert words.lexicon.find(["4711"]) >= 0


def test_a_number_of_one_text_is_left_out():
    tokens = tokenize(["pin 4711 de893704 mp3 2024", "in 2024"])
    asked = ["4711", "de893704", "mp3", "2024"]
    known = fit_words("text", tokens, 100).lexicon.find(asked) >= 0
    assert known.tolist() == [False, False, True, True]
    assert (fit_words("text", tokens, 100, keep_numbers=True).lexicon.find(asked) >= 0).all()


def test_in_a_large_table_no_word_of_one_text_has_ngrams_of_its_own():
    filler = [f"the usual words {'so ' * (row % 150)}" for row in range(200)]
    tokens = tokenize([*filler, "zyxqkj zyxqkj"])
    known = set(fit_characters(fit_words("text", tokens, 100), tokens, 1000).index.keys.tolist())
    assert gram_hashes_of_word("usual") <= known
    assert not gram_hashes_of_word("zyxqkj") & known


def test_a_lexicon_finds_few_words_as_it_finds_many():
    lexicon = Lexicon(["a", "b"], np.sort(word_hashes(["é", "\ud83d", "long" * 9])))
    words = ["b", "new", "long" * 9, "é", "a", "\ud83d", "new"]
    found = lexicon.find(words).tolist()
    assert lexicon.find_few(words) == found
    assert sorted(found) == [-1, -1, 0, 1, 2, 3, 4]
    assert [lexicon.spellings(words)[number] for number in found if number >= 0] == [
        word for word in words if word != "new"
    ]
