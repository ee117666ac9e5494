import numpy as np
import polars as pl
import pytest

pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

from tests.neural.transformer.tiny import tiny_encoder  # noqa: E402
from textprior.inference.tokens import LATEST_RULES  # noqa: E402
from textprior.neural.transformer.encoder import TorchEncoder  # noqa: E402
from textprior.neural.transformer.reading import SEPARATOR, PieceReader, cut_share  # noqa: E402


@pytest.fixture(scope="module")
def tokenizer():
    return TorchEncoder.load(tiny_encoder(), torch.device("cpu")).tokenizer


def spelt(reader, *row):
    texts, cut = reader.read([pl.Series([text]) for text in row])
    pieces = ["|" if one == SEPARATOR else reader.tokenizer.id_to_token(one) for one in texts.ids]
    return " ".join(pieces), int(cut[0])


@pytest.mark.parametrize(
    ("room", "row", "expected"),
    [
        (9, ["a b c"], ("a b c", 0)),
        (4, ["a b c d e f g"], ("a b f g", 3)),
        (6, ["x", "a b c d e f g"], ("x | a b f g", 3)),
        (5, ["s t u v", "a b c d e f g"], ("s v | a g", 7)),
        (5, ["", ""], ("|", 0)),
        (9, ["[SEP]"], ("[UNK] s ##e ##p [UNK]", 0)),
    ],
)
def test_a_long_text_keeps_its_head_and_tail(tokenizer, room, row, expected):
    assert spelt(PieceReader(tokenizer, room), *row) == expected


def test_many_rows_and_the_share_cut(tokenizer):
    texts, cut = PieceReader(tokenizer, 4).read([pl.Series(["a b c d e f", "", "a b"] * 400)])
    assert texts.lengths.tolist() == [4, 0, 2] * 400
    assert cut_share(texts, cut) == 2 / 8


def test_pieces_are_traced_to_their_words(tokenizer):
    text = "😀 It's abc, good"
    [words] = PieceReader(tokenizer, 20).words([text], LATEST_RULES)
    counts = words.totals(np.ones(len(words.owners)))
    found = {text[start:end]: n for (start, end), n in zip(words.spans, counts, strict=True)}
    assert found == {"😀": 1, "It's": 3, "abc": 3, ",": 1, "good": 1}
