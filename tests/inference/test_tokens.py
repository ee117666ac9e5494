import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textprior.inference import tokens as tokens_module
from textprior.inference.characters import character_classes
from textprior.inference.tokens import fold, token_spans, tokenize


def polars_tokens(texts):
    """The rules of format 1, on the Unicode tables of polars and of this Python."""
    unspaced = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
    letters = rf"[\w--{unspaced}]+"
    token = rf"{letters}(?:['’]{letters})*|[^\s\p{{Cc}}\p{{Cf}}]\p{{M}}*"
    return [
        [unicodedata.normalize("NFKC", one).lower().replace("’", "'") for one in found]
        for found in pl.Series(texts, dtype=pl.String).str.extract_all(token).to_list()
    ]


def spelled(tokens):
    words = [tokens.words[word] for word in tokens.ids]
    return [
        words[start:end] for start, end in zip(tokens.pointers, tokens.pointers[1:], strict=False)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t STOP!", ["don't", "stop", "!"]),
        ("cafe\u0301 café", ["café", "café"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("我爱tea", ["我", "爱", "tea"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("a\0b 😀", ["a", "b", "😀"]),
        (" \n", []),
    ],
)
def test_tokens(text, expected):
    assert spelled(tokenize([text])) == [expected]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text())
def test_spans_point_at_the_tokens(text):
    assert [fold(text[start:end]) for start, end in token_spans(text)] == spelled(tokenize([text]))[
        0
    ]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(st.characters(codec="ascii")) | st.text("a_1' .’é"))
def test_one_text_splits_as_in_a_batch(text):
    assert spelled(tokenize([text] * 20)) == spelled(tokenize([text])) * 20


def test_a_large_batch_in_chunks_equals_each_text_alone(monkeypatch):
    monkeypatch.setattr(tokens_module, "_CHUNKS_AT_ONCE", 2_000)
    random = np.random.default_rng(0)
    words = ["Tea", "tea", "好", "it's", "!", "É", *(f"w{n}" for n in range(50))]
    texts = [" ".join(random.choice(words, random.integers(60))) for _ in range(300)]
    assert spelled(tokenize(texts)) == [spelled(tokenize([text]))[0] for text in texts]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cn", "Cs"]) | st.sampled_from("aZ_'’ .\u0301日ั")))
def test_the_first_rules_are_those_of_polars(text):
    text = "".join(letter for letter in text if unicodedata.ucd_3_2_0.category(letter) != "Cn")
    assert spelled(tokenize([text], rules=1)) == polars_tokens([text])


def test_each_character_of_unicode_14_splits_and_folds_as_in_polars():
    known = (chr(code) for code in range(0x20100) if unicodedata.category(chr(code)) != "Cs")
    letters = [one for one in known if unicodedata.category(one) != "Cn"]
    letters = [one for one in letters if not character_classes(one).isupper()]
    texts = [f"a{letter}b !{letter}" for letter in letters]
    assert len(texts) > 80_000
    assert spelled(tokenize(texts, rules=1)) == polars_tokens(texts)


def test_characters_newer_than_the_rules_do_not_fold():
    assert fold("\U0001e030É") == "\U0001e030é"  # Unicode 15 makes this modifier letter "а"


def test_take_only_and_counts():
    tokens = tokenize(["a b a", "", "c b"])
    assert spelled(tokens.take(np.array([2, 1, 0]))) == [["c", "b"], [], ["a", "b", "a"]]
    assert spelled(tokens.only(["c", "a"])) == [["a", "a"], [], ["c"]]
    assert tokens.distinct.toarray().tolist() == [[2, 1, 0], [0, 0, 0], [0, 1, 1]]
