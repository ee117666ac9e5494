"""Small fitted classifiers, made once for all the tests of explanations and reports."""

from functools import cache

import numpy as np
import polars as pl
import pytest

import textprior
from tests.neural.transformer.tiny import tiny_encoder
from textprior.tasks.demo import synthetic_reviews

KINDS = ["linear", "auto", "basis", "direct", "transformer"]
HOSTILE = ["<script>alert(1)</script>", "$x^$", '"><img src=x>', "[bold]&amp;{{7*7}}", "体育新闻"]

_REVIEWS = synthetic_reviews(700, seed=3)
TRAIN, TEST = _REVIEWS[:500], _REVIEWS[500:]
TAGGED = _REVIEWS.with_columns(
    label=pl.concat_list(
        pl.when(pl.col("label") > 3).then(pl.lit("happy")),
        pl.when(pl.col("text").str.contains("battery|cable")).then(pl.lit(HOSTILE[0])),
        pl.when(pl.col("label") == 1).then(pl.lit("rare")),
    ).list.drop_nulls()
)


def ridge():
    return textprior.Linear(penalty="ridge", l2=0.1)


@cache
def fitted(kind):
    if kind in ("basis", "direct"):
        pytest.importorskip("torch")
        sizes = {"hidden": 8, "word_dim": 8, "category_dim": 4, "bases": 3, "epochs": 3}
        model = textprior.BiLSTM(customize=["attention", "linear"], method=kind, **sizes)
    elif kind == "transformer":
        model = textprior.Transformer(encoder=tiny_encoder(), bases=3, epochs=2, windows=4)
    else:
        model = ridge() if kind == "linear" else textprior.Auto()
    classifier = textprior.TextClassifier(meta=["user", "product"], model=model)
    return classifier.fit(TRAIN, TRAIN["label"])


@cache
def fitted_on_tags(**settings):
    classifier = textprior.TextClassifier(meta="user", multilabel=True, model=ridge(), **settings)
    return classifier.fit(TAGGED[:500], TAGGED[:500]["label"])


def priced_rows(rows, seed):
    """The label follows the price and the weekday; the text says nothing."""
    random = np.random.default_rng(seed)
    price, day = random.uniform(0, 100, rows).round(), random.integers(700, size=rows)
    opened = np.datetime64("2024-01-01") + day  # a Monday
    label = np.where((price + 40 * (day % 7 > 4)) > 65, "dear", "cheap")
    text = [f"item w{a} w{b}" for a, b in random.integers(100, size=(rows, 2))]
    columns = {"text": text, "price": price, "opened": opened, "label": label}
    return pl.DataFrame(columns).with_columns(price=pl.when(pl.Series(day % 20 > 0)).then("price"))


@cache
def fitted_on_prices():
    rows = priced_rows(400, 0)
    return textprior.TextClassifier(number="price", date="opened").fit(rows, rows["label"])


def hostile_rows(rows, shift=0):
    """Markup and escapes in texts, labels, categories and a column's name."""
    count = len(HOSTILE)
    return pl.DataFrame(
        {
            "text": [f"{HOSTILE[i % count]} w{i % count} \x1b[2J" for i in range(rows)],
            "label": [HOSTILE[(i + shift) % count] for i in range(rows)],
            "<b>who": [HOSTILE[i % 7 % count] for i in range(rows)],
        }
    )


@cache
def fitted_on_hostile_rows():
    rows = hostile_rows(60)
    return textprior.TextClassifier(meta=["<b>who"], model=ridge()).fit(rows, rows["label"])
