"""Short made-up texts on numbered topics, each of which has its own words."""

import numpy as np
import polars as pl

_LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))
_WORDS = ["".join(row) for row in np.random.default_rng(0).choice(_LETTERS, (1_000, 6))]
FILLERS, WORDS_A_TOPIC = 40, 12


def topic_words(topic):
    start = FILLERS + topic * WORDS_A_TOPIC
    return _WORDS[start : start + WORDS_A_TOPIC]


def tickets(count, topics, seed=0, noise=0.3, label=None):
    """Each has three fillers and three words of its topic. Noise swaps in those of the first 8."""
    random, rows = np.random.default_rng(seed), []
    for topic in np.resize(list(topics), count):
        sources = np.where(random.random(3) < noise, random.integers(8, size=3), topic)
        words = [random.choice(topic_words(source)) for source in sources]
        words += list(random.choice(_WORDS[:FILLERS], 3))
        rows.append((" ".join(random.permutation(words)), label or f"t{topic}"))
    return pl.DataFrame(rows, ["text", "label"], orient="row")
