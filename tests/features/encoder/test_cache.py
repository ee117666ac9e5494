"""Each window is encoded once, and the cache on disk never stops a training."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("onnxruntime")

from tests.neural.transformer.tiny import tiny_encoder
from textprior import InputError
from textprior.features.encoder.cache import VectorCache, cache_path
from textprior.features.encoder.encoding import TextEncoding
from textprior.features.encoder.fetching import EncoderFiles
from textprior.inference.encoder import Encoder
from textprior.runtime.budget import Budget
from textprior.runtime.errors import InputWarning
from textprior.runtime.progress import Progress

TEXTS = ["so good", "awful", "So good", "", "sweet and salty " * 20]


@pytest.fixture(scope="module")
def encoder():
    return EncoderFiles.find(tiny_encoder()).build()


@pytest.fixture(autouse=True)
def encoded(tmp_path, monkeypatch, encoder):
    """The windows that are run through an encoder, with a cache that starts empty."""
    monkeypatch.setenv("TEXTPRIOR_CACHE", str(tmp_path / "cache"))
    seen, means = [], Encoder.means
    monkeypatch.setattr(
        Encoder, "means", lambda self, batch: seen.extend(batch) or means(self, batch)
    )
    return seen


def vectors(encoder, texts=TEXTS):
    return TextEncoding(encoder, Progress()).vectors(texts, 4, Budget())


def test_the_second_time_nothing_is_encoded(encoder, encoded):
    first, second = vectors(encoder), vectors(encoder)
    assert len(encoded) == len(set(encoded)) == 4
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, encoder.vectors(TEXTS, 4))
    assert len(encoded) == 8, "prediction does not read the cache"


def test_vectors_of_all_layers_serve_fewer_but_not_the_reverse(encoder, encoded):
    shallow = EncoderFiles.find(tiny_encoder()).build(depth=1)
    expected = shallow.vectors(TEXTS, 4)
    vectors(encoder, TEXTS[:1])
    encoded.clear()
    encoding = TextEncoding(encoder, Progress())
    encoding.stop_early(shallow)
    np.testing.assert_array_equal(encoding.vectors(TEXTS, 4, Budget()), expected)
    assert len(encoded) == 3
    np.testing.assert_array_equal(vectors(encoder)[:, : shallow.width], expected)
    assert len(encoded) == 6


def test_other_weights_under_the_same_name_are_another_encoder(encoder):
    other = replace(encoder, scales=2 * encoder.scales)
    assert not np.allclose(vectors(encoder), vectors(other))


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_only_its_owner_can_read_it_even_in_an_open_folder(encoder):
    cache_path().parent.mkdir(mode=0o755)
    vectors(encoder)
    assert cache_path().stat().st_mode & 0o777 == 0o600


def test_it_can_be_turned_off(encoder, encoded, monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTPRIOR_CACHE", "off")
    monkeypatch.chdir(tmp_path)
    vectors(encoder), vectors(encoder)
    assert len(encoded) == 8
    assert not list(tmp_path.iterdir())


def entries(start, stop, width):
    return {(number,): np.full(width, number % 1000, np.float16) for number in range(start, stop)}


def test_the_oldest_entries_go_at_the_size_limit(encoder, monkeypatch):
    monkeypatch.setenv("TEXTPRIOR_CACHE_MB", "1")
    cache = VectorCache(encoder)
    for start in range(0, 20_000, 4000):
        cache.put(entries(start, start + 4000, encoder.width))
    assert 500_000 < cache_path().stat().st_size <= 1_000_000
    assert list(cache.get([(0,), (19_999,)])) == [(19_999,)]
    monkeypatch.setenv("TEXTPRIOR_CACHE_MB", "1GB")
    with pytest.raises(InputError, match="whole number of megabytes"):
        VectorCache(encoder)


@pytest.mark.filterwarnings("error")
def test_several_jobs_write_at_once(encoder):
    def job(start):
        for part in range(start, start + 500, 100):
            VectorCache(encoder).put(entries(part, part + 100, encoder.width))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, [0, 250, 500, 750]))
    assert len(VectorCache(encoder).get((number,) for number in range(1250))) == 1250


def test_a_kill_in_the_middle_of_a_write_loses_only_that_write(encoder, encoded):
    first = vectors(encoder)
    script = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE vectors SET vector = zeroblob(200000)")
os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", script, cache_path()]).returncode == 9
    np.testing.assert_array_equal(vectors(encoder), first)
    assert len(encoded) == 4


def test_a_damaged_cache_starts_again(encoder):
    first = vectors(encoder)
    cache_path().write_bytes(b"rubbish " * 1000)
    with pytest.warns(InputWarning, match="was damaged"):
        np.testing.assert_array_equal(vectors(encoder), first)
    assert sqlite3.connect(cache_path()).execute("SELECT count(*) FROM vectors").fetchone() == (4,)


@pytest.mark.parametrize(
    "damage",
    [
        "zeroblob(length(vector))",
        "CAST(x'00' || substr(vector, 1, 2) || substr(vector, 4) AS BLOB)",
        "(SELECT vector FROM vectors WHERE rowid = 2)",
        "CAST(vector AS TEXT) || 'x'",
        "NULL",
    ],
)
def test_a_damaged_vector_is_encoded_again(encoder, encoded, damage):
    first = vectors(encoder)
    with closing(sqlite3.connect(cache_path())) as database, database:
        database.execute(f"UPDATE vectors SET vector = {damage} WHERE rowid = 1")
    with pytest.warns(InputWarning, match="1 damaged vector"):
        np.testing.assert_array_equal(vectors(encoder), first)
    vectors(encoder)
    assert len(encoded) == 5, "only that one, and only once"


def test_a_cache_that_cannot_be_written_is_skipped(encoder, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    with pytest.warns(InputWarning, match="goes on without it") as caught:
        assert vectors(encoder).any()
    assert len(caught) == 1
