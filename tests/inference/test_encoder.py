import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.importorskip("onnxruntime")

from tests.neural.transformer.tiny import WORDS, tiny_encoder
from textprior.features.encoder.fetching import EncoderFiles
from textprior.inference.encoder import Encoder
from textprior.runtime.errors import InputWarning

RANDOM = np.random.default_rng(0)
TEXTS = [" ".join(RANDOM.choice(WORDS, size)) for size in [*RANDOM.integers(1, 6, 60), 70, 400]]


@pytest.fixture(scope="module")
def encoder():
    return EncoderFiles.find(tiny_encoder()).build()


def test_a_vector_is_the_same_alone_in_a_batch_and_in_threads(encoder):
    together = encoder.vectors(TEXTS, 4, threads=3)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: encoder.vectors([text], 4)[0], TEXTS))
    np.testing.assert_array_equal(together, alone)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(encoder)).vectors(TEXTS, 4), together)


def test_a_text_without_tokens_is_zero_and_any_string_is_read(encoder):
    found = encoder.vectors(["", " \n", "\u200b", "good \ud800 \0"], 4)
    assert found.any(axis=1).tolist() == [False, False, False, True]


def test_the_last_window_holds_the_end_of_a_long_text(encoder):
    text = "good " * 10_000 + "awful"
    spans, states = encoder.token_states(text, 4)
    assert len(spans) == 4 * encoder.reader.room
    assert {text[start:end] for start, end in spans[:-1]} == {"good"}
    assert text[slice(*spans[-1])] == "awful"
    np.testing.assert_allclose(states.mean(axis=0), encoder.vectors([text], 4)[0], atol=2e-3)
    np.testing.assert_array_equal(*encoder.vectors([text, "good " * 100], 1))


def test_a_machine_that_computes_otherwise_is_noticed(encoder):
    with pytest.warns(InputWarning, match="computes differently here"):
        Encoder.from_state(encoder.state() | {"probe": encoder.probe[::-1]})


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_it_works_after_a_fork(encoder):
    before, context = encoder.vectors(TEXTS, 4, threads=2), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(encoder.vectors(TEXTS, 4, 2)), daemon=True)
    child.start()
    np.testing.assert_array_equal(results.get(timeout=120), before)
