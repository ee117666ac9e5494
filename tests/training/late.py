import numpy as np
import polars as pl


def with_a_late_label(rows, since=0.92, seed=0):
    """Each label is a word of the text. "late" starts after this share of the rows."""
    random, names = np.random.default_rng(seed), np.array(["one", "two", "three", "late"])
    given = random.random((rows, 4)) < 0.4
    given[: int(since * rows), 3] = False
    labels = [names[own].tolist() for own in given]
    text = [" ".join([*own, *(f"w{n}" for n in random.integers(50, size=4))]) for own in labels]
    return pl.DataFrame({"text": text, "label": labels, "time": range(rows)})
