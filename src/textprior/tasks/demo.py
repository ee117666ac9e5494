"""A generated table of reviews, for the demo, the tests and the benchmarks.

A rating is the product's quality, plus the user's leniency, plus how the purchase went. The text
tells mostly of the last, so that metadata has something to add. A few words, such as "sick",
are praise from some users and complaints from the others.
"""

from pathlib import Path

import numpy as np
import polars as pl

from textprior.runtime.atomic import atomic_write
from textprior.runtime.errors import InputError, Parameter

# Each list runs from the worst experience to the best.
_ADJECTIVES = [
    ["awful", "terrible", "useless", "dreadful", "broken", "worthless", "appalling", "faulty"],
    ["poor", "flimsy", "weak", "disappointing", "clumsy", "cheap", "unreliable", "awkward"],
    ["okay", "average", "passable", "ordinary", "adequate", "acceptable", "plain", "fair"],
    ["good", "solid", "pleasant", "reliable", "sturdy", "nice", "handy", "neat"],
    ["superb", "excellent", "flawless", "wonderful", "outstanding", "perfect", "terrific", "great"],
]
_VERDICTS = [
    ["I want my money back.", "Do not buy this.", "It went in the bin.", "Never again!"],
    ["I expected more.", "Not worth the price.", "I would look elsewhere.", "It is not good."],
    ["It does the job.", "Nothing special.", "I have mixed feelings.", "Fine for the price."],
    ["I would buy it again.", "Worth the money.", "No real complaints.", "It is not bad at all."],
    ["I love it!", "Highly recommended.", "Best purchase this year.", "I bought a second one."],
]
_TWO_FACED = ["sick", "wicked", "insane"]
_PARTS = ["battery", "finish", "handle", "manual", "switch", "cable", "case", "design", "packaging"]
_REMARKS = [
    ("The ", " is ", "."),
    ("I found the ", " ", "."),
    ("Honestly, the ", " feels ", "."),
    ("After a month the ", " seems ", "."),
    ("Its ", " turned out ", "."),
    ("My partner says the ", " is ", "."),
]
_OPENINGS = [
    ("Bought this ", " last spring."),
    ("This ", " was a gift."),
    ("I use the ", " every day."),
    ("Needed a ", " for the office."),
    ("The ", " arrived on Tuesday."),
    ("This is my third ", "."),
]
_GOODS = ["kettle", "lamp", "speaker", "drill", "blender", "radio", "fan", "camera", "heater"]

_STAR_CUTS = [-1.5, -0.6, 0.25, 1.15]
_TONE_CUTS = [-1.2, -0.4, 0.3, 1.1]
_ROWS_PER_USER = 25
_ROWS_PER_PRODUCT = 60
_DEMO_TRAIN_ROWS = 8_000
_DEMO_TEST_ROWS = 2_000


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another with ",
            [Parameter("out"), "."],
        ) from error


def write_demo_tables(folder: Path) -> tuple[Path, Path]:
    """Write the demo's training and test tables, and return their paths."""
    make_folder(folder)
    reviews = synthetic_reviews(_DEMO_TRAIN_ROWS + _DEMO_TEST_ROWS)
    # Some test rows come from newcomers, so that the report shows what a cold start costs.
    row = pl.int_range(pl.len())
    newcomer = (row >= _DEMO_TRAIN_ROWS) & (row % 12 == 11)
    reviews = reviews.with_columns(
        user=pl.when(newcomer).then(pl.format("new{}", row)).otherwise("user")
    )
    train, test = folder / "synthetic-train.csv", folder / "synthetic-test.csv"
    for path, rows in ((train, reviews[:_DEMO_TRAIN_ROWS]), (test, reviews[_DEMO_TRAIN_ROWS:])):
        with atomic_write(path) as file:
            rows.write_csv(file)
    return train, test


def synthetic_reviews(rows: int, seed: int = 0) -> pl.DataFrame:
    """Generated reviews: text, label (1 to 5 stars), user, product. A seed fixes the table."""
    random = np.random.default_rng(seed)
    users, products = rows // _ROWS_PER_USER + 2, rows // _ROWS_PER_PRODUCT + 2
    # Squaring gives a few busy users and products, and a long tail of rare ones.
    user = (random.random(rows) ** 2 * users).astype(np.int64)
    product = (random.random(rows) ** 2 * products).astype(np.int64)
    leniency = random.normal(0, 0.55, users)[user]
    quality = random.normal(0, 0.45, products)[product]
    speaks_slang = (random.random(users) < 0.5)[user]
    experience = random.normal(0, 1, rows)
    stars = 1 + np.digitize(experience + quality + leniency, _STAR_CUTS)

    def tone() -> np.ndarray:
        return np.digitize(experience + quality / 3 + random.normal(0, 0.3, rows), _TONE_CUTS)

    def in_tone(choices: list[list[str]], tones: np.ndarray) -> pl.Series:
        width = len(choices[0])
        flat = [choice for level in choices for choice in level]
        return pl.Series(flat).gather(tones * width + random.integers(width, size=rows))

    def any_of(choices: list[str]) -> pl.Series:
        return pl.Series(choices).gather(random.integers(len(choices), size=rows))

    def filled(templates: list, *gaps: pl.Series) -> pl.Series:
        chosen = random.integers(len(templates), size=rows)
        first, *rest = (pl.Series(piece).gather(chosen) for piece in zip(*templates, strict=True))
        return sum((gap + piece for gap, piece in zip(gaps, rest, strict=True)), first)

    def sometimes(sentences: pl.Series, share: float) -> pl.Series:
        return sentences.set(pl.Series(random.random(rows) >= share), None)

    def remark() -> pl.Series:
        tones = tone()
        two_faced = np.where(speaks_slang, tones >= 3, tones <= 1) & (random.random(rows) < 0.3)
        adjective = any_of(_TWO_FACED).zip_with(pl.Series(two_faced), in_tone(_ADJECTIVES, tones))
        return filled(_REMARKS, any_of(_PARTS), adjective)

    goods = pl.Series(_GOODS).gather(product % len(_GOODS))
    sentences = [
        sometimes(filled(_OPENINGS, goods), 0.6),
        remark(),
        sometimes(remark(), 0.6),
        sometimes(remark(), 0.3),
        sometimes(in_tone(_VERDICTS, tone()), 0.5),
    ]
    return pl.select(
        text=pl.concat_str(sentences, separator=" ", ignore_nulls=True),
        label=pl.Series(stars, dtype=pl.Int64),
        user="u" + pl.Series(user).cast(pl.String),
        product=goods + "-" + pl.Series(product // len(_GOODS) + 1).cast(pl.String),
    )
