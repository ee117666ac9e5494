"""A small synthetic review table."""

import numpy as np
import polars as pl

WORDS = {
    "good": ["great", "superb", "lovely", "fine"],
    "bad": ["awful", "broken", "dire", "poor"],
    "so-so": ["middling", "okay", "plain", "fair"],
}
FILLER = ["the", "box", "came", "on", "monday", "with", "one", "lid", "and", "cable"]


def reviews(rows=90, classes=2, seed=0):
    """Each text has two words of its label among filler. `shop` hints at the label too."""
    random = np.random.default_rng(seed)
    labels = np.resize(list(WORDS)[:classes], rows)

    def sentence(label):
        words = [*random.choice(FILLER, 4), random.choice(WORDS[label])]
        return " ".join(random.permutation(words)).capitalize() + "."

    return pl.DataFrame(
        {
            "text": [f"{sentence(label)} {sentence(label)}" for label in labels],
            "title": [sentence(label) for label in labels],
            "shop": [f"{label if random.random() < 0.6 else 'any'} shop" for label in labels],
            "tags": [random.choice(["a", "b", "c"], 2, replace=False).tolist() for _ in labels],
            "label": labels,
        }
    )
