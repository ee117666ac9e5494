"""A number to predict: reading it, the range, far values, and every task."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_regressor
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, cross_val_score

from tests.neural.transformer.tiny import save_tiny_encoder
from textprior import (
    Auto,
    BiLSTM,
    InputError,
    Linear,
    Predictor,
    TextClassifier,
    TextRegressor,
    Transformer,
    load,
)
from textprior.cli import main
from textprior.inference.value import ValueTarget
from textprior.runtime.errors import InputWarning

RENTS = {"tiny": 300, "small": 500, "large": 900, "huge": 2000}


def flats(count, seed=0):
    """A rent follows the size and the city, and its noise grows with it."""
    random = np.random.default_rng(seed)
    sizes, cities = random.choice(list(RENTS), count), random.choice(["Oslo", "Lima"], count)
    typical = np.array([RENTS[size] for size in sizes]) * np.where(cities == "Oslo", 1.5, 1)
    fillers = [" ".join(f"w{n}" for n in random.integers(60, size=4)) for _ in sizes]
    return pl.DataFrame(
        {
            "text": [f"{size} flat {words}" for size, words in zip(sizes, fillers, strict=True)],
            "city": cities,
            "floor": random.integers(9, size=count),
            "day": np.datetime64("2024-01-01") + np.arange(count) // 3,
            "rent": (typical * np.exp(random.normal(0, 0.15, count))).round(2),
        }
    )


TRAIN, TEST = flats(900), flats(2000, seed=1)


def quick(**settings):
    return TextRegressor(**{"meta": "city", "model": Linear(penalty="ridge", l2=0.1), **settings})


def run(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def coverage(table, truth):
    return ((table["low"] <= truth) & (truth <= table["high"])).mean()


@pytest.fixture(scope="module")
def model():
    return TextRegressor(meta="city", number="floor").fit(TRAIN, TRAIN["rent"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("values")
    TRAIN.write_csv(folder / "train.csv")
    TEST.write_csv(folder / "test.csv")
    model.save(folder / "m")
    return folder


# Estimates and ranges


def test_the_range_holds_four_in_five_and_is_wider_where_rows_are_harder(model):
    table = model.predict_table(TEST)
    assert table.columns == ["prediction", "low", "high"]
    assert model.score(TEST, TEST["rent"]) > 0.9
    assert 0.76 < coverage(table, TEST["rent"]) < 0.84
    assert ((table["low"] <= table["prediction"]) & (table["prediction"] <= table["high"])).all()
    widths, text = table["high"] - table["low"], TEST["text"].str
    huge, tiny = (widths.filter(text.starts_with(size)).mean() for size in ("huge", "tiny"))
    assert huge > 3 * tiny


def test_quantiles_agree_with_a_large_sample():
    random = np.random.default_rng(0)
    quantiles = np.sort(random.exponential(size=20)).reshape(4, 5)
    target = ValueTarget(list("abcd"), quantiles.mean(axis=1), quantiles=quantiles)
    for chances in random.dirichlet(np.ones(4), 5):
        bins, places = random.choice(4, 100_000, p=chances), random.random(100_000)
        sample = np.choose(bins, [np.interp(places, np.linspace(0, 1, 5), q) for q in quantiles])
        for level in (0.1, 0.5, 0.9):
            below = np.mean(sample <= target.quantile(chances[None], level))
            assert below == pytest.approx(level, abs=0.01)


def test_a_slip_is_named_and_moves_nothing():
    slipped = TRAIN["rent"].clone().scatter(5, 1_234_567.0)
    with pytest.warns(InputWarning, match="1 value far from all the others: 1234567"):
        fitted = quick().fit(TRAIN, slipped)
    clean = quick().fit(TRAIN, TRAIN["rent"])
    assert fitted.score(TEST, TEST["rent"]) > clean.score(TEST, TEST["rent"]) - 0.01
    assert fitted.summary_["score"] < 1.3 * clean.summary_["score"]
    assert fitted.predict_table(TEST)["high"].max() <= TRAIN["rent"].max()


def test_a_long_tail_or_mostly_zeros_is_no_slip():
    zeros = TRAIN["rent"] * (TRAIN["rent"] > 2500)
    estimates = quick().fit(TRAIN, zeros).predict(TEST)
    assert estimates.min() >= 0 and estimates.max() > 1500


def test_mae_gives_the_median_and_rmse_the_mean():
    values = TRAIN["rent"] * np.exp(np.random.default_rng(2).normal(0, 0.8, len(TRAIN)))
    truth = TEST["rent"] * np.exp(np.random.default_rng(3).normal(0, 0.8, len(TEST)))
    with warnings.catch_warnings(action="ignore"):
        means, medians = (quick(metric=m).fit(TRAIN, values).predict(TEST) for m in ("rmse", "mae"))
    assert mean_absolute_error(truth, medians) < mean_absolute_error(truth, means)
    assert root_mean_squared_error(truth, means) < root_mean_squared_error(truth, medians)


@pytest.mark.parametrize("factor", [1e-9, -1, 1e12])
def test_the_unit_does_not_matter(factor):
    plain = quick().fit(TRAIN, TRAIN["rent"]).score(TEST, TEST["rent"])
    scaled = quick().fit(TRAIN, TRAIN["rent"] * factor).score(TEST, TEST["rent"] * factor)
    assert scaled == pytest.approx(plain, abs=0.01)


# Reading


def test_cells_are_read_as_numbers_are_and_empty_ones_are_counted(capsys, tmp_path):
    cells = [f"{rent:,.2f} €".translate({44: 46, 46: 44}) for rent in TRAIN["rent"]]
    cells[:2] = "", "n/a"
    TRAIN.with_columns(rent=pl.Series(cells)).write_csv(tmp_path / "rows.csv", separator=";")
    with warnings.catch_warnings(action="always"):
        arguments = "--value=rent", "--meta=city", "--number=floor", f"-o{tmp_path / 'm'}"
        assert main(["train", str(tmp_path / "rows.csv"), *arguments]) == 0
    assert "2 training rows have an empty label" in capsys.readouterr().err
    clean = TextRegressor(meta="city", number="floor").fit(TRAIN[2:], TRAIN["rent"][2:])
    assert load(tmp_path / "m").predict(TEST) == pytest.approx(clean.predict(TEST))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([7] * 900, "is 7 in every row"),
        (["soon", *range(899)], "soon"),
        (np.ones((900, 2)), "a model for each column"),
    ],
)
def test_what_is_no_value_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        quick().fit(TRAIN, values)


def test_a_measurement_given_as_a_label_names_value(capsys, folder):
    arguments = "train", folder / "train.csv", "--label=rent", "-o", folder / "x"
    assert "--value" in run(capsys, *arguments, status=2)


@pytest.mark.parametrize(
    "option",
    [
        "--order=a,b",
        "--class-weight=balanced",
        "--target-precision=0.9",
        "--other=5",
        "--metric=accuracy",
        "--label=city",
    ],
)
def test_train_refuses_options_for_classes_by_name(capsys, folder, option):
    arguments = "train", folder / "train.csv", "--value=rent", option, "-o", folder / "x"
    assert option.partition("=")[0] in run(capsys, *arguments, status=2)


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("predict", "--top=2"),
        ("predict", "--threshold=0.5"),
        ("evaluate", "--top=2"),
        ("explain", "--versus=5"),
    ],
)
def test_other_commands_refuse_them_too(capsys, folder, command, option):
    printed = run(capsys, command, folder / "m", folder / "test.csv", option, status=2)
    assert option.partition("=")[0] in printed


# Ways to train


@pytest.mark.parametrize(
    "options",
    [
        ["--split-by-time=day", "--half-life=300d"],
        ["--split-by=floor", "--weight=floor"],
        ["--holdout=0.2", "--refit"],
        ["--memory=500MB", "--number=floor", "--date=day"],
        ["--model=linear", "--set=penalty=lsi"],
        ["--dev=train.csv", "--metric=mae"],
    ],
    ids=" ".join,
)
def test_every_kind_of_training(capsys, folder, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    flats(300, seed=4).write_csv("train.csv")
    with warnings.catch_warnings(action="ignore"):
        run(capsys, "train", folder / "train.csv", "--value=rent", "--meta=city", *options, "-om")
        fitted = load("m")
        assert isinstance(fitted, TextRegressor) and fitted.score(TEST, TEST["rent"]) > 0.85
        assert 0.7 < coverage(fitted.predict_table(TEST), TEST["rent"]) < 0.9


def test_like_carries_the_value(capsys, folder, tmp_path, model):
    run(capsys, "train", folder / "train.csv", "--like", folder / "m", "-o", tmp_path / "m")
    assert load(tmp_path / "m").predict(TEST) == pytest.approx(model.predict(TEST))
    classifier = TextClassifier().fit(TRAIN, TRAIN["rent"] > 900, like=model)
    assert classifier.classes_.tolist() == [False, True]


@pytest.mark.parametrize("kind", ["bilstm", "transformer", "high"])
def test_neural_models(kind, tmp_path):
    pytest.importorskip("torch")
    if kind == "bilstm":
        config = BiLSTM(
            customize=["linear"], hidden=16, word_dim=16, category_dim=4, learning_rate=0.05
        )
    elif kind == "transformer":
        config = Transformer(encoder=save_tiny_encoder(tmp_path), customize=["bias"], max_length=32)
    else:
        config = Auto(quality="high", encoder=save_tiny_encoder(tmp_path))
    rows = TRAIN[:200]
    by_city = rows["rent"] + 3000 * (rows["city"] == "Oslo").cast(int)
    with warnings.catch_warnings(action="ignore"):
        fitted = quick(model=config).fit(rows, by_city)
    fitted.save(tmp_path / "m")
    assert fitted.score(rows, by_city) > 0.5
    assert load(tmp_path / "m").predict(rows) == pytest.approx(fitted.predict(rows))
    assert "the estimate" in str(fitted.explain(rows[:1]))


# The tasks


def test_evaluate_agrees_with_scikit_learn(capsys, folder, model, tmp_path):
    arguments = "--by=city", "--json", "--report", tmp_path / "r.html"
    scores = json.loads(run(capsys, "evaluate", folder / "m", folder / "test.csv", *arguments))
    truth, table = TEST["rent"], model.predict_table(TEST)
    assert scores["rmse"] == pytest.approx(root_mean_squared_error(truth, table["prediction"]))
    assert scores["mae"] == pytest.approx(mean_absolute_error(truth, table["prediction"]))
    assert scores["r2"] == pytest.approx(r2_score(truth, table["prediction"]))
    assert scores["coverage"] == pytest.approx(coverage(table, truth))
    mean = np.full(len(TEST), TRAIN["rent"].mean())
    assert scores["baseline_rmse"] == pytest.approx(root_mean_squared_error(truth, mean))
    page = (tmp_path / "r.html").read_text()
    worst = (truth - table["prediction"]).abs().arg_max()
    assert "<circle" in page and "Oslo" in page and f"row {worst + 1:,}<" in page


def test_against_finds_the_better_model(model):
    text_alone = quick(meta=None).fit(TRAIN, TRAIN["rent"])
    result = model.evaluate(TEST, TEST["rent"], against=text_alone)
    nearer = np.abs(model.predict(TEST) - TEST["rent"].to_numpy())
    further = np.abs(text_alone.predict(TEST) - TEST["rent"].to_numpy())
    assert f"nearer on {np.sum(nearer < further):,} rows" in " ".join(str(result).split())


def test_the_parts_of_an_explanation_add_up_to_the_estimate(model):
    for explanation, estimate in zip(model.explain(TEST[:9]), model.predict(TEST[:9]), strict=True):
        found = explanation.to_dict()
        assert "own unit" in found["scale"]
        words = sum(word["weight"] for word in found["texts"][0]["words"])
        fields = sum(field["weight"] for field in found["fields"].values())
        assert found["base"] + words + fields == pytest.approx(estimate, rel=1e-4)


def test_audit_puts_slips_first():
    rents = TRAIN["rent"].to_numpy().copy()
    tiny, huge = (np.flatnonzero(TRAIN["text"].str.starts_with(size)) for size in ("tiny", "huge"))
    slips = [tiny[0], tiny[1], huge[0]]
    rents[slips] *= [1000, 10, 0.1]
    with pytest.warns(InputWarning, match="far from"):
        table = TextRegressor(meta="city").audit(TRAIN, rents)
    assert set(table["text"][:3]) == set(TRAIN["text"].gather(slips))


def test_calibrate_refits_the_range(model):
    noisy = TEST["rent"] * np.exp(np.random.default_rng(5).normal(0, 0.2, len(TEST)))
    assert coverage(model.predict_table(TEST), noisy) < 0.7
    calibrated = model.calibrate(TEST[:800], noisy[:800])
    assert 0.76 < coverage(calibrated.predict_table(TEST[800:]), noisy[800:]) < 0.84


def test_the_predictor_and_the_server_give_the_same_answers(folder, model):
    rows = TEST[:3].drop("day", "rent").to_dicts()
    expected = model.predict_table(rows).to_dicts()
    predictor = Predictor.load(folder / "m")
    assert predictor.predict_rows(rows) == [pytest.approx(one) for one in expected]
    assert predictor.predict(rows) == pytest.approx(model.predict(rows))

    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from textprior.serve.app import create_app

    with TestClient(create_app(model), base_url="http://localhost") as client:
        answer = client.post("/predict", json={"rows": rows}).json()
        assert answer["rows"] == [pytest.approx(one) for one in expected]
        assert client.post("/explain", json={"rows": rows}).status_code == 200
        assert client.get("/metrics").status_code == client.get("/").status_code == 200


def test_scikit_learns_contract():
    frame = pd.DataFrame(TRAIN[:300].drop("day").to_dict(as_series=False))
    regressor = quick(metric="mae")
    assert is_regressor(regressor) and clone(regressor).metric == "mae"
    assert not {"order", "multilabel", "target_precision"} & regressor.get_params().keys()
    assert cross_val_score(regressor, frame, frame["rent"], cv=2).min() > 0.7
    search = GridSearchCV(regressor, {"meta": [None, "city"]}, cv=2).fit(frame, frame["rent"])
    assert search.best_params_ == {"meta": "city"}
    assert search.predict(frame).shape == (300,)


@pytest.mark.parametrize(("small", "large"), [(20, 20), (45, 25)])
def test_two_clusters_of_values_share_no_bin(small, large):
    texts = [f"small flat {n}" for n in range(small)] + [f"large flat {n}" for n in range(large)]
    rents = [500 + n for n in range(small)] + [900 + n for n in range(large)]
    low, high = TextRegressor().fit(texts, rents).predict(["a small flat", "a large flat"])
    assert low < 560
    assert high > 880
