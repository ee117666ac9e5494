import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.preprocessing import normalize

from textprior import InputError, TextClassifier
from textprior.runtime.errors import InputWarning
from textprior.tasks import suggest as suggestion
from textprior.tasks.demo import synthetic_reviews
from textprior.tasks.suggest import representatives, suggest

REVIEWS = synthetic_reviews(900, seed=2).with_row_index("id")
TRAIN, POOL = REVIEWS[:300], REVIEWS[300:]


@pytest.fixture(scope="module")
def trained():
    return TextClassifier().fit(TRAIN, TRAIN["label"]).trained_


def test_lazy_gains_pick_what_computing_them_all_would():
    random = np.random.default_rng(0)
    vectors = normalize(random.random((60, 25)) * (random.random((60, 25)) < 0.2))
    vectors[7] = 0
    weights, cosines, cover, picks = random.random(60), vectors @ vectors.T, np.zeros(60), []
    np.fill_diagonal(cosines, 1)
    for _ in range(50):
        picks.append(np.argmax(weights * (np.maximum(cosines - cover, 0) @ weights)))
        cover = np.maximum(cover, cosines[picks[-1]])
    assert representatives(sparse.csr_array(vectors), weights, 50).tolist() == picks


def test_picks_are_uncertain_and_not_from_training(trained):
    with pytest.warns(InputWarning, match="Left out 30. rows"):
        picked = suggest(trained, [REVIEWS], 30, ["id"])
    assert picked.columns == ["row", "id", "text", "prediction", "uncertainty"]
    assert picked["text"].to_list() == REVIEWS["text"].gather(picked["row"] - 1).to_list()
    assert picked["id"].min() >= 300 and picked["text"].n_unique() == 30
    pool = trained.target.uncertainty(trained.probabilities(trained.schema.dataset(POOL)))
    assert picked["uncertainty"].mean() > np.quantile(pool, 0.75)


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_flood_from_one_template_does_not_take_over(trained, monkeypatch):
    monkeypatch.setattr(suggestion, "_FEWEST_CANDIDATES", 200)
    flood = [f"zzz qqq xxx vvv kkk jjj www n{number}" for number in range(500)]
    picked = suggest(trained, [flood + POOL["text"].to_list()], 20)
    assert 1 <= picked["text"].str.starts_with("zzz").sum() <= 8


@pytest.mark.filterwarnings("ignore:Left out")
def test_batches_change_nothing(trained, monkeypatch):
    monkeypatch.setattr(suggestion, "_FEWEST_CANDIDATES", 50)
    assert_frame_equal(suggest(trained, POOL.iter_slices(70), 5), suggest(trained, [POOL], 5))


def test_copies_and_empty_texts_are_not_picked(trained):
    pool = pl.DataFrame({"text": ["so so", "So  so", "", "fine"], "prediction": list("abcd")})
    with pytest.warns(InputWarning, match="only 2 distinct"):
        picked = suggest(trained, [pool], 4, ["prediction"])
    assert len(picked) == 2 and "d" in picked["prediction"] and "prediction_" in picked


def test_what_cannot_be_picked_from_is_refused(trained):
    for pool, options, message in (
        (POOL[:0], {}, "no rows"),
        (TRAIN, {}, "was in training"),
        (POOL, {"n": 0}, "1 row or more"),
        (["a text"], {"keep": ["id"]}, "keep=: There is no column 'id'"),
    ):
        with pytest.raises(InputError, match=message):
            suggest(trained, [pool], **{"n": 5} | options)
