import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from textprior import TextClassifier, load
from textprior.cli.fitting import parse_value
from textprior.training.sources import memory


def test_train_shows_the_data_then_the_scores_and_saves(train, reviews):
    outcome = train(reviews, "--meta", "user,product")
    summary = load("m.tprior").summary_
    words = " ".join(outcome.out.split())
    assert outcome.status == 0
    assert "Metadata user, product" in words
    assert f"5 {(reviews['label'] == 5).sum()} " in words
    assert reviews["text"][0][:30] in words
    assert f"This model {summary['score']:.3f}" in words
    assert f"Text alone {summary['text_only']:.3f}" in words
    assert f"Majority baseline {summary['majority']:.3f}" in words
    user = summary["fields"]["user"]
    assert f"user {user['added']:+z.3f} {user['blank']:.3f}" in words
    assert "textprior predict m.tprior" in words
    assert "Candidates" not in words


def test_the_command_trains_the_model_that_the_library_does(train, reviews):
    train(reviews, "--meta", "user", "--meta", "product", "--seed", 3, "--class-weight", "balanced")
    saved = load("m.tprior")
    twin = TextClassifier(
        meta=["user", "product"], model=saved.model, class_weight="balanced", random_state=3
    ).fit(reviews, reviews["label"])
    np.testing.assert_allclose(saved.predict_proba(reviews), twin.predict_proba(reviews), atol=1e-6)


def test_a_dry_run_names_the_candidates_and_the_memory_and_writes_nothing(train, reviews):
    outcome = train(reviews.with_row_index("id").with_columns(site=pl.lit("a")), "--dry-run")
    (candidates,) = (line for line in outcome.out.splitlines() if line.startswith("Candidates"))
    users, products = reviews["user"].n_unique(), reviews["product"].n_unique()
    assert candidates.endswith(f": user ({users} values), product ({products} values).")
    assert "leaks the label" in outcome.out
    assert "of memory" in outcome.out
    assert [path.name for path in Path().iterdir()] == ["rows.csv"]


def test_ignored_labels_and_empty_texts_are_counted(train, run, reviews):
    row = pl.int_range(pl.len())
    rows = reviews.with_columns(text=pl.when(row % 10 == 0).then(pl.lit(" ")).otherwise("text"))
    empty, threes = rows["text"] == " ", rows["label"] == 3

    kept = train(rows, "--dry-run", "--json").json["data"]
    assert [one["empty_texts"] for one in kept["classes"]] == [
        (empty & (rows["label"] == stars)).sum() for stars in range(1, 6)
    ]

    data = train(rows, "--ignore-label", "3.0", "--skip-empty", "--json").json["data"]
    assert data["left_out"] == {
        "ignored_labels": threes.sum(),
        "empty_texts": (empty & ~threes).sum(),
    }
    assert data["rows"] == (~empty & ~threes).sum()
    scores = run("evaluate", "m.tprior", "rows.csv", "--json").json
    assert (scores["ignored_labels"], scores["unknown_classes"]) == (threes.sum(), [])


def test_an_ignored_label_that_no_row_has_gets_a_warning(train, reviews):
    outcome = train(reviews, "--ignore-label", "spam", "--dry-run")
    assert outcome.err == "Warning: No row has the label 'spam', which --ignore-label names.\n"


def test_held_out_rows_are_scored_and_not_trained_on(train, reviews):
    result = train(reviews.unique("text"), "--holdout", 0.25, "--json").json
    rows = reviews["text"].n_unique()
    assert result["holdout"]["rows"] == round(rows / 4) == rows - result["training"]["rows"]
    assert result["holdout"]["in_training"] == 0


def test_a_holdout_by_group_holds_only_new_users(train, reviews):
    result = train(reviews, "--meta", "user", "--holdout", 0.3, "--split-by", "user", "--json").json
    assert result["holdout"]["unseen"] == {"user": 1.0}


def test_a_time_split_asks_for_its_format_and_prints_its_cut(train, reviews):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(row // 20) for row in range(600)]
    rows = reviews.with_columns(day=pl.Series(days).dt.strftime("%d/%m/%y")).reverse()
    assert "--split-by-time day=%d/%m/%y" in train(rows, "--split-by-time", "day").refusal
    outcome = train(rows, "--split-by-time", "day=%d/%m/%y", "--holdout", 0.2)
    assert "training is 2024-01-01 to 2024-01-24; held out from 2024-01-25 on" in outcome.out
    assert "Scores on 120 held-out rows" in outcome.out


def test_a_holdout_that_takes_all_of_a_class_is_blamed(train, reviews):
    rows = reviews.with_row_index("day").with_columns(label=pl.col("day") >= 550)
    assert "Holding out 20%" in train(rows, "--split-by-time", "day", "--holdout", 0.2).refusal


def test_a_column_that_the_dev_file_lacks_is_named_with_it(train, reviews):
    reviews.drop("user").write_csv("dev.csv")
    outcome = train(reviews, "--meta", "user", "--dev", "dev.csv")
    assert "--dev: There is no column 'user'" in outcome.refusal


def test_dev_rows_validate_and_are_not_trained_on(train, reviews):
    reviews[500:].write_csv("dev.csv")
    summary = train(reviews[:500], "--dev", "dev.csv", "--json").json["training"]
    assert (summary["rows"], summary["validation_rows"]) == (500, 100)


def test_dev_rows_that_are_also_training_rows_get_a_warning(train, reviews):
    reviews[:50].write_csv("dev.csv")
    assert "50 of the 50 dev rows" in train(reviews, "--dev", "dev.csv").err


def test_column_options_reach_the_model(train, run, reviews):
    rows = reviews.select(
        "text",
        title="product",
        Mood=pl.col("label").replace_strict({1: "low", 2: "low", 3: "mid", 4: "high", 5: "high"}),
        tags=pl.concat_str("user", "product", separator=";"),
        w=pl.col("label") / 2,
    )
    result = train(
        rows,
        *("--text", "title", "--text", "text", "--label", "mood", "--multi", "tags=;"),
        *("--weight", "w", "--order", "low,mid,high", "--metric", "rmse", "--json"),
    ).json
    assert result["columns"] == {
        "text": ["title", "text"],
        "meta": ["tags"],
        "multi": {"tags": ";"},
    }
    assert result["classes"] == ["low", "mid", "high"]
    assert result["training"]["metric"] == "rmse"
    assert run("evaluate", "m.tprior", "rows.csv", "--json").json["rows"] == 600


def test_the_threshold_is_in_the_summary(train, run, reviews):
    rows = reviews.with_columns(label=pl.col("label") > 3)
    outcome = train(rows, "--target-precision", 0.8)
    assert f"confidence of {load('m.tprior').trained_.target.threshold:.3f} or more" in outcome.out
    assert "Coverage" in run("evaluate", "m.tprior", "rows.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--meta", "usr"], "--meta: There is no column 'usr'"),
        (["--label", "stars"], "--label: There is no column 'stars'"),
        (["--meta", "user,Label"], "is the label"),
        (["--multi", "user"], "--multi user=';'"),
        (["--label", "label", "--label", "user"], "more than once"),
        (["--weight", "user"], "not a weight"),
        (["--set", "pentaly=lsi"], "Its settings are: penalty"),
        (["--set", "penalty"], "NAME=VALUE"),
        (["--set", "penalty=lso"], "lsi"),
        (["--set", "l2=much"], "l2"),
        (["--model", "forest"], "linear"),
        (["--preset", "poster"], "paper"),
        (["--holdout", "20"], "between 0 and 1"),
        (["--holdout", "some"], "--holdout"),
        (["--time-budget", "0"], "above 0"),
        (["--split-by", "user", "--split-by-time", "label"], "not both"),
        (["--dev", "absent.csv"], "absent.csv"),
        (["--vectors", "absent.txt"], "absent.txt"),
        (["-o", "absent/m.tprior"], "Cannot write"),
        (["--report", "absent/report.html"], "Cannot write"),
        (["--report", "m.tprior"], "would replace it"),
        (["-o", "./rows.csv"], "would replace it"),
        (["--no-such-flag"], "--no-such-flag"),
    ],
)
def test_a_mistake_is_refused_before_training(train, reviews, arguments, message):
    outcome = train(reviews, *arguments)
    assert message in outcome.refusal
    assert outcome.out == ""
    assert pl.read_csv("rows.csv").equals(reviews)


def test_the_model_file_must_be_named(run, saved):
    assert "-o model.tprior" in run("train", saved / "train.csv").refusal


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("-.5", -0.5),
        ("1e-3", 0.001),
        ("none", "none"),
        ("nan", "nan"),
        ("null", None),
        ("True", True),
        ("bias, linear", ["bias", "linear"]),
        ("2,4", [2, 4]),
        ('[["a", "b"], ["c"]]', [["a", "b"], ["c"]]),
        ('"a,b"', "a,b"),
        ("org/model-2", "org/model-2"),
    ],
)
def test_settings_are_typed(text, value):
    assert parse_value(text) == value
    assert type(parse_value(text)) is type(value)


def test_a_preset_takes_settings_on_top(run, saved):
    arguments = ("--model", "linear", "--preset", "paper", "--set", "penalty=none")
    assert run("train", saved / "train.csv", "-o", "m.tprior", *arguments).status == 0
    config = load("m.tprior").model
    assert (config.penalty, config.features) == ("none", "counts")


@pytest.fixture
def fits(monkeypatch):
    """For each fit: whether its checkpoint existed, and the seconds left of its budget."""
    seen, fit = [], memory.fit_in_memory

    def spy(trainer, data, dev, task):
        seen.append((task.checkpoint.exists(), task.budget.remaining))
        return fit(trainer, data, dev, task)

    monkeypatch.setattr(memory, "fit_in_memory", spy)
    return seen


@pytest.mark.parametrize("resume", [False, True])
def test_a_checkpoint_is_used_only_on_request_and_removed_after(train, reviews, fits, resume):
    checkpoint = Path("m.tprior.checkpoint")
    checkpoint.write_bytes(b"of an earlier run")
    train(reviews, "--dry-run")
    assert checkpoint.exists()
    assert train(reviews, *["--resume"] * resume).status == 0
    assert fits[0][0] == resume
    assert not checkpoint.exists()


def test_checkpoints_that_were_not_asked_for_are_set_aside(train, reviews):
    for run in (b"first", b"second"):
        Path("m.tprior.checkpoint").write_bytes(run)
        assert "add --resume" in train(reviews[:50]).err
    kept = [path.read_bytes() for path in sorted(Path().glob("m.tprior.checkpoint*"))]
    assert kept == [b"first", b"second"]


def test_resuming_with_no_checkpoint_says_so(train, reviews):
    assert "no checkpoint" in train(reviews, "--resume").err


def test_reading_counts_against_the_time_budget(train, reviews, fits, monkeypatch):

    from textprior.runtime import budget

    now, read_table = [0.0], memory.read_table

    def slow_read(*arguments):
        now[0] += 30
        return read_table(*arguments)

    monkeypatch.setattr(budget, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(memory, "read_table", slow_read)
    train(reviews, "--time-budget", 100)
    assert fits[0][1] == 70


def test_under_torchrun_only_the_first_process_prints_and_saves(train, reviews, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    outcome = train(reviews, "--resume")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")
    assert not Path("m.tprior").exists()


def test_escapes_and_markup_in_the_data_are_shown_as_text(train, run, reviews):
    label = pl.when(pl.col("label") > 3).then(pl.lit("[red]up\x1b[2J")).otherwise(pl.lit("[/x]"))
    rows = reviews.with_columns(text="\x1b]0;title\x07" + pl.col("text"), label=label)
    for outcome in (train(rows), run("evaluate", "m.tprior", "rows.csv")):
        assert "[red]up\\x1b[2J" in outcome.out
        assert "\x1b" not in outcome.out + outcome.err
    scores = run("evaluate", "m.tprior", "rows.csv", "--json").json
    assert scores["confusion"]["labels"] == ["[/x]", "[red]up\x1b[2J"]


def test_quality_belongs_to_auto_and_high_is_suggested_for_a_small_table(train, run, reviews):
    outcome = train(reviews[:40])
    assert "--quality" not in outcome.out
    assert "The table is small, so --quality high" in run("train", "rows.csv", "-o", "m").out
    assert "level of the model auto" in train(reviews, "--quality", "high").refusal
    assert "best" in run("train", "rows.csv", "-o", "m", "--quality", "best").refusal


def test_unlabelled_rows_reach_the_fit_and_are_not_scored(train, run, reviews):
    reviews[40:100].drop("label").write_csv("pool.csv")
    assert "Only auto" in train(reviews[:40], "--unlabelled", "pool.csv").refusal
    result = run("train", "rows.csv", "-o", "m", "--unlabelled", "pool.csv", "--json").json
    assert result["data"]["unlabelled_rows"] == 60
    assert result["training"]["rows"] == result["training"]["validation_rows"] == 40
    refused = run("train", "rows.csv", "-o", "pool.csv", "--unlabelled", "pool.csv")
    assert "would replace it" in refused.refusal
