"""A number to predict: textprior beside ridge regression, CatBoost and LightGBM.

    OMP_NUM_THREADS=1 python -m benchmarks.values [--dev] [SET [CONTESTANT ...]]

Every contestant fits the train rows. The peers tune on the dev rows; textprior does not read them.
With --dev, the dev rows are scored in place of the test rows.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from benchmarks.cache import cached
from benchmarks.common import print_table, read
from benchmarks.peers import SparseFeatures
from textprior import Auto, TextClassifier, TextRegressor

Predict = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Problem:
    name: str
    value: str
    meta: list[str]
    numbers: list[str]
    contestants: list[str]
    metric: str = "rmse"

    def rows(self, part: str) -> pl.DataFrame:
        value = pl.col(self.value).cast(pl.Float64)
        return read(self.name, part).select("text", *self.meta, *self.numbers, y=value)


PROBLEMS = [
    Problem(
        "bookprice",
        "label",
        ["author", "binding", "genre", "category"],
        ["year", "stars", "reviews"],
        ["ridge", "CatBoost", "fast", "high"],
    ),
    Problem("boardgames", "label", ["user", "game"], [], ["ridge", "expected", "fast"]),
    Problem("nsmc", "label", ["user", "movie"], ["year"], ["ridge", "expected", "fast"]),
    Problem("reddit", "score", ["label", "domain"], [], ["median", "LightGBM", "fast"], "mae"),
]


def estimates(predict: Callable[[pl.DataFrame], np.ndarray]) -> Predict:
    return lambda frame: pl.DataFrame({"prediction": predict(frame)})


def median(problem: Problem, rows: pl.DataFrame) -> Predict:
    return estimates(lambda frame: np.full(len(frame), rows["y"].median()))


def ridge(problem: Problem, rows: pl.DataFrame) -> Predict:
    """On tf-idf, one-hot categories and standardized numbers."""
    features, dev = SparseFeatures(rows, problem.meta, 2), problem.rows("dev")
    scaler = StandardScaler().fit(rows[problem.numbers]) if problem.numbers else None

    def matrix(frame: pl.DataFrame) -> sparse.csr_matrix:
        words, fields = features.fitted if frame is rows else features.blocks(frame)
        numbers = [np.nan_to_num(scaler.transform(frame[problem.numbers]))] if scaler else []
        return sparse.hstack([words, 0.5 * fields, *numbers], format="csr")

    X, held = matrix(rows), matrix(dev)
    fits = [Ridge(alpha=alpha).fit(X, rows["y"]) for alpha in (0.3, 1, 3, 10)]
    best = max(fits, key=lambda fit: fit.score(held, dev["y"]))
    return estimates(lambda frame: best.predict(matrix(frame)))


def catboost(problem: Problem, rows: pl.DataFrame) -> Predict:
    """With its text features: a bag of the 2,000 commonest words, and up to 1,000 trees."""
    from catboost import CatBoostRegressor, Pool

    def pool(frame: pl.DataFrame) -> Pool:
        text = pl.col("text").str.to_lowercase().str.replace_all(r"\W+", " ")
        table = frame.with_columns(text).drop("y").to_pandas()
        return Pool(table, frame["y"].to_numpy(), cat_features=problem.meta, text_features=["text"])

    model = CatBoostRegressor(
        dictionaries=[{"dictionary_id": "Word", "gram_order": "1"}],
        feature_calcers=["BoW:top_tokens_count=2000"],
        thread_count=1,
        allow_writing_files=False,
        verbose=False,
    )
    model.fit(pool(rows), eval_set=pool(problem.rows("dev")), early_stopping_rounds=100)
    return estimates(lambda frame: model.predict(pool(frame)))


def lightgbm(problem: Problem, rows: pl.DataFrame) -> Predict:
    """Under absolute error, on the categories and out-of-fold scores of tf-idf regression."""
    from lightgbm import LGBMRegressor, early_stopping

    features, dev = SparseFeatures(rows, [], 2), problem.rows("dev")
    text, logs = Ridge(alpha=3), np.log1p(rows["y"].to_numpy())
    own = cross_val_predict(text, features.fitted[0], logs, cv=KFold(3))
    text.fit(features.fitted[0], logs)
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    codes.fit(rows[problem.meta].fill_null("").to_numpy())

    def matrix(frame: pl.DataFrame) -> np.ndarray:
        scores = own if frame is rows else text.predict(features.blocks(frame)[0])
        ids = codes.transform(frame[problem.meta].fill_null("").to_numpy())
        return np.column_stack([ids, scores])

    model = LGBMRegressor(objective="l1", n_estimators=1000, n_jobs=1, verbose=-1)
    model.fit(
        matrix(rows),
        rows["y"].to_numpy(),
        eval_set=(matrix(dev), dev["y"].to_numpy()),
        categorical_feature=list(range(len(problem.meta))),
        callbacks=[early_stopping(30, verbose=False)],
    )
    return estimates(lambda frame: model.predict(matrix(frame)))


def expected(problem: Problem, rows: pl.DataFrame) -> Predict:
    """The classifier's expected value, with each rating as a class."""
    classifier = TextClassifier(meta=problem.meta, number=problem.numbers or None)
    classifier.fit(rows, rows["y"].cast(pl.Int64))
    return lambda frame: classifier.predict_table(frame).select(prediction="expected")


def ours(quality: str, problem: Problem, rows: pl.DataFrame) -> Predict:
    columns = {"meta": problem.meta, "number": problem.numbers or None}
    regressor = TextRegressor(**columns, metric=problem.metric, model=Auto(quality=quality))
    return regressor.fit(rows, rows["y"]).predict_table


CONTESTANTS = {
    "median": median,
    "ridge": ridge,
    "CatBoost": catboost,
    "LightGBM": lightgbm,
    "expected": expected,
    "fast": partial(ours, "fast"),
    "high": partial(ours, "high"),
}


def run(problem: Problem, contestant: str, part: str) -> list[float | str]:
    """Return RMSE, MAE, R², CPU seconds, and the coverage of all rows and of each third."""
    rows, held = problem.rows("train"), problem.rows(part)
    if contestant in ("expected", "fast", "high"):
        ours("fast", problem, rows[:1200])  # compiles the kernels
    started = time.process_time()
    predict = CONTESTANTS[contestant](problem, rows)
    seconds = time.process_time() - started

    answers, truth = predict(held), held["y"].to_numpy()
    estimate = answers["prediction"].to_numpy()
    errors = estimate - truth
    scores = [np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), r2_score(truth, estimate)]
    coverage = [""] * 4
    if "low" in answers.columns:
        covered = (answers["low"].to_numpy() <= truth) & (truth <= answers["high"].to_numpy())
        thirds = np.array_split(covered[np.argsort(estimate, kind="stable")], 3)
        coverage = [f"{one.mean():.1%}" for one in (covered, *thirds)]
    return [*map(float, scores), f"{seconds:.0f}", *coverage]


def main(arguments: list[str]) -> None:
    part = "dev" if "--dev" in arguments else "test"
    names = [argument for argument in arguments if argument != "--dev"]
    table = []
    for problem in PROBLEMS:
        if names and problem.name != names[0]:
            continue
        for contestant in names[1:] or problem.contestants:
            case = ("values", problem.name, contestant, part)
            found = cached(case, partial(run, problem, contestant, part))
            table.append([problem.name, contestant, *found])
    scores = ["RMSE", "MAE", "R²", "CPU seconds"]
    print_table(["Set", "Model", *scores, "In the range", "Low", "Middle", "High"], table)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
