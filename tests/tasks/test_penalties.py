import json

import polars as pl
import pytest
from scipy.stats import binomtest

from tests.training.jobs import contest_of
from tests.training.linear.samples import WORDS, reviews
from textprior import InputError, Linear, TextClassifier
from textprior.tasks.compare.penalties import compare_penalties

PENALTIES_OF_THE_PAPER = [
    "none",
    "lasso",
    "ridge",
    "elastic",
    "network",
    "lda",
    "lsi",
    "sentence",
    "graph",
    "word2vec",
]


def test_each_row_is_what_that_penalty_scores_alone():
    train, dev, test = reviews(40), reviews(20, seed=1), reviews(30, seed=2)
    model = Linear.paper(l1=100, l2=1, group_l2=0.1)  # so strong an l1 leaves lasso no weight
    template = TextClassifier(model=model)
    table = compare_penalties(
        contest_of(template, train, train["label"], (dev, dev["label"]), (test, test["label"]))
    )
    rows = {row["penalty"]: row for row in json.loads(json.dumps(table.to_dict()))["rows"]}
    assert list(rows) == PENALTIES_OF_THE_PAPER
    assert not hasattr(template, "trained_") and model.penalty == "auto"

    def correct(model):
        fitted = TextClassifier(model=model).fit(train, train["label"], dev=(dev, dev["label"]))
        return fitted.predict(test) == test["label"].to_numpy()

    ridge, lasso = correct(Linear.paper("ridge", l2=1)), correct(Linear.paper("lasso", l1=100))
    wins, losses = int((ridge & ~lasso).sum()), int((lasso & ~ridge).sum())
    assert rows["ridge"]["accuracy"] == ridge.mean() > 0.9
    assert rows["ridge"]["p_value"] == pytest.approx(
        binomtest(wins, wins + losses, alternative="greater").pvalue
    )
    assert rows["lasso"]["p_value"] is None
    assert (rows["lasso"]["nonzero_share"], rows["ridge"]["groups"]) == (0, None)
    assert rows["sentence"]["groups"] == 80


@pytest.mark.filterwarnings("error")
def test_rows_are_held_out_and_custom_groups_join():
    frame = reviews(40)
    model = Linear(word_groups=list(WORDS.values())[:2], l1=0.01, l2=0.1, group_l2=0.01)
    dev = reviews(10, seed=1)
    contest = contest_of(
        TextClassifier(model=model),
        frame,
        frame["label"],
        (dev, dev["label"]),
        sample_weight=[2] * 40,
    )
    table = compare_penalties(contest)
    assert "8 test rows" in table.title
    assert [row[0] for row in table.cells] == [*PENALTIES_OF_THE_PAPER, "custom"]
    assert table.rows[-1]["groups"] == 2


def test_test_rows_without_labels_are_refused():
    frame = reviews(10)
    unlabelled = frame, pl.Series([None] * 10, dtype=pl.String)
    with pytest.raises(InputError, match="No test row has a label"):
        contest_of(TextClassifier(), frame, frame["label"], test=unlabelled)
