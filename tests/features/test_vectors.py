import gzip
import random
import warnings

import numpy as np
import pytest

from tests.table.damage import damaged
from textprior.features.vectors import read_vectors
from textprior.runtime.errors import InputError, InputWarning

TOKENS = ["2", "Paris", "PARIS", "The", "the", "café", "a\u00a0b", '"']
MATRIX = np.arange(32, dtype=np.float32).reshape(8, 4) / 4 - 1
GLOVE = "".join(
    f"{token} {' '.join(map(str, row))}\n" for token, row in zip(TOKENS, MATRIX, strict=True)
).encode()


def binary(tokens, matrix, end=b"\n"):
    entries = (t + b" " + row.tobytes() + end for t, row in zip(tokens, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(entries)


FILES = {
    "glove": GLOVE,
    "word2vec text": b"8 4\n" + GLOVE,
    "vec": b"8 4\n" + GLOVE.replace(b"\n", b" \n"),
    "windows": b"\xef\xbb\xbf8 4\r\n" + GLOVE.replace(b"\n", b"\r\n"),
    "tabs": GLOVE.replace(b" ", b"\t").rstrip(),
    "padded": GLOVE.replace(b" ", b"  "),
    "gzip": gzip.compress(GLOVE, mtime=0),
    "binary": binary([token.encode() for token in TOKENS], MATRIX),
    "binary without line ends": binary([token.encode() for token in TOKENS], MATRIX, b""),
}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, *arguments, **options):
        (tmp_path / "vectors").write_bytes(content)
        return read_vectors(tmp_path / "vectors", *arguments, **options)

    return save_and_read


@pytest.mark.parametrize("kind", FILES)
def test_formats_read_alike(read, kind):
    vectors = read(FILES[kind], ["the", "absent", "paris", "2", "café", "a\u00a0b", '"', "the"])
    assert vectors.found.tolist() == [True, False] + [True] * 6
    assert vectors.matrix.dtype == np.float32
    assert not vectors.matrix[1].any()
    np.testing.assert_array_equal(vectors.matrix[vectors.found], MATRIX[[4, 1, 0, 5, 6, 7, 4]])


def test_the_first_words_of_the_file(read):
    first = read(GLOVE, limit=5)
    assert first.words == ["2", "paris", "the"]
    np.testing.assert_array_equal(first.matrix, MATRIX[[0, 1, 4]])
    both = read(GLOVE, ["café", "paris"], limit=2)
    assert both.words == ["café", "paris", "2"]
    np.testing.assert_array_equal(both.matrix, MATRIX[[5, 1, 0]])


def test_tokens_with_spaces(read):
    vectors = read(b"new york 1 2\n. . . 3 4\nroute 66 5 6\nnew 7 8\n")
    assert vectors.words == ["new york", ". . .", "route 66", "new"]
    assert vectors.matrix.ravel().tolist() == list(range(1, 9))


def test_a_binary_token_cut_inside_a_character(read):
    vectors = read(binary(["café".encode()[:-1], b"caf"], MATRIX[:2]), ["caf"])
    np.testing.assert_array_equal(vectors.matrix, MATRIX[1:2])


@pytest.mark.parametrize("is_binary", [False, True])
def test_files_of_many_blocks(read, is_binary):
    matrix = np.random.default_rng(0).integers(-999, 999, (12_000, 30)).astype(np.float32)
    tokens = [b"w%d" % number for number in range(len(matrix))]
    rows = zip(tokens, matrix.astype(int).tolist(), strict=True)
    text = b"".join(token + b" %d" * 30 % tuple(row) + b"\r\n" for token, row in rows)
    np.testing.assert_array_equal(
        read(binary(tokens, matrix) if is_binary else text).matrix, matrix
    )


def test_poor_coverage_is_reported(read):
    with pytest.warns(InputWarning, match="only 1 of 27 words"):
        assert read(GLOVE, ["the", *"abcdefghijklmnopqrstuvwxyz"]).coverage == 1 / 27


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"fastText \.bin"),
        (b"PK\x03\x04", "zip archive"),
        (b"", "does not start with a word vector"),
        (b"text,label\nhi there,pos\n", "does not start with a word vector"),
        (GLOVE[:-12], "line 8: expected a word and 4 numbers"),
        (b"a 1 2\nb 1 2 3 4\n", "line 2"),
        (b"9 4\n" + GLOVE, "promises 9 words"),
        (FILES["binary"][:-5], "cut off"),
        (b"a 1 2\nb 1 x\n", "not all numbers"),
        (b"a 1 2\nb 1 nan\n", "missing or infinite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("kind", ["glove", "vec", "gzip", "binary"])
def test_damaged_bytes_give_finite_vectors_or_our_error(read, kind):
    rng, refused = random.Random(kind), 0
    for attempt in range(150):
        content = damaged(FILES[kind], rng) if attempt % 5 else rng.randbytes(attempt)
        try:
            with warnings.catch_warnings(action="ignore"):
                assert np.isfinite(read(content).matrix).all()
        except InputError:
            refused += 1
    assert refused


def test_real_glove_agrees_with_a_plain_reading(shared_data):
    path = shared_data / "glove-100d.txt.gz"
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [line.split(" ") for number, line in enumerate(file) if number % 500 == 0]
    expected = np.array([row[1:] for row in rows], dtype=np.float32)
    np.testing.assert_array_equal(read_vectors(path, [row[0] for row in rows]).matrix, expected)


def test_a_contraction_takes_the_mean_of_its_parts(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("the 9 9\ndo 1 0\nn't 0 1\nit 2 2\n's 4 4\nit's 7 7\n")
    vectors = read_vectors(path, ["don't", "it's", "who's"], limit=2)
    assert vectors.words[:3] == ["don't", "it's", "who's"]
    assert sorted(vectors.words[3:]) == ["do", "the"]
    assert vectors.matrix[:3].tolist() == [[0.5, 0.5], [7, 7], [0, 0]]
    assert vectors.found.tolist() == [True, True, False, True, True]


def test_words_of_the_file_are_spelt_as_tokens_are(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("hızlı 1 0\nکریم 0 1\n", encoding="utf-8")
    assert read_vectors(path, ["hizli", "كريم"]).matrix.tolist() == [[1, 0], [0, 1]]
