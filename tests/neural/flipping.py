"""Generated rows in which a word's meaning flips with the user, and a small model for them."""

import numpy as np
import polars as pl

from textprior import BiLSTM, TextClassifier

FILLER = ["the", "food", "was", "very", "and", "so"]


def flipping_rows(count=320, seed=0):
    """Even users like "sweet" and dislike "salty", odd ones the reverse. `shop` says nothing."""
    random = np.random.default_rng(seed)
    users, sweet = random.integers(8, size=count), random.integers(2, size=count)
    texts = [
        " ".join(random.permutation([*random.choice(FILLER, 3), "sweet" if one else "salty"]))
        for one in sweet
    ]
    return pl.DataFrame(
        {
            "text": texts,
            "user": [f"u{user}" for user in users],
            "shop": [f"s{shop}" for shop in random.integers(3, size=count)],
            "label": np.where(sweet != users % 2, "good", "bad"),
        }
    )


def small(meta=("user", "shop"), **settings):
    sizes = {"hidden": 8, "word_dim": 8, "category_dim": 4, "bases": 2, "epochs": 2}
    return TextClassifier(meta=list(meta), model=BiLSTM(**sizes | settings))


def fitted(classifier, rows=None, dev=True, **options):
    rows = flipping_rows(96) if rows is None else rows
    held = flipping_rows(60, seed=1)
    return classifier.fit(
        rows, rows["label"], dev=(held, held["label"]) if dev else None, **options
    )
