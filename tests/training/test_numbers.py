"""Numbers and dates, from rows to explanations, in every kind of model."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest

from textprior import BiLSTM, Linear, TextClassifier, load
from textprior.runtime.errors import InputWarning
from textprior.tasks.drift import Drift
from textprior.tasks.evaluate.effects import number_effects

DAY, MONDAY = 86_400, 1_704_067_200  # 2024-01-01


def rows(count, seed=0):
    """The texts say nothing."""
    random = np.random.default_rng(seed)
    gaps = np.where(random.random(count) < 0.4, np.nan, random.normal(size=count))
    return pl.DataFrame(
        {
            "text": [f"w{a} w{b} w{c}" for a, b, c in random.integers(30, size=(count, 3))],
            "x": random.uniform(-1, 1, count),
            "z": random.lognormal(0, 2, count),
            "gaps": gaps,
            "shop": random.choice(["a", "b"], count),
            "when": (MONDAY + random.integers(700 * DAY, size=count)).astype("M8[s]").astype(str),
        }
    )


X, Z, WHEN = pl.col("x"), pl.col("z"), pl.col("when").str.to_datetime()
RULES = {
    "straight": X > 0.2,
    "bent": X.abs() < 0.5,
    "skewed": Z > 1,
    "missing": pl.col("gaps").is_nan(),
    "weekend": WHEN.dt.weekday() > 5,
    "hour": WHEN.dt.hour().is_between(8, 17),
    "month": WHEN.dt.month().is_in([12, 1, 2, 3]),
    "trend": WHEN.dt.year() > 2024,
    "two numbers": (X > 0) ^ (Z > 1),
    "number and field": (X > 0) ^ (pl.col("shop") == "a"),
}


def labels(frame, rule):
    return frame.select(RULES[rule]).to_series()


def classifier(**settings):
    return TextClassifier(meta="shop", number=["x", "z", "gaps"], date={"when": None}, **settings)


@cache
def fitted(rule, kind="auto"):
    frame, model = rows(500), Linear(penalty="ridge") if kind == "linear" else None
    with warnings.catch_warnings(action="ignore"):  # most of these rules are leaks
        return classifier(model=model).fit(frame, labels(frame, rule))


@pytest.mark.parametrize("rule", RULES)
def test_auto_learns(rule):
    new = rows(400, 1)
    assert fitted(rule).score(new, labels(new, rule)) > 0.93


@pytest.mark.parametrize("rule", ["bent", "weekend"])
def test_linear_learns(rule):
    new, model = rows(400, 1), fitted(rule, "linear")
    assert model.score(new, labels(new, rule)) > 0.9
    assert model.summary_["fields"]["x" if rule == "bent" else "when"]["added"] > 0.15


@pytest.mark.parametrize(("rule", "kind"), [("two numbers", "auto"), ("bent", "linear")])
def test_saved_and_explained_whatever_the_values(rule, kind, tmp_path):
    model = fitted(rule, kind)
    model.save(tmp_path / "m")
    odd = [None, float("inf"), 1e308, -1e308, "NaN", 0.3]
    new = [{"text": "w1", "x": v, "z": v, "gaps": v, "shop": "c", "when": None} for v in odd]
    new += [new[0] | {"when": day} for day in ("0001-01-01", "9999-12-31")]
    probabilities = model.predict_proba(new)
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(load(tmp_path / "m").predict_proba(new), probabilities, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(new[5:6]), probabilities[5:6], atol=1e-5)
    data, scorer = model.trained_.schema.dataset(new), model.trained_.model
    reasons = scorer.explain(data, np.tile([-1.0, 1.0], (len(new), 1)))
    for why, (no, yes) in zip(reasons, scorer.score(data), strict=True):
        total = why.base + sum(why.fields.values()) + why.marks[0].weights.sum()
        assert total == pytest.approx(yes - no, abs=1e-3)


def test_each_column_of_an_interaction_is_credited():
    model = fitted("two numbers")
    added = {name: facts["added"] for name, facts in model.summary_["fields"].items()}
    assert min(added.pop("x"), added.pop("z")) > 0.3 and max(map(abs, added.values())) < 0.03
    [why] = model.explain([rows(1).row(0, named=True) | {"x": 0.7, "z": 9}])
    weights = {field.name: field.weight for field in why.fields}
    assert min(weights["x"], weights["z"]) > why.score / 4


@pytest.mark.parametrize("model", [None, Linear(penalty="ridge")])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_missing_number_falls_back_on_the_text(model, gaps):
    random = np.random.default_rng(0)
    good = random.random(1400) < 0.75
    words = np.where(good ^ (random.random(1400) < 0.1), "fine", "poor")
    stars = np.where(random.random(1400) < gaps, np.nan, 3 * good + random.normal(size=1400))
    frame = pl.DataFrame({"text": words + " " + rows(1400)["text"].to_numpy(), "stars": stars})
    fit = TextClassifier(number="stars", model=model).fit(frame[:900], good[:900])
    with warnings.catch_warnings(action="ignore"):
        chances = fit.predict_proba(frame[900:].with_columns(stars=None))[:, 1]
    assert np.mean((chances > 0.5) == good[900:]) > 0.85
    assert chances.mean() == pytest.approx(good[900:].mean(), abs=0.06)


def test_noise_and_constants_get_no_weights():
    random = np.random.default_rng(0)
    good = random.random(400) < 0.5
    frame = {f"n{i}": random.normal(size=400) for i in range(10)} | {"one": [1] * 400}
    frame |= {"none": [None] * 400}
    numbers, frame["text"] = (
        list(frame),
        [f"w{i} {'yes' if g else 'no'}" for i, g in enumerate(good)],
    )
    with pytest.warns(InputWarning, match="can add nothing"):
        model = TextClassifier(number=numbers).fit(frame, good)
    assert {key.column for key in model.trained_.model.weights} == {"text"}


def test_many_classes():
    frame, new = rows(900), rows(300, 1)
    classes = ((X + 1) * 2.5).floor() * 6 + WHEN.dt.hour() // 4
    model = classifier().fit(frame, frame.select(classes).to_series())
    assert len(model.classes_) == 30 and model.score(new, new.select(classes).to_series()) > 0.6


@pytest.mark.filterwarnings("ignore:No label applies")
@pytest.mark.parametrize("kind", ["auto", "linear", "bilstm"])
def test_several_labels(kind, tmp_path):
    models = {"auto": None, "linear": Linear(penalty="ridge")}
    if kind == "bilstm":
        pytest.importorskip("torch")
        models[kind] = BiLSTM(hidden=4, word_dim=4, customize="bias", method="direct", epochs=8)
        models[kind].learning_rate = 0.05
    rules = ["bent", "weekend", *["two numbers"] * (kind == "auto")]
    frame, new = rows(500), rows(200, 1)
    tags, truth = (one.select(**{rule: RULES[rule] for rule in rules}) for one in (frame, new))
    model = classifier(multilabel=True, model=models[kind]).fit(frame, tags)
    model.save(tmp_path / "m")
    np.testing.assert_allclose(
        load(tmp_path / "m").predict_proba(new), model.predict_proba(new), atol=1e-6
    )
    right = (model.predict_proba(new) > 0.5) == truth.select(model.classes_.tolist()).to_numpy()
    assert right.mean(axis=0).min() > 0.8
    assert {field.name for field in model.explain(new[:1])[0].fields} >= {"x", "when"}


def test_a_number_that_gives_the_label_away_is_named():
    frame = rows(300)
    with pytest.warns(InputWarning, match="'x' alone gives the label.*out of number"):
        TextClassifier(number=["x", "z"], model=Linear()).fit(frame, frame["x"] > 0.85)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (X * 100, r"'x' has drifted: 99% .* outside training's usual range, -0\.9"),
        (Z / 1000, "'z' has drifted"),
        (X.shift(99), "'x' is missing in 99%"),
        (WHEN.dt.offset_by("5y"), "'when' has drifted.*2024-01"),
        (WHEN.dt.offset_by("6mo"), None),
    ],
)
def test_drift(change, message):
    model = fitted("straight")
    with (
        pytest.warns(InputWarning, match=message)
        if message
        else warnings.catch_warnings(action="error")
    ):
        model.predict(rows(100, 1).with_columns(change))


def test_empty_texts_and_missing_numbers_are_counted():
    trained = fitted("straight").trained_
    drift = Drift(trained)
    drift.add(trained.schema.dataset(rows(4).with_columns(text=pl.lit(" "), x=None)))
    assert "'x' is missing in 4 of 4" in " ".join(drift.notes())
    with pytest.warns(InputWarning, match="text is empty in 4 of 4"):
        drift.warn()


@pytest.mark.parametrize(
    ("rule", "curve", "expected"),
    [
        ("bent", ("x", "value"), lambda x: abs(x) < 0.5),
        ("weekend", ("when", "weekday"), lambda day: day > 4),
        ("month", ("when", "month"), lambda month: (month + 1) % 12 < 4),
    ],
)
def test_effects(rule, curve, expected):
    trained = fitted(rule).trained_
    effects = number_effects(trained, trained.schema.dataset(rows(200, 1)))
    found = {(one.column, one.along): one for one in effects}
    own = found[curve]
    assert np.mean((own.probabilities[:, 1] > 0.5) == expected(own.grid)) > 0.9
    assert np.ptp(found["z", "value"].probabilities[:, 1]) < 0.1
    assert found["z", "value"].missing is None and found["gaps", "value"].missing is not None
