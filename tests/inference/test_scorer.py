"""The scorer's fast paths, against each block times its table."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from tests.inference.engines import engine  # noqa: F401
from textprior.features.counting import inverse_frequency
from textprior.features.vocabulary import fit_characters, fit_phrases, fit_words
from textprior.inference import tables
from textprior.inference.categories import Categories
from textprior.inference.fast import text as text_scorer
from textprior.inference.fast.feature_table import FeatureTable
from textprior.inference.featurizers.base import FeatureBlock, Featurizer
from textprior.inference.featurizers.category import Category
from textprior.inference.featurizers.words import Emphasis, GappedPairs, Grams, Length, Triples
from textprior.inference.keys import KeyIndex
from textprior.inference.lexicon import UnknownTexts
from textprior.inference.schema import Schema
from textprior.inference.scorer import Scorer
from textprior.inference.sparse import SparseMatrix, dense
from textprior.inference.tables import ClassContrasts
from textprior.inference.targets import softmax
from textprior.inference.tokens import split
from textprior.runtime.archive import read_archive, write_archive

SCHEMA = Schema.of(["text", "title"], ["user", "tags"])
WORDS = ["tea", "teapot", "it's", "!", "好", "Naïve", "banana", "x" * 40, "a", "the", "…", "за́мок"]
NEW_WORDS = ["teapots", "bananana", "nana", "?", "😀", "x" * 41]
RARE_WORDS = [
    "teacup",
    "bánana\U0001d4d0\u0939\U00010330好",
    "tea4two",
]  # each in one training text, and so hashed


def rows(seed, words, count, odd=()):
    random = np.random.default_rng(seed)

    def text(longest):
        return " ".join(random.choice([*words, "\n"], random.integers(longest)))

    return SCHEMA.dataset(
        [
            {
                "text": text(45 if row else 2_000) + " ".join(["", *RARE_WORDS]) * (row == 1),
                "title": text(4),
                "user": f"u{random.integers(len(words))}" if row % 7 else None,
                "tags": text(4).split(),
            }
            for row in range(count - len(odd))
        ]
        + [{"text": text, "title": title, "user": "u1", "tags": []} for text, title in odd]
    )


UNKNOWN = [
    ("", ""),
    ("!", "?"),
    ("teapots nana!", ""),
    ("", "nana"),
    ("nana", "tea"),
    ("teacup", ""),
]
TRAIN, NEW = rows(0, WORDS, 40), rows(1, WORDS + NEW_WORDS + RARE_WORDS, 40, UNKNOWN)
CATEGORIES = {name: Categories.fit(column) for name, column in TRAIN.fields.items()}


class TagCount(Featurizer):
    """One that the fast paths know nothing of."""

    kind = "tag count"
    approximate = True

    def transform(self, data):
        return FeatureBlock(np.float32([[len(tags), 1] for tags in data.fields["tags"]]))


def random_scorer(
    width=3,
    bases=1,
    sparse=False,
    weighting="presence",
    more=(),
    train=TRAIN,
    emphasis=(),
    most=150,
):
    random, featurizers = np.random.default_rng(0), [*more]
    for name in train.texts:
        tokens = train.tokens(name)
        words = replace(fit_words(name, tokens, most), emphasis=Emphasis(*emphasis))
        if weighting == "presence":
            featurizers += [words, fit_characters(words, tokens, 3 * most), Length(name)]
            featurizers += [fit_phrases(k, words, tokens, 100) for k in (Triples, GappedPairs)]
        else:
            idf = None if weighting == "counts" else inverse_frequency(words.counts(tokens))
            featurizers.append(replace(words, weighting=weighting, idf=idf))
    scale = None if weighting == "presence" else 0.5
    featurizers += [Category(name, known, scale) for name, known in CATEGORIES.items()]

    def table(one, width, sparse=False):
        values = random.normal(size=(one.transform(train).width, width)).astype(np.float32)
        return SparseMatrix.of_dense(values * (values > 0.5)) if sparse else values

    return Scorer(
        {one.key: one for one in featurizers},
        {one.key: table(one, width, sparse) for one in featurizers},
        ClassContrasts() if bases == 1 else ClassContrasts.polynomial(width + 1),
        random.normal(size=(bases, width)),
        {name: random.normal(size=(bases, width)) for name in ("text", "user")},
        {
            one.key: table(one, bases)
            for one in featurizers
            if bases > 1 and one.column in train.fields
        },
        unknown=UnknownTexts(random.normal(size=width), np.array([bases == 1, True, False])),
    )


def slow_scores(scorer, data):
    matrices = {}
    for key, one in scorer.featurizers.items():
        block = one.transform(data)
        matrix = dense(block.values).astype(float)
        matrices[key] = matrix if block.expansion is None else matrix @ dense(block.expansion)
    logits = [matrices[key] @ table for key, table in scorer.affinities.items()]
    gamma = softmax(sum(logits, np.zeros((len(data), len(scorer.bias)))))
    values = gamma @ scorer.bias
    for row in range(len(data)):
        known = [
            scorer.featurizers["words", name].lexicon.find([token])[0] >= 0
            for name, texts in data.texts.items()
            for token in split(texts[row], data.token_rules)
            if token not in "!?."
        ]
        if not any(known) and scorer.unknown.covers[int(bool(known))]:
            values[row] += scorer.unknown.shift
            for key in (key for key in matrices if key.kind == "length"):
                matrices[key][row] = 0
    for key, table in scorer.weights.items():
        scale = gamma @ scorer.scales.get(key.column, np.ones_like(scorer.bias))
        values += scale * (matrices[key] @ dense(table))
    return scorer.contrasts.restore(values)


def assert_all_ways_agree(scorer, data=NEW):
    expected = slow_scores(scorer, data)
    np.testing.assert_allclose(scorer.plain_scores(data), expected, rtol=1e-5, atol=2e-5)
    for size in (1, 3, len(data)):
        parts = np.split(np.arange(len(data)), range(size, len(data), size))
        found = np.concatenate([scorer.score(data.take(part)) for part in parts])
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-5)


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize(
    "kind",
    [
        {"width": 1},
        {"width": 4, "bases": 3},
        {"width": 20},
        {"width": 20, "sparse": True},
        {"bases": 2, "more": [TagCount("tags")]},
        {"sparse": True, "more": [TagCount("tags")]},
        {"emphasis": (True, 1.0)},
        {"emphasis": (False, 2.0), "bases": 2},
        {"emphasis": (True, 2.0), "width": 20, "sparse": True},
        {"weighting": "counts"},
        {"weighting": "tfidf"},
        {"weighting": "binary tfidf", "sparse": True},
        {"train": replace(TRAIN, texts={name: np.full(40, "", object) for name in TRAIN.texts})},
    ],
    ids=lambda kind: ",".join(kind),
)
@pytest.mark.parametrize("large", [False, True])
def test_rows_and_batches_score_as_the_blocks_do(kind, large, monkeypatch):
    if large:  # too large to fold every word, or to make a sparse table dense
        monkeypatch.setattr(text_scorer, "_MOST_FOLDED_WEIGHTS", 20)
        monkeypatch.setattr(text_scorer, "_WORDS_AT_ONCE", 5)
        monkeypatch.setattr(tables, "_SMALL_TABLE", 0)
        monkeypatch.setattr(tables, "_DENSE_ENOUGH", 1)
    assert_all_ways_agree(random_scorer(**kind))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("emphasis", [(), (True, 2.0)])
def test_a_large_vocabulary_and_many_new_words_score_as_the_blocks_do(emphasis):
    """So many keys overflow some buckets, and so many n-grams the kernel's room."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdeé"), size)) for size in random.integers(1, 40, 3_000)]
    train, new = rows(0, words[:1_500], 200), rows(1, words, 14)
    assert_all_ways_agree(random_scorer(train=train, emphasis=emphasis, most=20_000), new)


@pytest.mark.usefixtures("engine")
def test_a_text_too_long_for_the_kernel_scores_as_the_blocks_do(monkeypatch):
    monkeypatch.setattr(text_scorer, "_LONG_TEXT", 50)
    monkeypatch.setattr(text_scorer, "_HUGE_TEXT", 100)
    assert_all_ways_agree(random_scorer(emphasis=(True, 2.0)))


@pytest.mark.usefixtures("engine")
def test_the_first_token_rules_score_as_the_blocks_do():
    scorer = random_scorer(train=replace(TRAIN, token_rules=1))
    assert_all_ways_agree(scorer, replace(NEW, token_rules=1))


@pytest.mark.usefixtures("engine")
def test_a_saved_or_pickled_scorer_gives_the_very_same_scores(tmp_path):
    scorer = random_scorer(bases=2, emphasis=(True, 2.0))
    fresh = pickle.dumps(scorer)
    write_archive(tmp_path / "m", scorer.state())
    state = read_archive(tmp_path / "m")
    unfolded = {name: value for name, value in state.items() if name != "folded"}
    twins = [Scorer.from_state(one, CATEGORIES) for one in (state, unfolded)]
    for data in (NEW, NEW.take(np.array([5]))):
        for twin in [*twins, pickle.loads(fresh)]:
            np.testing.assert_array_equal(twin.score(data), scorer.score(data))
    doubled = {key: 2 * table for key, table in scorer.weights.items()}
    assert_all_ways_agree(replace(twins[0], weights=doubled))


@pytest.mark.usefixtures("engine")
@pytest.mark.parametrize("kind", [{}, {"weighting": "tfidf"}, {"emphasis": (True, 2.0)}])
def test_an_explanation_adds_up_to_the_score(kind):
    scorer, data = random_scorer(bases=2, **kind), NEW.take(np.arange(-8, 3) % len(NEW))
    directions = np.tile([1.0, -1, 0, 0], (len(data), 1))
    whys = scorer.explain(data, directions)
    totals = [w.base + sum(w.fields.values()) + sum(m.weights.sum() for m in w.marks) for w in whys]
    np.testing.assert_allclose(totals, scorer.score(data) @ directions[0], rtol=1e-5, atol=1e-4)
    assert all(len(marks.spans) == len(marks.weights) for why in whys for marks in why.marks)
    assert not any(why.approximate for why in whys)


def test_tables_of_the_wrong_width_never_reach_a_kernel():
    with pytest.raises(ValueError, match="out of shape"):
        replace(random_scorer(width=3), bias=np.zeros((1, 2))).score(NEW)


def test_an_explanation_says_what_share_of_the_words_weight_is_approximate():
    scorer, row = random_scorer(more=[TagCount("text")]), NEW.take(np.array([2]))
    only = {key: table * (key.kind == "tag count") for key, table in scorer.weights.items()}
    models, direction = (scorer, replace(scorer, weights=only)), np.array([[1.0, -1, 0]])
    mixed, whole = (model.explain(row, direction)[0].approximate for model in models)
    assert 0 < mixed < whole == pytest.approx(1)


@pytest.mark.parametrize("place", [0, 1, 2])
def test_phrases_that_differ_in_one_word_are_never_taken_for_each_other(place):
    count = 2**18
    triples = np.zeros((count, 3), np.int64)
    triples[:, place] = np.arange(count)
    known = np.random.default_rng(0).random(count) < 0.5
    grams = Grams([(0, 1, 2)], 2**21, KeyIndex(triples[known] @ [2**42, 2**21, 1]))
    table = FeatureTable(np.zeros((count, 1)), [(grams, np.zeros((known.sum(), 1)))], None)
    found = table.occurrences(np.pad(triples + 1, [(0, 0), (0, 1)]).ravel().tolist())
    assert np.array_equal(np.sort(found[found >= count]) - count, np.arange(known.sum()))
