"""A column of the user's own vectors."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from textprior import InputError, Linear, TextClassifier, load
from textprior.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")

LENGTH = 24
CENTRES = np.random.default_rng(0).normal(size=(3, LENGTH))
WORDS = ["red", "green", "blue"]


def table(count, seed):
    """The text names the class in about three rows of four, and the vector shows it in all."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    named = np.where(random.random(count) < 0.6, labels, random.integers(3, size=count))
    texts = [f"{WORDS[word]} item {random.integers(10**6)}" for word in named]
    vectors = CENTRES[labels] + random.normal(size=(count, LENGTH))
    column = pl.Series(vectors.astype(np.float32)).cast(pl.List(pl.Float32))
    return pl.DataFrame({"text": texts, "vector": column, "label": labels})


ROWS, NEW = table(300, 1), table(90, 2)


def with_cell(rows, place, cell):
    cells = rows["vector"].to_list()
    cells[place] = cell
    return {"text": rows["text"].to_list(), "vector": cells}


def accuracy(classifier, rows=NEW):
    return classifier.score(rows, rows["label"])


@pytest.fixture(scope="module")
def fitted():
    return TextClassifier(embedding=["vector"]).fit(with_cell(ROWS, 5, None), ROWS["label"])


@pytest.fixture(scope="module")
def text_only():
    return TextClassifier().fit(ROWS, ROWS["label"])


def test_the_vectors_add_to_the_text(fitted, text_only):
    assert accuracy(text_only) < 0.85 < 0.95 < accuracy(fitted)


@pytest.mark.parametrize("missing", [None, float("nan"), "", [], "[]", "null", [0.0] * LENGTH])
def test_a_missing_vector_gets_the_answer_of_the_text(fitted, text_only, missing):
    rows = {"text": NEW["text"].to_list(), "vector": [missing] * len(NEW)}
    assert fitted.predict(rows).tolist() == text_only.predict(NEW).tolist()
    np.testing.assert_allclose(fitted.predict_proba(rows), text_only.predict_proba(NEW), atol=0.02)


def test_with_few_rows_a_missing_vector_is_as_sure_as_the_text_allows():
    few, blank = ROWS[:30], NEW.with_columns(vector=None)
    both, alone = (TextClassifier(embedding=e).fit(few, few["label"]) for e in ("vector", None))
    np.testing.assert_allclose(both.predict_proba(blank), alone.predict_proba(blank), atol=0.05)


def test_every_form_of_a_column_gives_the_same_answers(fitted):
    matrix, texts = np.array(NEW["vector"].to_list()), NEW["text"].to_list()
    cells = [
        matrix,
        list(matrix),
        [tuple(row) for row in matrix],
        [json.dumps(row) for row in matrix.tolist()],
        [str(row) for row in matrix],
        ["{" + ",".join(map(str, row)) + "}" for row in matrix],
    ]
    forms = [{"text": texts, "vector": own} for own in cells]
    forms += [NEW.to_dicts(), NEW.to_arrow(), pd.DataFrame(forms[1])]
    forms.append(NEW.cast({"vector": pl.Array(pl.Float64, LENGTH)}))
    for rows in forms:
        np.testing.assert_allclose(fitted.predict_proba(rows), fitted.predict_proba(NEW), atol=1e-5)


@pytest.mark.parametrize("factor", [1e-12, 1e20])
def test_the_units_of_the_vectors_do_not_matter(factor):
    rows, new = (one.with_columns(pl.col("vector") * factor) for one in (ROWS, NEW))
    assert accuracy(TextClassifier(embedding="vector").fit(rows, rows["label"]), new) > 0.95


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([0.5] * 23, "23 numbers, where the column's vectors have 24"),
        ([0.5] * 23 + [float("nan")], "not finite"),
        ([0.5] * 23 + [None], "not finite"),
        ("[" + "0.5, " * 23 + "1e999]", "not finite"),
        ("[0.5 0.25 ... 0.5]", "no list of numbers"),
        ([[0.5] * LENGTH], "no list of numbers"),
        (0.5, "no list of numbers|1 number"),
    ],
)
@pytest.mark.parametrize("place", [0, 6])
def test_a_bad_vector_is_refused_with_its_row(fitted, cell, message, place):
    rows, message = with_cell(ROWS, place, cell), f"Row {place + 1} of column 'vector'.*({message})"
    with pytest.raises(InputError, match=message):
        fitted.predict(rows)
    with pytest.raises(InputError, match=message):
        TextClassifier(embedding="vector").fit(rows, ROWS["label"])


def test_what_cannot_use_vectors_is_refused():
    with pytest.raises(InputError, match="Only auto reads embedding="):
        TextClassifier(embedding="vector", model=Linear()).fit(ROWS, ROWS["label"])
    with pytest.raises(InputError, match="no vector in any row"):
        TextClassifier(embedding="vector").fit(ROWS.with_columns(vector=None), ROWS["label"])
    with pytest.raises(InputError, match="both metadata and an embedding"):
        TextClassifier(meta="vector", embedding="vector").fit(ROWS, ROWS["label"])


def test_an_explanation_has_one_part_for_the_column(fitted):
    present, missing = fitted.explain(with_cell(NEW[:2], 1, None))
    for one in (present, missing):
        [field] = one.fields
        words = sum(text.weights.sum() for text in one.texts)
        assert field.name == "vector"
        assert one.base + words + field.weight == pytest.approx(one.score, abs=1e-4)
    assert present.fields[0].weight > 1
    assert missing.fields[0].weight == 0


def test_a_few_labels_learn_from_the_vectors_of_a_pool():
    few = ROWS[:9].with_columns(pl.col("label").replace_strict(range(3), WORDS))
    classifier = TextClassifier(embedding="vector")
    classifier.fit(few, few["label"], unlabelled=with_cell(ROWS[9:], 3, None))
    views = classifier.trained_.model.describe()["settings"]["views"]
    assert "encoder kernel with unlabelled rows" in views
    assert classifier.score(NEW, [WORDS[label] for label in NEW["label"]]) > 0.9


def test_a_predictor_needs_only_numpy(fitted, tmp_path):
    fitted.save(path := tmp_path / "m.tprior")
    script = """import json, sys
sys.modules.update(dict.fromkeys(["scipy", "polars", "sklearn", "onnxruntime", "tokenizers"]))
from textprior import Predictor
model = Predictor.load(sys.argv[1])
print([model.predict_proba([row])[0].tolist() for row in json.loads(sys.argv[2])])"""
    rows = pl.DataFrame(with_cell(NEW[:3], 1, None))
    out = subprocess.check_output([sys.executable, "-c", script, path, json.dumps(rows.to_dicts())])
    np.testing.assert_allclose(json.loads(out), fitted.predict_proba(rows), atol=1e-6)


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "jsonl", "csv"])
def test_each_kind_of_file_trains_the_same_model(fitted, tmp_path, suffix):
    rows = pl.DataFrame(with_cell(ROWS, 5, None)).with_columns(ROWS["label"])
    path, model, out = (str(tmp_path / name) for name in (f"rows.{suffix}", "m", "out.csv"))
    if suffix == "csv":
        cells = [cell and json.dumps(cell) for cell in rows["vector"].to_list()]
        rows.with_columns(vector=pl.Series(cells)).write_csv(path)
    else:
        writers = {
            "parquet": rows.write_parquet,
            "arrow": rows.write_ipc,
            "jsonl": rows.write_ndjson,
        }
        writers[suffix](path)
    assert main(["train", path, "--embedding", "vector", "-o", model]) == 0
    np.testing.assert_allclose(load(model).predict_proba(NEW), fitted.predict_proba(NEW), atol=1e-3)
    assert main(["predict", model, path, "-o", out]) == 0
    assert pl.read_csv(out)["prediction"].to_list() == fitted.predict(rows).tolist()


def test_with_an_encoder_too_all_four_stages_are_saved(tmp_path):
    pytest.importorskip("onnxruntime")
    from tests.neural.transformer.tiny import tiny_encoder
    from textprior import Auto

    rows = table(1100, 3)
    classifier = TextClassifier(embedding="vector", model=Auto(encoder=tiny_encoder()))
    classifier.fit(with_cell(rows, 0, None), rows["label"]).save(tmp_path / "m")
    new = pl.concat([NEW, NEW.with_columns(vector=None)], how="vertical_relaxed")
    np.testing.assert_allclose(
        load(tmp_path / "m").predict_proba(new), classifier.predict_proba(new), atol=1e-6
    )
    assert accuracy(classifier) > 0.95
