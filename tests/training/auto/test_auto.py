import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tests.training.jobs import result_of
from textprior import InputError, TextClassifier, load
from textprior.runtime import memory
from textprior.runtime.budget import Budget, OutOfTime
from textprior.tasks.demo import synthetic_reviews
from textprior.training.auto import sizes

pytestmark = pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
META = ["user", "product"]


def noise(rows, seed, words=300, length=8):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{w}" for w in random.integers(words, size=length)) for _ in range(rows)]


def flipping(rows, seed):
    """Half of the users rate by the text; the others always say "no", unless it says "bad"."""
    random = np.random.default_rng(seed)
    user, good = random.integers(40, size=rows), random.random(rows) < 0.7
    texts = [f"{t} {'good' if g else 'bad'}" for t, g in zip(noise(rows, seed), good, strict=True)]
    label = np.where(user < 30, good, ~good)
    return pl.DataFrame({"text": texts, "user": user.astype(str), "label": label})


def many_classes(rows, seed):
    random = np.random.default_rng(seed)
    label = random.integers(30, size=rows)
    texts = [f"{text} topic{k // 3}" for text, k in zip(noise(rows, seed), label, strict=True)]
    return pl.DataFrame({"text": texts, "user": (label % 3).astype(str), "label": label})


@pytest.fixture(scope="module", params=["reviews", "bases", "many classes"])
def fitted(request):
    frame, meta = {
        "reviews": lambda: (synthetic_reviews(1300, 0), META),
        "bases": lambda: (flipping(1300, 0), ["user"]),
        "many classes": lambda: (many_classes(1300, 0), ["user"]),
    }[request.param]()
    train, held = frame[:1000], frame[1000:]
    return request.param, TextClassifier(meta=meta).fit(train, train["label"]), held


def test_metadata_adds_to_the_text(fitted):
    _, classifier, held = fitted
    blank = held.with_columns(pl.lit(None, pl.String).alias(name) for name in classifier.meta)
    assert classifier.score(held, held["label"]) > classifier.score(blank, held["label"]) + 0.03
    summary = classifier.summary_
    assert summary["score"] > summary["text_only"] >= summary["majority"]


def test_validation_foretells_new_rows(fitted):
    _, classifier, held = fitted
    assert classifier.score(held, held["label"]) == pytest.approx(
        classifier.summary_["score"], abs=0.08
    )


def test_bases_learn_what_one_head_cannot():
    train, held = flipping(1200, 1), flipping(400, 2)
    classifier = TextClassifier(meta="user").fit(train, train["label"])
    assert classifier.trained_.model.describe()["settings"]["bases"] > 1
    assert classifier.score(held, held["label"]) > 0.97


def test_a_saved_model_predicts_alike(fitted, tmp_path):
    _, classifier, held = fitted
    classifier.save(tmp_path / "m.tprior")
    loaded = load(tmp_path / "m.tprior")
    np.testing.assert_allclose(
        loaded.predict_proba(held), classifier.predict_proba(held), atol=1e-6
    )
    assert loaded.trained_.model.describe() == classifier.trained_.model.describe()


def test_a_row_scores_the_same_alone(fitted):
    _, classifier, held = fitted
    alone = np.vstack([classifier.predict_proba(held[row]) for row in range(10)])
    np.testing.assert_allclose(alone, classifier.predict_proba(held)[:10], atol=1e-5)


def test_the_parts_sum_to_the_score(fitted):
    _, classifier, held = fitted
    odd = held[:3].with_columns(text=pl.Series(["", "good good good w1 good w1", "unheardof 好"]))
    trained = classifier.trained_
    data = trained.schema.dataset(pl.concat([held[:8], odd]))
    scores = trained.model.score(data)
    directions = np.random.default_rng(0).normal(size=scores.shape)
    totals = [
        why.base + sum(why.fields.values()) + sum(marks.weights.sum() for marks in why.marks)
        for why in trained.model.explain(data, directions)
    ]
    np.testing.assert_allclose(totals, (scores * directions).sum(axis=1), atol=1e-3)


def test_the_folded_model_equals_the_head_on_its_views(fitted):
    """With dev rows, validation runs every view and then the head; the model is one table."""
    _, template, frame = fitted
    train, dev = frame[:250], frame[250:]
    classifier = TextClassifier(meta=template.meta)
    result = result_of(classifier, train, train["label"], dev=(dev, dev["label"]))
    trained, validation = result.trained, result.validation
    np.testing.assert_allclose(
        trained.probabilities(validation.rows),
        trained.target.probabilities(validation.scores),
        atol=5e-3,
    )


def test_new_ids_are_blank_ids(fitted):
    _, classifier, held = fitted
    new, blank = (held.with_columns(user=pl.lit(value, pl.String)) for value in ("nobody", None))
    np.testing.assert_array_equal(classifier.predict_proba(new), classifier.predict_proba(blank))


@pytest.mark.parametrize("ids", [1200, 300, 30, 2, 1])
def test_random_labels_validate_at_chance(ids):
    rows = 1200
    frame = pl.DataFrame({"text": noise(rows, 3), "user": (np.arange(rows) % ids).astype(str)})
    labels = np.random.default_rng(4).integers(2, size=rows)
    classifier = TextClassifier(meta="user", metric="log_loss").fit(frame, labels)
    assert classifier.summary_["score"] > np.log(2) - 0.008


def test_split_by_keeps_a_group_from_validating_itself():
    random = np.random.default_rng(0)
    texts, labels = np.repeat(noise(150, 0), 4), np.repeat(random.integers(2, size=150), 4)
    texts = [f"{text} row{row}" for row, text in enumerate(texts)]  # or they would be copies
    frame = pl.DataFrame({"text": texts, "thread": np.repeat(np.arange(150), 4)})

    def score(**split):
        return TextClassifier(meta="thread").fit(frame, labels, **split).summary_["score"]

    assert score() > 0.9
    assert score(groups=frame["thread"]) < 0.65
    assert score(times=frame["thread"]) < 0.65


@pytest.mark.parametrize("classes", [3, 40])
def test_one_row_a_class_is_learnt_and_has_no_score(classes):
    texts, labels = [f"the topic{n} is here" for n in range(classes)], np.arange(classes)
    with pytest.warns(UserWarning, match="nothing could be validated"):
        classifier = TextClassifier(target_precision=0.9).fit(texts, labels)
    assert classifier.predict([f"topic{n}" for n in labels]).tolist() == labels.tolist()
    assert classifier.summary_["score"] is None and classifier.threshold_ is None


def test_classes_of_one_row_do_not_invert_the_head_for_the_others():
    labels = np.array([*range(60), *np.repeat([60, 61], 15)])
    texts = [f"{text} topic{n}" for text, n in zip(noise(90, 0), labels, strict=True)]
    assert TextClassifier().fit(texts, labels).score(texts, labels) == 1


def test_of_many_fields_only_those_that_tell_are_fitted():
    frame, random = synthetic_reviews(600, 0), np.random.default_rng(0)
    junk = {f"junk{n}": random.integers(2 + n, size=600) for n in range(50)}
    frame = frame.with_columns(
        **junk, hint=(frame["label"].to_numpy() > 3) ^ (random.random(600) < 0.25)
    )
    classifier = TextClassifier(meta=[*junk, "hint"]).fit(frame, frame["label"])
    fitted = set(classifier.trained_.model.categories())
    assert "hint" in fitted and len(fitted) <= 3
    unused = next(name for name in junk if name not in fitted)
    assert classifier.summary_["fields"][unused]["added"] == 0


def test_a_time_budget_limits_the_fields(monkeypatch):
    monkeypatch.setattr(sizes, "_FIELDS_A_SECOND", 0.001)
    frame = flipping(300, 0)
    frame = frame.with_columns(**{f"copy{n}": frame["label"] for n in range(12)})
    with pytest.warns(UserWarning, match="the 6 most telling of 12"):
        TextClassifier(meta=frame.columns[3:], time_budget=900).fit(frame, frame["label"])


def test_six_sorted_rows():
    texts = ["good film", "good fun", "so good", "bad film", "bad plot", "so bad"]
    classifier = TextClassifier().fit(texts, list("aaabbb"))
    assert classifier.predict(["good", "bad"]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "split", [{}, {"groups": [0, 0, 0, 1, 1, 1]}, {"times": [0, 0, 0, 0, 0, 1]}], ids=str
)
@pytest.mark.parametrize("texts", [[""] * 6, ["a", "b", "c", "d", "e", "f"], ["same"] * 6], ids=str)
def test_tables_with_nothing_to_learn(texts, split):
    frame = pl.DataFrame({"text": texts, "user": pl.Series([None] * 6, dtype=pl.String)})
    classifier = TextClassifier(meta="user").fit(frame, list("aaabbc"), **split)
    assert np.isfinite(classifier.predict_proba(frame)).all()
    assert classifier.explain(frame[:1])


def test_several_text_columns_and_a_list_field():
    random = np.random.default_rng(0)
    first, second = random.integers(2, size=(2, 500))
    frame = pl.DataFrame(
        {
            "title": np.where(first, "yes", "no"),
            "body": np.where(random.random(500) < 0.5, "yes", "no"),
            "tags": [[f"t{s}", f"x{random.integers(9)}"] for s in second],
        }
    )
    labels = 2 * first + second
    classifier = TextClassifier(["title", "body"], "tags").fit(frame[:400], labels[:400])
    assert classifier.score(frame[400:], labels[400:]) == 1


def test_vectors_reach_words_that_training_never_saw(tmp_path):
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("abcdefghij"), 8)) for _ in range(400)]
    side = np.arange(400) % 2
    vectors = random.normal(size=(400, 6)) + 3 * side[:, None]
    lines = (
        f"{name} {' '.join(map(str, row))}\n" for name, row in zip(names, vectors, strict=True)
    )
    (tmp_path / "v.txt").write_text("".join(lines))
    classifier = TextClassifier(vectors=tmp_path / "v.txt").fit(names[:300], side[:300])
    assert classifier.score(names[300:], side[300:]) > 0.95


def test_one_seed_gives_one_file(tmp_path):
    frame = synthetic_reviews(400, 1)
    for name in "ab":
        TextClassifier(meta=META).fit(frame, frame["label"]).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_out_of_time_still_gives_a_model(monkeypatch):
    def no_time(self, step):
        if self.deadline is None:
            return step()
        raise OutOfTime

    monkeypatch.setattr(Budget, "run", no_time)
    frame = flipping(600, 0).filter(pl.col("user").cast(int) < 30)
    classifier = TextClassifier(meta="user", time_budget=1000).fit(frame, frame["label"])
    assert classifier.trained_.model.describe()["settings"]["views"] == ["word counts"]
    assert classifier.summary_["score"] > 0.95


def test_a_budget_too_short_for_all_rows_says_so():
    frame = flipping(4 * sizes._PROBE_ROWS, 0)
    with pytest.warns(UserWarning, match="allows training on 1,000 of the 4,000 rows"):
        classifier = TextClassifier(time_budget=1e-6).fit(frame, frame["label"])
    assert classifier.summary_["rows"] == 1000


def test_a_job_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**8)
    with pytest.raises(InputError, match=r"needs about .* sample of the rows"):
        TextClassifier().fit(["a", "b"] * 3, [0, 1] * 3)


def test_prediction_needs_neither_numba_nor_torch(tmp_path):
    frame = synthetic_reviews(100, 0)
    TextClassifier().fit(frame, frame["label"]).save(tmp_path / "m")
    code = (
        "import sys, textprior; textprior.load(sys.argv[1]).predict(['fine'])\n"
        "assert not {'numba', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "m"], check=True)


def test_beats_the_text_alone_on_real_ratings(shared_data):
    train = pl.read_parquet(shared_data / "boardgames" / "train.parquet")[:4000]
    summary = TextClassifier(meta=["user", "game"]).fit(train, train["label"]).summary_
    assert summary["majority"] + 0.05 < summary["text_only"] < summary["score"]
