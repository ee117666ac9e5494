"""`textprior train` in passes. No fit in memory takes as little as these runs are given."""

import errno
import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.cli.conftest import run  # noqa: F401
from tests.training.late import with_a_late_label
from textprior import Predictor, TextClassifier, load
from textprior.runtime import memory, reading
from textprior.runtime.errors import InputError
from textprior.table.source import expanded
from textprior.tasks.demo import synthetic_reviews
from textprior.training.passes import rounds
from textprior.training.passes.scratch import scratch_folder
from textprior.training.passes.sizes import least_memory
from textprior.training.settings import memory_bytes

REVIEWS = synthetic_reviews(4_000, seed=3)
TRAIN, TEST = REVIEWS[:3_000], REVIEWS[3_000:]


@pytest.fixture
def train(run):  # noqa: F811
    """On a frame, as three files, or else on the files that are there."""

    def train(frame, *arguments):
        for place, part in enumerate(() if frame is None else frame.iter_slices(len(frame) // 3)):
            part.write_parquet(f"part{place}.parquet")
        return run("train", "part*", "-o", "m.tprior", "--memory", "500MB", "--json", *arguments)

    return train


def topics(rows, classes, seed=0):
    """Half of a row's words belong to its class."""
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=rows)
    own = label[:, None] * 5 + random.integers(5, size=(rows, 6))
    words = np.where(
        random.random(own.shape) < 0.5, own, random.integers(5 * classes, size=own.shape)
    )
    text = [" ".join(f"w{word}" for word in row) for row in words]
    return pl.DataFrame({"text": text, "label": [f"c{one}" for one in label]})


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    text = [" ".join(f"w{word}" for word in row) for row in random.integers(9_000, size=(rows, 6))]
    return pl.DataFrame({"text": text, "label": random.integers(2, size=rows)})


def left_over():
    return [path.name for path in Path().iterdir() if not path.name.startswith(("part", "dev"))]


def test_it_saves_an_ordinary_model_of_every_row_that_is_nearly_as_good_as_one_from_memory(train):
    outcome = train(TRAIN.sort("label"), "--meta", "user,product", "--report", "r.html")
    summary, model = outcome.json["training"], load("m.tprior")
    assert "Training in passes" in outcome.err and "rows a second" in outcome.err
    assert sorted(left_over()) == ["m.tprior", "r.html"]
    assert {summary["rows"], sum(summary["class_counts"].values()), *summary["passes"]} == {3_000}
    assert summary["fields"]["user"]["categories"] == TRAIN["user"].n_unique()
    assert summary["fields"]["user"]["added"] > 0
    assert model.trained_.in_training(model.trained_.schema.dataset(TRAIN)).all()
    usual = TextClassifier(meta=["user", "product"]).fit(TRAIN, TRAIN["label"])
    losses = [one.evaluate(TEST, TEST["label"]).to_dict()["log_loss"] for one in (model, usual)]
    assert losses[0] < losses[1] * 1.1
    shipped = Predictor.load("m.tprior").predict_proba(TEST[:20].to_dicts())
    np.testing.assert_allclose(shipped, model.predict_proba(TEST[:20]), atol=1e-5)
    assert "user" in str(model.explain(TEST[:1]))


def test_many_classes_get_sparse_weights_and_their_order_in_the_files_does_not_matter(train):
    rows, test, scores = topics(6_000, 120), topics(1_000, 120, seed=1), []
    for frame in (rows, rows.sort("label")):
        assert len(train(frame).json["classes"]) == 120
        scores.append(load("m.tprior").score(test, test["label"]))
    assert min(scores) > 0.8 and abs(scores[0] - scores[1]) < 0.015
    assert load("m.tprior").inspect()["nonzero_share"] < 0.6


def test_every_streamed_format_gives_its_rows(train):
    parts = list(
        TRAIN.select("text", "label").with_columns(pl.col("text") + ', "a"\nb').iter_slices(600)
    )
    parts[0].write_csv("part0.csv")
    Path("part1.tsv.gz").write_bytes(gzip.compress(parts[1].write_csv(separator="\t").encode()))
    parts[2].write_ndjson("part2.jsonl")
    parts[3].rename({"text": "Text"}).write_ipc("part3.arrow")
    lines = (f"__label__{label} {text.splitlines()[0]}\n" for text, label in parts[4].rows())
    Path("part4.ft").write_text("".join(lines))
    counts = train(None).json["training"]["class_counts"]
    assert counts == {str(label): rows for label, rows in TRAIN["label"].value_counts().rows()}


def test_copies_and_groups_stay_on_one_side(train):
    rows = noise(500)
    copies = pl.concat([rows, rows.with_columns(pl.col("text").str.to_uppercase())] * 3)
    found = train(copies, "--holdout", "0.2").json
    assert found["training"]["score"] < 0.65 and found["holdout"]["accuracy"] < 0.65
    assert (
        found["holdout"]["rows"] == found["data"]["held_out_rows"] == 3_000 - found["data"]["rows"]
    )
    assert abs(found["holdout"]["rows"] - 600) < 30
    grouped = noise(3_000).with_columns(group=pl.int_range(3_000) % 300)
    grouped = grouped.with_columns(label=pl.col("label").first().over("group"))
    grouped = grouped.with_columns(text=pl.format("{} g{}", "text", "group"))
    assert train(grouped).json["training"]["score"] > 0.9
    found = train(grouped, "--split-by", "group", "--holdout", "0.2").json
    assert found["training"]["score"] < 0.7 and found["holdout"]["accuracy"] < 0.7


def test_the_latest_rows_validate_and_are_then_learnt_too(train):
    rows = topics(3_000, 40).with_columns(day=pl.int_range(3_000))
    late = pl.col("day").is_between(2_500, 2_699) & (pl.col("day") % 2 == 0)
    rows = rows.with_columns(text=pl.when(late).then(pl.lit("brand new")).otherwise("text"))
    rows = rows.with_columns(label=pl.when(late).then(pl.lit("new")).otherwise("label"))
    options = "--split-by-time", "day", "--holdout", "0.1", "--half-life", "2000"
    found = train(rows.sample(fraction=1, shuffle=True, seed=0), *options).json
    assert (found["data"]["split"]["cut"], found["holdout"]["rows"]) == ("2700", 300)
    assert int(found["training"]["validated_from"]) == 1_800
    assert load("m.tprior").predict(["brand new"]).tolist() == ["new"]


def test_weights_dev_rows_and_left_out_rows_count(train):
    good = topics(1_500, 4).with_columns(w=1.0)
    wrong = topics(3_000, 4, seed=2).with_columns(label=pl.lit("c0"), w=0.0)
    other = topics(30, 4).with_columns(label=pl.Series(["skip", None] * 15), w=1.0)
    topics(400, 4, seed=1).write_csv("dev.csv")
    options = "--weight", "w", "--dev", "dev.csv", "--ignore-label", "skip"
    outcome = train(pl.concat([good, other, wrong]), *options, "--class-weight", "balanced")
    summary = outcome.json["training"]
    assert (summary["method"], summary["validation_rows"], summary["rows"]) == (
        "dev rows",
        400,
        4_500,
    )
    assert summary["score"] > 0.85
    assert outcome.json["data"]["left_out"]["ignored_labels"] == 15
    assert "15 training rows have an empty label" in outcome.err


@pytest.mark.parametrize("classes", [5, 40])
def test_several_labels(train, classes):
    def rows(count, seed):
        first, second = topics(count, classes, seed), topics(count, classes, seed + 1)
        return pl.DataFrame(
            {n: first[n] + mark + second[n] for n, mark in (("text", " "), ("label", ";"))}
        )

    found, test = train(rows(3_000, 0), "--labels", "label=;").json, rows(300, 5)
    assert len(found["classes"]) == classes
    assert load("m.tprior").evaluate(test, test["label"]).to_dict()["micro_f1"] > 0.75


@pytest.mark.parametrize("classes", [3, 40])
def test_numbers_and_dates(train, classes):
    random = np.random.default_rng(0)
    size, day = random.random(3_000) * 3, random.integers(400, size=3_000)
    label = np.where(day % 7 == 0, 0, 1 + (size // 1 == 1))
    label[:200] = np.arange(200) % classes
    at = pl.Series(day).cast(pl.Date).dt.strftime("%d/%m/%Y")
    rows = noise(3_000).with_columns(label=label, size=size * 1e6, at=at)
    found = train(rows, "--number", "size", "--date", "at").json
    assert min(field["added"] for field in found["training"]["fields"].values()) > 0.05
    fresh = rows[200:].with_columns(text=pl.lit("other"))
    assert load("m.tprior").score(fresh, fresh["label"]) > 0.9


def test_with_no_time_left_there_is_still_a_model(train):
    outcome = train(topics(30_000, 4), "--time-budget", "0.01")
    assert "time budget allows" in outcome.err
    assert outcome.json["training"]["rows"] < 25_000 and outcome.json["training"]["score"] > 0.8


def test_a_dry_run_says_which_way_it_goes_and_writes_nothing(train, run):  # noqa: F811
    outcome = train(TRAIN, "--dry-run")
    assert outcome.json["data"]["rows"] == 3_000 and outcome.json["data"]["passes"]["disk"] > 0
    assert "Training in passes needs about 500 MB of memory" in outcome.err
    assert "trains in memory" in run("train", "part*", "--dry-run", "--memory", "4GB").out
    assert not left_over()


def test_a_table_that_the_machine_cannot_hold_goes_in_passes_by_itself(run, monkeypatch):  # noqa: F811
    TRAIN.write_csv("part.csv")
    needed = run("train", "part.csv", "--dry-run", "--json").json["data"]["memory"]
    assert least_memory(3_000, TRAIN["text"].str.len_bytes().sum(), 5) <= needed
    monkeypatch.setattr(memory, "memory_quota", lambda: needed - 1)
    assert run("train", "part.csv", "--dry-run", "--json").json["data"]["passes"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--refit"], "not with --refit"),
        (["--unlabelled", "part0.parquet"], "not with --unlabelled"),
        (["--memory", "100MB"], "Even training in passes needs 500 MB"),
        (["--meta", "nobody"], "part0.parquet: --meta:"),
        (["--holdout", "2"], "between 0 and 1"),
        (["--scratch", "nowhere"], "Cannot make the scratch folder"),
    ],
)
def test_what_it_cannot_do_is_refused(train, options, cause):
    assert cause in train(TRAIN, *options).refusal
    assert not left_over()


@pytest.mark.parametrize(
    ("row", "cause"),
    [("a,1,2,3", "part9.csv, line 6,002"), ("a,1,x", "part9.csv: Row 6,001 of column 'size'")],
)
def test_a_bad_row_in_the_last_file_is_named_and_leaves_all_as_it_was(train, row, cause):
    Path("m.tprior").write_text("earlier")
    Path("part9.csv").write_text("text,label,size\n" + "a,1,2\n" * 6_000 + row)
    rows = noise(15_000).with_columns(size=1)
    assert cause in train(rows, "--number", "size").refusal
    assert left_over() == ["m.tprior"] and Path("m.tprior").read_text() == "earlier"


def test_a_full_disk_is_told_and_leaves_all_as_it_was(train, monkeypatch):
    Path("m.tprior").write_text("earlier")
    usual = Path.open

    def full(path, *more, **named):
        if path.name.startswith("fit-2"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return usual(path, *more, **named)

    monkeypatch.setattr(Path, "open", full)
    assert "No space left on device. Make room" in train(TRAIN).refusal
    assert left_over() == ["m.tprior"] and Path("m.tprior").read_text() == "earlier"


def test_a_stopped_run_resumes_to_the_same_model_unless_its_files_have_changed(train, monkeypatch):
    rows, usual, calls = topics(30_000, 40), rounds._change, []

    def counted(*job):
        calls.append(job[-2:])
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return usual(*job)

    monkeypatch.setattr(rounds, "_change", counted)
    monkeypatch.setattr(rounds, "_ROWS_BETWEEN_SAVES", 1)
    stop_at = 0
    assert train(rows).status == 0
    whole, expected = calls.copy(), load("m.tprior").predict_proba(rows[:50])
    Path("m.tprior").unlink()
    calls.clear()
    stop_at = 2
    assert "Go on with --resume" in train(None).err
    assert "options differ: 'random_state'" in train(None, "--resume", "--seed", "1").refusal
    Path("part1.parquet").rename("aside")
    assert "changed, come or gone: 'part1.parquet'" in train(None, "--resume").refusal
    Path("aside").rename("part1.parquet")
    assert "Reading the rows" not in train(None, "--resume").err
    assert calls == whole[:2] + whole[1:] and left_over() == ["m.tprior"]
    np.testing.assert_array_equal(load("m.tprior").predict_proba(rows[:50]), expected)


def test_a_folder_that_is_not_its_own_is_never_removed(train):
    Path("m.tprior.passes").mkdir()
    Path("m.tprior.passes", "notes.txt").touch()
    assert "is in the way" in train(TRAIN).refusal
    assert Path("m.tprior.passes", "notes.txt").exists()


def test_sizes_and_patterns(tmp_path):
    sizes = [memory_bytes(text) for text in ("4GB", "500m", "1.5 GiB", "2000000000")]
    assert sizes == [4 * 10**9, 5 * 10**8, 3 * 2**29, 2 * 10**9]
    for text in ("4", "much", "-1GB"):
        with pytest.raises(InputError, match="as in 4GB"):
            memory_bytes(text)
    files = [str(tmp_path / name) for name in ("a1.csv", "a2.csv", "a[1].csv")]
    for file in files:
        Path(file).touch()
    assert expanded([files[2], str(tmp_path / "a?.csv")]) == [files[2], *files[:2]]
    with pytest.raises(InputError, match="No file matches"):
        expanded([str(tmp_path / "b*")])


def test_a_handful_of_texts_is_validated_as_in_memory(train):
    rows = topics(600, 3).with_columns(text=pl.col("label"))
    assert train(rows).json["training"]["score"] is None
    menu = rows.with_columns(
        text=rows["text"].scatter(range(60), "c0").scatter(range(60, 90), "c1")
    )
    menu = menu.with_columns(text=menu["text"].scatter(range(90, 120), "c2"))
    assert 0.75 < train(menu).json["training"]["score"] < 0.95


def test_a_time_column_may_have_an_equals_sign_in_its_name(train):
    outcome = train(TRAIN.with_row_index("t=days"), "--split-by-time", "t=days")
    assert outcome.json["data"]["split"]["by_time"] == "t=days"


def test_like_finds_the_labels_of_a_model_that_python_fitted_on_a_named_series(train):
    TextClassifier().fit(TEST, TEST["label"].alias("stars")).save("earlier.tprior")
    assert train(TRAIN, "--like", "earlier.tprior").json["data"]["columns"]["label"] == "label"


def test_a_label_that_only_the_latest_rows_have_is_not_given_to_all(train):
    train(with_a_late_label(3_000), "--labels", "label", "--split-by-time", "time")
    new = with_a_late_label(200, since=0, seed=1)
    assert load("m.tprior").score(new, new["label"]) > 0.95


def test_a_second_run_leaves_the_first_ones_folder_alone(train):
    with scratch_folder(Path("m.tprior.passes"), resume=False) as first:
        first.check_unchanged([], {})
        for options in ((), ("--resume",)):
            assert "Another run is training" in train(TRAIN, *options).refusal
        assert first.has("inputs")
    assert not left_over()


@pytest.mark.parametrize("failures", [1, 99])
def test_a_failing_disk_is_read_again_or_named_and_the_work_is_kept(train, monkeypatch, failures):
    usual, left = reading._RetryingFile, [failures]

    def failing(path):
        if Path(path).name.startswith("fit-") and left[0]:
            left[0] -= 1
            raise OSError(errno.EIO, "Input/output error")
        return usual(path)

    monkeypatch.setattr(reading, "_RetryingFile", failing)
    monkeypatch.setattr(reading, "_SECONDS_BEFORE_RETRIES", (0, 0))
    outcome = train(TRAIN)
    if failures > 1:
        assert "Input/output error" in outcome.refusal and "--resume" in outcome.err
        left[0] = 0
        outcome = train(None, "--resume")
        assert "Reading the rows" not in outcome.err
    assert outcome.json["training"]["rows"] == 3_000 and left_over() == ["m.tprior"]
