import numpy as np
import polars as pl
import pytest
from scipy import sparse

from textprior import TextClassifier, load
from textprior.cli import main
from textprior.features.emphasis import choose_emphasis
from textprior.inference.featurizers.words import Emphasis
from textprior.inference.tokens import tokenize

TOPICS = ["kettle", "lamp", "chair", "cable"]
FILLER = [f"w{number}" for number in range(30)]


def listings(sign, count=400, seed=0):
    """Return texts and their topics, in which only the `sign` tells the topic from a decoy."""
    random = np.random.default_rng(seed)
    texts, labels = [], []
    for _ in range(count):
        label, other = random.choice(len(TOPICS), 2, replace=False)
        topic, decoy, filler = TOPICS[label], TOPICS[other], random.choice(FILLER, 22).tolist()
        words = {
            "presence": [*filler, *[topic] * random.choice([1, 9])],
            "repeats": [*filler, decoy, *[topic] * 4],
            "first line": [topic, "\n", decoy, *filler],
            "beginning": [topic, *filler, decoy],
        }
        texts.append(" ".join(words[sign]))
        labels.append(label)
    return texts, np.array(labels)


@pytest.mark.parametrize(
    ("sign", "expected"),
    [
        ("presence", Emphasis()),
        ("repeats", Emphasis(repeats=True)),
        ("first line", Emphasis(opening=2)),
        ("beginning", Emphasis(opening=2)),
    ],
)
def test_the_emphasis_that_tells_the_class_is_chosen(sign, expected):
    texts, labels = listings(sign)
    assert choose_emphasis(tokenize(texts), sparse.csr_array(np.eye(4)[labels]), 0) == expected


def test_labels_that_are_noise_or_all_alike_get_no_emphasis():
    tokens = tokenize([*listings("repeats")[0], ""])
    for labels in (np.random.default_rng(1).integers(4, size=401), np.zeros(401, int)):
        assert choose_emphasis(tokens, sparse.csr_array(np.eye(4)[labels]), 0) == Emphasis()


@pytest.mark.parametrize("sign", ["repeats", "first line"])
@pytest.mark.parametrize("in_passes", [False, True])
def test_a_model_learns_from_counts_and_position(sign, in_passes, tmp_path):
    (texts, labels), path = listings(sign), tmp_path / "m.tprior"
    if in_passes:
        pl.DataFrame({"text": texts, "label": labels}).write_parquet(tmp_path / "rows.parquet")
        assert main(["train", str(tmp_path / "rows.parquet"), "--memory=500MB", f"-o{path}"]) == 0
    else:
        TextClassifier().fit(texts, labels).save(path)
    assert load(path).score(*listings(sign, 200, seed=1)) > 0.9  # presence alone gives a half
