import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from textprior.explanation.reasons import MarkedText, word_totals
from textprior.inference.tokens import token_spans


def marked(text, weights):
    return MarkedText("text", text, token_spans(text), np.array(weights, dtype=float))


def test_pieces_keep_the_text_and_mark_by_sign_and_size():
    text = marked("Very  GOOD, not bad", [0.2, 1.0, 0.01, -0.4, -0.9])
    pieces = text.pieces(text.window(100), largest=1.0)
    assert "".join(piece.text for piece in pieces) == text.text
    levels = {piece.text: piece.level for piece in pieces if piece.level}
    assert levels == {"Very": 1, "GOOD": 3, "not": -2, "bad": -3}


def test_nothing_is_marked_where_no_word_has_weight():
    text = marked("all the same", [0, 0, 0])
    assert [piece.level for piece in text.pieces((0, 12), largest=0.0)] == [0]


def test_control_characters_are_spelt_out():
    text = marked("a\x1b b\r\nc", [1, 0, 0])
    assert "".join(piece.text for piece in text.pieces((0, 7), 1.0)) == "a\\x1b b\nc"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(-5, 5)), min_size=1), st.integers(9, 40))
def test_the_window_holds_as_much_weight_as_any_other(words, length):
    text = marked(" ".join("x" * size for size, _ in words), [weight for _, weight in words])

    def weight_in(start, stop):
        return sum(abs(w) for a, b, w in text.tokens() if start <= a and b <= stop)

    start, stop = text.window(length)
    assert stop - start <= length
    assert weight_in(start, stop) == max(weight_in(at, at + length) for at in range(len(text.text)))


def test_one_endless_token_is_cut():
    assert marked("x" * 5_000, [1]).window(100) == (0, 100)


def test_word_totals_join_spellings_and_leave_out_full_stops():
    totals = word_totals([marked("Good. good! bad", [1, 9, 2, 0.5, -1])])
    assert totals == [("good", 3), ("!", 0.5), ("bad", -1)]


def test_tokens_that_share_a_character_show_it_once():
    text = MarkedText("text", "a👍b", np.array([[1, 2], [1, 2]]), np.ones(2))
    assert "".join(piece.text for piece in text.pieces((0, 3), 1.0)) == "a👍b"
