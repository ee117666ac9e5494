import numpy as np

from textprior.inference.dataset import Dataset, objects
from textprior.validation.copies import Fingerprints, crossing, evidence, repeated_rows, with_copies


def codes(texts, users=None, **more):
    fields = {} if users is None else {"user": objects([(user,) for user in users])}
    return with_copies(Dataset({"text": objects(texts)}, fields, **more)).copies.tolist()


def test_texts_with_the_same_tokens_are_copies_whatever_their_metadata():
    texts = ["Card lost!", "lost card !", "card  LOST !", "card lost", "ｃａｒｄ lost!"]
    assert codes(texts, "abcde") == [0, 1, 0, 2, 0]


def test_every_text_column_must_agree():
    texts = {"title": objects(["a b", "a", "a b"]), "body": objects(["c", "b c", "c"])}
    assert with_copies(Dataset(texts, {})).copies.tolist() == [0, 1, 0]


def test_an_empty_text_is_a_copy_only_with_equal_metadata():
    assert codes(["", " ", "", "x"], "aaba") == [0, 0, 1, 2]
    assert codes([""] * 3, numbers={"n": np.array([np.nan, 1, np.nan])}) == [0, 1, 0]


def test_a_stock_text_is_in_twenty_rows_and_over_a_hundredth():
    def sets(repeats, rows):
        texts = ["thanks"] * repeats + [f"w{row}" for row in range(rows - repeats)]
        return len(set(codes(texts, [str(row % 4) for row in range(rows)])[:repeats]))

    assert (sets(19, 100), sets(20, 100), sets(20, 1999), sets(20, 2000)) == (1, 4, 4, 1)


def test_copies_are_counted_and_share_the_evidence_of_one_row():
    data = with_copies(Dataset({"text": objects(["a", "b", "a", "c"])}, {}))
    assert repeated_rows(data) == 1
    assert evidence(data).tolist() == [0.5, 1, 0.5, 1]
    assert crossing(data, np.array([0, 1]), np.array([2, 3])).tolist() == [True, False]


def test_training_rows_are_known_again_by_their_tokens():
    def rows(*pairs):
        texts, users = zip(*pairs, strict=True)
        return Dataset({"text": objects(texts)}, {"user": objects([(one,) for one in users])})

    known = Fingerprints.of(rows(("My card is lost", "a"), ("thanks", "b")))
    again = rows(("MY  card is LOST ", "a"), ("Thanks", "c"), ("lost is my card", "a"))
    assert known.has_rows(again).tolist() == [True, False, False]
    assert known.has_texts(again).tolist() == [True, True, False]
