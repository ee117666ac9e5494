import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from textprior import InputError, Linear, Predictor, TextClassifier, load
from textprior.inference import acceleration
from textprior.inference.acceleration import Acceleration
from textprior.runtime.archive import write_archive
from textprior.runtime.errors import InputWarning
from textprior.tasks.predict import predict_table

ROOT = Path(__file__).parents[2]
SAVED = sorted((ROOT / "tests" / "fixtures").glob("*.tprior"))
NEED_TORCH = ("bilstm", "transformer", "auto-encoder")
LIGHT = [
    path
    for path in SAVED
    if path.stem.rpartition("-")[0]
    in ("auto", "linear", "auto-few", "auto-numbers", "linear-numbers")
]
AUTO = ROOT / "tests" / "fixtures" / "auto-format1.tprior"


def stored(path):
    """The rows that were saved beside a fixture, with their predictions."""
    return [json.loads(line) for line in path.with_suffix(".jsonl").read_bytes().splitlines()]


def run(code, *arguments, python=sys.executable):
    done = subprocess.run(
        [python, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_a_saved_model_predicts_as_it_did(path):
    rows, model = stored(path), Predictor.load(path)
    expected = [[row[f"p_{label}"] for label in model.classes_] for row in rows]
    np.testing.assert_array_equal(model.classes_, load(path).classes_, strict=True)
    np.testing.assert_array_equal(model.predict(rows), load(path).predict(rows), strict=True)
    assert [model.predict([row])[0] for row in rows] == [row["prediction"] for row in rows]
    alone = np.concatenate([model.predict_proba([row]) for row in rows])
    for found in (alone, model.predict_proba(rows), model.predict_proba(pd.DataFrame(rows))):
        np.testing.assert_allclose(found, expected, atol=1e-5)
    assert model.predict_proba(pd.DataFrame(rows)[:0]).shape == (0, len(model.classes_))


@pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
@pytest.mark.parametrize(
    ("settings", "labels"),
    [
        ({"target_precision": 0.8}, ["1", "2", "10"]),
        ({"metric": "macro_f1"}, ["1", "2", "10"]),
        ({"number": "price", "meta": "user"}, [True, False, False]),
        ({"multilabel": True}, [["a"], ["a", "b"], []]),
        ({"multilabel": True}, np.array([[1, 0], [1, 1], [0, 0]])),
    ],
    ids=["sorted", "boosted", "numbers", "lists", "matrix"],
)
def test_the_answers_are_those_of_load(settings, labels, tmp_path):
    rows = [{"text": f"w{n % 3} v{n}", "price": n % 3, "user": n % 4} for n in range(60)]
    labels = np.tile(labels, (20, 1)) if isinstance(labels, np.ndarray) else labels * 20
    TextClassifier(**settings).fit(rows, labels).save(tmp_path / "m")
    light, full = Predictor.load(tmp_path / "m"), load(tmp_path / "m")
    assert light.classes_.tolist() == full.classes_.tolist()
    for some in (rows, rows[1:2]):
        assert light.predict(some).tolist() == full.predict(some).tolist()
        np.testing.assert_array_equal(light.predict_proba(some), full.predict_proba(some))
        for top in (None, 2):
            assert (
                light.predict_rows(some, top) == predict_table(full.trained_, some, top).to_dicts()
            )
    assert light.predict_rows(pd.DataFrame(rows)[:0]) == light.predict_rows([]) == []
    assert len(light.predict([])) == 0


def test_a_list_of_texts_is_the_text_column(tmp_path):
    texts = [f"{word} {n}" for n in range(20) for word in ("good", "bad")]
    TextClassifier(model=Linear()).fit(texts, [1, 0] * 20).save(tmp_path / "m")
    model = Predictor.load(tmp_path / "m")
    assert model.predict(["bad", "good"]).tolist() == [0, 1]
    assert model.predict(["GOOD \ud83d"]).tolist() == [1]
    assert model.predict([]).tolist() == []
    with pytest.raises(InputError, match=r"pass \[text\]"):
        model.predict("good")


@pytest.mark.parametrize(
    "user", ["u0", " u0 ", "['u0']", ["u0"], "", None, 3, 3.0, "TRUE", "\ud83d"]
)
def test_one_row_is_read_as_a_row_of_a_table_is(user):
    model, row = Predictor.load(AUTO), {"text": "Awful.", "user": user, "product": "lamp-1; new"}
    np.testing.assert_array_equal(model.predict_proba([row]), model.predict_proba([row, row])[:1])


def test_one_row_is_checked_as_a_table_is():
    model = Predictor.load(AUTO)
    with pytest.raises(InputError, match="no column 'user'"):
        model.predict([{"text": "", "product": "a"}])
    with pytest.warns(InputWarning, match="rounded"):
        model.predict([{"text": "", "user": "9.06E+17", "product": "a"}])


@pytest.mark.parametrize("path", [path for path in SAVED if path.stem.startswith(NEED_TORCH)])
def test_a_model_that_needs_torch_points_to_load(path):
    with pytest.raises(InputError, match=r"needs torch.*textprior\.load"):
        Predictor.load(path)


def test_an_archive_that_holds_no_model_is_refused(tmp_path):
    write_archive(tmp_path / "m", {"trained": {"kind": "auto"}})
    with pytest.raises(InputError, match="whole textprior model"):
        Predictor.load(tmp_path / "m")


def test_threads_share_a_predictor_from_its_first_call():
    rows, model = stored(AUTO), Predictor.load(AUTO)
    batches = [rows[:1], rows, rows[-3:], rows * 100] * 6
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(model.predict_proba, batches))
    for batch, probabilities in zip(batches, found, strict=True):
        np.testing.assert_allclose(probabilities, model.predict_proba(batch), atol=1e-6)


FORKING = """
import json, os, signal, sys, threading, warnings
import numpy as np, pandas as pd
from textprior import Predictor, load

warnings.simplefilter("ignore")
os.environ["OMP_NUM_THREADS"] = "2"
rows = json.loads(sys.argv[2])
batches = [rows[:1], rows, pd.DataFrame(rows), rows * 900]
models = [Predictor.load(sys.argv[1]), load(sys.argv[1])]

def answers():
    return [model.predict(batch).tolist() for model in models for batch in batches]

def keep_predicting():
    while True:
        models[0].predict(rows)

expected = answers()
models[1].predict_table(rows)  # which starts polars' threads
threading.Thread(target=keep_predicting, daemon=True).start()
for _ in range(3):
    if not (child := os.fork()):
        signal.alarm(120)
        os._exit(answers() != expected)
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_child_predicts_after_its_parent_has():
    run(FORKING, AUTO, json.dumps(stored(AUTO)))


def test_only_a_large_batch_loads_the_kernels_and_a_patient_job_waits_longer():
    usual, patient = Acceleration(), Acceleration()
    patient.patient = True
    for _ in range(20):
        usual.predicting(["x" * 200] * 100)
        usual.tokenizing(20_000)
        patient.predicting(["x"] * 10_000)
    assert usual.kernels is patient.kernels is None
    usual.predicting(["x"] * acceleration._LARGE_BATCH_TEXTS)
    patient.tokenizing(acceleration._CHARACTERS_THAT_REPAY)
    assert usual.kernels is patient.kernels is not None


def test_many_single_rows_load_the_kernels_too():
    usual, patient = Acceleration(), Acceleration()
    patient.patient = True
    for _ in range(acceleration._MANY_SINGLE_ROWS):
        assert usual.scoring_kernels() is None
        usual.predicting_one()
        patient.predicting_one()
    assert usual.scoring_kernels() is not None
    assert patient.scoring_kernels() is None


ANSWERING = """
import json, sys
from textprior import Predictor

model, rows = Predictor.load(sys.argv[1]), json.loads(sys.argv[2])
labels = model.predict(rows[:1]).tolist() + model.predict(rows[1:]).tolist()
heavy = sys.modules.keys() & {"polars", "scipy", "sklearn", "numba", "pandas", "torch"}
print(json.dumps([labels, sorted(heavy), model.predict(rows * int(sys.argv[3])).tolist()]))
"""


def assert_answers(repeats, python=sys.executable):
    rows = stored(AUTO)
    labels = [row["prediction"] for row in rows]
    found = json.loads(run(ANSWERING, AUTO, json.dumps(rows), repeats, python=python))
    assert found == [labels, [], labels * repeats]


def test_a_first_answer_loads_no_heavy_library():
    assert_answers(1)


@pytest.mark.skipif(sys.platform == "win32", reason="links to installed packages")
def test_the_wheel_answers_beside_numpy_and_safetensors_alone(tmp_path, monkeypatch):
    builder = pytest.importorskip("hatchling.builders.wheel")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    [wheel] = builder.WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": tmp_path / "env"}))
    shutil.unpack_archive(wheel, packages, "zip")
    for found in map(distribution, ("numpy", "safetensors")):
        for name in {file.parts[0] for file in found.files} - {".."}:
            (packages / name).symlink_to(found.locate_file(name))
    assert_answers(100, tmp_path / "env" / "bin" / "python")  # a large batch, with no numba
