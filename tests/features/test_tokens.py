import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textprior.features import tokens as tokens_module
from textprior.features.tokens import fold, token_spans, tokenize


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
    monkeypatch.setattr(tokens_module, "_CHUNK_BYTES", 12_000)
    random = np.random.default_rng(0)
    words = ["Tea", "tea", "好", "it's", "!", "É", *(f"w{n}" for n in range(50))]
    texts = [" ".join(random.choice(words, random.integers(60))) for _ in range(300)]
    assert spelled(tokenize(texts)) == [spelled(tokenize([text]))[0] for text in texts]


def test_take_only_and_counts():
    tokens = tokenize(["a b a", "", "c b"])
    assert spelled(tokens.take(np.array([2, 1, 0]))) == [["c", "b"], [], ["a", "b", "a"]]
    assert spelled(tokens.only(["c", "a"])) == [["a", "a"], [], ["c"]]
    assert tokens.counts().toarray().tolist() == [[2, 1, 0], [0, 0, 0], [0, 1, 1]]
