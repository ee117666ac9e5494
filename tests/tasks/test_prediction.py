import io
import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from textprior import InputError, Linear, TextClassifier, load
from textprior.runtime.errors import InputWarning
from textprior.table.read import ReadOptions, read_table
from textprior.tasks import predict as prediction
from textprior.tasks.demo import synthetic_reviews

FRAME = synthetic_reviews(300).with_columns(id=pl.int_range(300).cast(pl.String).str.zfill(4))
COLUMNS = ["prediction", "confidence", "expected", "p_1", "p_2", "p_3", "p_4", "p_5"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("prediction") / "m.tprior"
    classifier = TextClassifier(meta=["user", "product"], model=Linear(penalty="ridge", l2=0.1))
    classifier.fit(FRAME, FRAME["label"]).save(path)
    return path


@pytest.fixture
def predict(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(prediction, "ROWS_A_BATCH", 32)
    FRAME.write_csv("in.csv")

    def run(paths=("in.csv",), output="out.parquet", **options):
        prediction.predict_files(model, paths, output, read=ReadOptions(), **options)
        return output and read_table(output)

    return run


@pytest.mark.parametrize("threads", ["1", "3"])
def test_many_files_give_one_row_each_in_order(predict, model, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    FRAME[:100].write_csv("a.csv")
    FRAME[:0].write_csv("none.csv")
    FRAME[100:230].select(FRAME.columns[::-1]).rename(str.upper).write_ndjson("b.jsonl")
    FRAME[230:].drop("label").write_parquet("c.parquet")
    result = predict(["a.csv", "none.csv", "b.jsonl", "c.parquet"], keep=["ID", "text", "id"])
    assert result.columns == ["id", "text", *COLUMNS]
    assert_frame_equal(result["id", "text"], FRAME["id", "text"])
    classifier = load(model)
    np.testing.assert_allclose(result[COLUMNS[3:]], classifier.predict_proba(FRAME), atol=1e-6)
    assert result["prediction"].to_list() == classifier.predict(FRAME).tolist()


def test_top_gives_the_best_labels_in_place_of_every_class(predict):
    whole, top = predict(), predict(top=2)
    assert top.columns == [*COLUMNS[:3], "label_1", "probability_1", "label_2", "probability_2"]
    np.testing.assert_allclose(top["probability_2"], np.sort(whole[COLUMNS[3:]])[:, -2])


def test_standard_output_gets_csv_with_one_header(predict, capsys):
    predict(output=None)
    assert_frame_equal(pl.read_csv(io.StringIO(capsys.readouterr().out)), predict())


def test_a_header_and_no_rows_gives_a_header(predict):
    FRAME[:0].write_csv("none.csv")
    with pytest.warns(InputWarning, match="no rows"):
        result = predict(["none.csv"], "out.csv", keep=["id"])
    assert (result.columns, len(result)) == (["id", *COLUMNS], 0)


def test_unseen_ids_are_counted_over_all_batches(predict, capsys):
    FRAME.with_columns(user="new" + pl.col("id")).write_csv("new.csv")
    with pytest.warns(InputWarning, match="'user' is blank or unseen in 50%"):
        predict(["in.csv", "new.csv"])
    assert "300 of 600 rows" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["Prediction"]}, "Cannot keep 'Prediction'"),
        ({"keep": ["label_1"], "top": 1}, "Cannot keep 'label_1'"),
        ({"keep": ["absent"]}, "in.csv.*'absent'"),
        ({"paths": ["in.csv", "short.csv"]}, "short.csv.*'user'"),
        ({"paths": ["in.csv", "typo.csv"]}, "Cannot read typo.csv"),
        ({"paths": ["in.csv", "ragged.csv"]}, "ragged.csv"),
        ({"output": "in.csv"}, "would replace in.csv"),
        ({"output": "absent/out.csv"}, "Cannot write"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(predict, tmp_path, options, message):
    FRAME.drop("user").write_csv("short.csv")
    (tmp_path / "ragged.csv").write_text(FRAME.write_csv() + "hi, there,1,u1,lamp-1,9\n")
    predict()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=message):
        predict(**options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_rows_are_written_before_the_rest_are_read(predict, monkeypatch):
    events, read_batches = [], prediction.read_batches

    def reading(*arguments, **options):
        for frame in read_batches(*arguments, **options):
            events.append(len(frame))
            yield frame

    def writing(frames, _, raw):
        for frame in frames:
            events.append(-len(frame))

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(prediction, "read_batches", reading)
    monkeypatch.setattr(prediction, "write_batches", writing)
    predict(["in.csv"] * 3, None)
    held = np.cumsum(events)
    assert (held.max(), held[-1]) == (3 * 32, 0)


PREDICT_PAST_A_SIZE_LIMIT = """
import resource, signal, sys
import textprior.tasks.predict
from textprior.cli import main
sys.dont_write_bytecode = True
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
sys.exit(main(["predict", sys.argv[2], "in.csv", "-o", "out.csv"]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize("killed", [True, False], ids=["killed halfway", "full disk"])
def test_the_earlier_output_survives(predict, model, tmp_path, killed):
    (tmp_path / "out.csv").write_text("earlier")
    handler = "SIG_DFL" if killed else "SIG_IGN"
    command = [sys.executable, "-c", PREDICT_PAST_A_SIZE_LIMIT, handler, model]
    run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert run.returncode == (-signal.SIGXFSZ if killed else 2)
    assert killed or "Cannot write out.csv" in run.stderr
    assert [path.stat().st_size for path in tmp_path.glob(".*.partial")] == [20_000] * killed
    assert (tmp_path / "out.csv").read_text() == "earlier"
