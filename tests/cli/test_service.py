import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import textprior
from textprior import TextClassifier

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")


def topics(rows, seed=0):
    """Two words of a row's topic, and a word of its own."""
    random = np.random.default_rng(seed)
    labels = random.choice(["red", "green", "blue"], rows)
    texts = [
        f"{label}{random.integers(5)} {label}{random.integers(5)} n{seed}x{row}"
        for row, label in enumerate(labels)
    ]
    return pl.DataFrame({"id": [f"r{i}" for i in range(rows)], "text": texts, "label": labels})


def relabelled(frame, rows, label):
    return frame.with_columns(frame["label"].clone().scatter(rows, label))


@pytest.mark.parametrize(
    "model", [[], ["--model", "linear", "--set", "penalty=ridge", "--set", "l2=0.3"]]
)
def test_audit_puts_wrong_labels_first_and_lists_conflicting_copies(run, model):
    frame = topics(200)
    wrong = np.flatnonzero(frame["label"] == "red")[:6]
    copy = frame[int(np.argmax(frame["label"] == "blue"))]
    more = [copy.with_columns(id=pl.lit("copy"), label=pl.lit("green")), topics(1, 9).drop("label")]
    pl.concat([relabelled(frame, wrong, "blue"), *more], how="diagonal").write_csv("rows.csv")
    before = Path("rows.csv").read_bytes()
    found = run("audit", "rows.csv", "-o", "out.csv", "--keep", "id", "--json", *model).json
    table = pl.read_csv("out.csv")
    assert table.columns == ["row", "id", "text", "label", "suggested", "score", "conflict"]
    assert sorted(table["row"]) == list(range(1, 203)) and table["score"][-1] is None
    assert set(table["row"][:7]) == {*(wrong + 1), 201}
    assert table["suggested"][:7].to_list().count("red") == 6
    assert 6 <= found["estimated_wrong"] <= 8 and found["alike_classes"] == []
    (conflict,) = found["conflicting_copies"]
    assert conflict["labels"] == ["blue", "green"] and conflict["rows"][1] == 201
    assert set(table.drop_nulls("conflict")["row"]) == set(conflict["rows"])
    assert Path("rows.csv").read_bytes() == before


def test_audit_does_not_let_a_copy_vouch_for_a_wrong_label_and_python_agrees(run):
    frame = topics(150)
    frame = relabelled(frame, [int(np.argmax(frame["label"] == "red"))], "blue")
    frame = pl.concat([frame, *[frame.filter(pl.col("text").str.starts_with("red"))[:1]] * 3])
    frame.write_csv("rows.csv")
    outcome = run("audit", "rows.csv", "--keep", "id")
    table = pl.read_csv(io.StringIO(outcome.out))
    assert table["id"][:4].n_unique() == 1 and table["score"][3] > 0.5
    assert "An estimated 4 of the 153" in outcome.err
    classifier = TextClassifier()
    twin = classifier.audit(frame, frame["label"], keep=["id"])
    assert twin["row"].to_list() == table["row"].to_list() and not hasattr(classifier, "trained_")


def test_audit_counts_rows_as_the_file_does_and_takes_train_s_options(run):
    frame = relabelled(topics(120), [0, 1, 2], "spam").with_row_index("day")
    frame.write_csv("rows.csv")
    options = ["--ignore-label", "spam", "--split-by-time", "day", "--holdout", 0.2, "--keep", "id"]
    found = run("audit", "rows.csv", "--json", *options).json
    assert len(found["table"]) == 117
    assert all(one["id"] == f"r{one['row'] - 1}" and one["score"] < 0.5 for one in found["table"])


def test_each_command_takes_several_labels(run):
    def tagged(seed):
        first, second = topics(200, seed), topics(200, seed + 1)
        tags = [
            ";".join(sorted({*pair})) for pair in zip(first["label"], second["label"], strict=True)
        ]
        return pl.DataFrame({"text": first["text"] + " " + second["text"], "label": tags})

    frame = tagged(0)
    missing = int(np.argmax(frame["label"] == "blue;red"))
    relabelled(frame, [missing], "red").write_csv("rows.csv")
    tagged(2).write_csv("new.csv")
    worst = run("audit", "rows.csv", "--labels", "label=;", "--json").json["table"][0]
    assert (worst["row"], worst["label"]) == (missing + 1, ["red"])
    assert worst["suggested"] == ["blue", "red"]
    assert run("train", "rows.csv", "--labels", "label=;", "-o", "m.tprior").status == 0
    assert len(run("suggest", "m.tprior", "new.csv", "-n", 5).out.splitlines()) == 6
    options = ["-o", "new.tprior", "--target-precision", 0.9, "--per-class", "--json"]
    found = run("calibrate", "m.tprior", "new.csv", *options).json
    assert all(one["precision"] >= 0.9 for one in found["training"]["by_class"])


def test_suggest_reads_several_files_as_python_reads_one(run, saved):
    pool, model = pl.read_csv(saved / "test.csv").drop("label"), saved / "meta.tprior"
    pool[:90].write_csv("a.csv")
    pool[90:].write_parquet("b.parquet")
    assert run("suggest", model, "a.csv", "b.parquet", "-n", 9, "-o", "next.csv").status == 0
    table, twin = pl.read_csv("next.csv"), textprior.load(model).suggest(pool, n=9)
    assert table.columns == ["row", "text", "user", "product", "prediction", "uncertainty"]
    assert table["row"].to_list() == twin["row"].to_list() and len(table) == 9


def test_calibrate_counts_training_rows_and_changes_no_prediction(run, saved, reviews):
    reviews[300:].write_csv("mixed.csv")
    model, options = saved / "meta.tprior", ["--target-precision", 0.55, "--per-class"]
    outcome = run("calibrate", model, "mixed.csv", "-o", "new.tprior", *options)
    assert "Calibrated on 300 rows" in outcome.out and "Coverage" in outcome.out
    old, new = textprior.load(model), textprior.load("new.tprior")
    twin = old.calibrate(
        reviews[300:], reviews[300:, "label"], target_precision=0.55, per_class=True
    )
    assert new.predict_table(reviews).equals(twin.predict_table(reviews))
    assert new.predict_table(reviews)["accepted"].any()
    assert (new.predict(reviews) == old.predict(reviews)).all()
    assert "accepted" not in old.predict_table(reviews)
    again = run("calibrate", "new.tprior", "mixed.csv", "-o", "new.tprior", "--json").json
    assert again["training"]["calibration"]["in_training"] == 100
    assert again["target_precision"] == 0.55 and any(again["class_thresholds"].values())


def test_mistakes_are_refused_and_nothing_is_written(run, saved, reviews):
    model, test = saved / "meta.tprior", saved / "test.csv"
    reviews[:0].write_csv("empty.csv")
    reviews[400:].with_columns(label=pl.lit("new")).write_csv("other.csv")
    reviews[:5].write_csv("few.csv")
    for arguments, message in (
        (["calibrate", model, saved / "train.csv"], "trained on 400 of these 400 rows"),
        (["calibrate", model, "other.csv"], "No row has a label that the model knows"),
        (["calibrate", model, test, "--label", "stars"], "no column 'stars'"),
        (["calibrate", model, test, "--per-class"], "needs a target"),
        (["calibrate", model, test, "--target-precision", 90], "such as 0.95"),
        (["suggest", model, "empty.csv"], "no rows"),
        (["suggest", model, test, "--keep", "id"], "no column 'id'"),
        (["audit", test, "--keep", "id"], "no column 'id'"),
        (["audit", "few.csv"], "Too few rows"),
    ):
        assert message in run(*arguments, "-o", "out.csv").refusal
        assert not Path("out.csv").exists()
    for command in (["audit"], ["suggest", model], ["calibrate", model]):
        assert "replace" in run(*command, "other.csv", "-o", "other.csv").refusal
