import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from tests.training.jobs import result_of, source_of
from tests.training.linear.samples import FILLER, WORDS, reviews
from textprior import Linear, TextClassifier
from textprior.runtime.budget import Budget
from textprior.tasks.train.job import train
from textprior.training.linear import tuning
from textprior.training.linear.config import TERMS
from textprior.training.linear.tuning import PAPER_GRID

GROUPS = [WORDS["good"], WORDS["bad"], FILLER]
QUICK = Linear(penalty="ridge", l2=0.1)


def with_penalty(penalty, **settings):
    return Linear(penalty=penalty, word_groups=GROUPS if penalty == "custom" else None, **settings)


def run(model, frame, meta=None, metric="accuracy", **options):
    """The fitted model, its validation, and the source of its rows."""
    given = TextClassifier(meta=meta, model=model, metric=metric), frame, frame["label"]
    result = result_of(*given, **options)
    return result.trained.model, result.validation, source_of(*given, **options)


def coef(model):
    return np.vstack(list(model.weights.values()))


def noisy(rows, seed):
    frame = reviews(rows, seed=seed)
    flipped = np.random.default_rng(seed).random(rows) < 0.25
    return frame.with_columns(label=np.where(flipped, np.roll(frame["label"], 1), frame["label"]))


@pytest.mark.parametrize("penalty", TERMS)
def test_every_penalty_learns(penalty):
    train, dev, test = reviews(60, 3), reviews(30, 3, seed=1), reviews(60, 3, seed=2)
    classifier = TextClassifier(["text", "title"], "shop", model=with_penalty(penalty))
    classifier.fit(train, train["label"], dev=(dev, dev["label"]))
    assert classifier.score(test, test["label"]) > 0.9
    facts = classifier.trained_.model.describe()
    tuned = {*TERMS[penalty], "metadata_scale"} if TERMS[penalty] else set()
    assert set(facts["settings"]) == {"penalty", "features", "loss", *tuned}
    assert ("groups" in facts) == (len(TERMS[penalty]) == 3)


@pytest.mark.parametrize("settings", [{"loss": "squared_hinge"}, {"solver": "admm"}])
@pytest.mark.filterwarnings("ignore:The solver stopped")
def test_the_other_loss_and_solver_learn(settings):
    model = with_penalty("custom", l2=1, group_l2=0.1, **settings)
    _, validation, _ = run(model, reviews(40), dev=(reviews(seed=1), reviews(seed=1)["label"]))
    assert np.mean(validation.scores.argmax(axis=1) == validation.rows.y) > 0.9


def test_weighted_ridge_on_counts_is_scikit_learns():
    frame, weights = noisy(60, 0), np.random.default_rng(0).uniform(0.2, 3, 60)
    model, _, source = run(Linear.paper("ridge", l2=0.5), frame, sample_weight=weights)
    counts = CountVectorizer().fit_transform(frame["text"])
    peer = LogisticRegression(C=1, tol=1e-8).fit(counts, source.sample.y, sample_weight=weights)
    margins = np.diff(model.score(source.sample)).ravel()
    np.testing.assert_allclose(margins, peer.decision_function(counts), atol=0.05)


def test_a_useless_group_is_zeroed_and_a_file_gives_the_same_model(tmp_path):
    (tmp_path / "groups.txt").write_text("\n".join(map(" ".join, GROUPS)))
    listed, filed = (
        run(Linear.paper(word_groups=groups, l1=0.01, group_l2=8), reviews())[0]
        for groups in (GROUPS, str(tmp_path / "groups.txt"))
    )
    assert np.array_equal(coef(listed), coef(filed))
    groups = listed.describe()["groups"]
    assert (groups["count"], groups["kept_count"]) == (3, 2)
    assert sorted(map(sorted, groups["kept"])) == sorted(map(sorted, GROUPS[:2]))
    assert list(map(sorted, groups["zeroed"])) == [sorted(FILLER)]


def test_the_vector_file_decides_the_clusters(tmp_path):
    axes = ["1 0", "-1 0"]
    lines = [f"{word} {axis}" for words, axis in zip(GROUPS, axes, strict=False) for word in words]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    frame = reviews()
    classifier = TextClassifier(model=Linear(), vectors=tmp_path / "vectors.txt")
    groups = classifier.fit(frame, frame["label"]).trained_.model.describe()["groups"]
    assert {word for group in groups["kept"] for word in group} == {*GROUPS[0], *GROUPS[1]}


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_tuning_picks_the_best_by_the_metric(metric):
    train, dev = noisy(60, 0), noisy(80, 1)

    def merit_of(l2):
        model = Linear.paper("ridge", l2=l2)
        _, validation, source = run(model, train, metric=metric, dev=(dev, dev["label"]))
        return source.task.labels.merit(validation.scores, validation.rows)

    merits = [merit_of(l2) for l2 in PAPER_GRID]
    assert merit_of("auto") == pytest.approx(max(merits)) and min(merits) < max(merits)


@pytest.mark.parametrize(("odd_users_say", "scale"), [("good", 1.0), ("bad", 0.1)])
@pytest.mark.filterwarnings("ignore:.*alone gives the label")
def test_the_scale_of_the_metadata_is_tuned(odd_users_say, scale):
    def table(seed, label):
        frame = noisy(300, seed)
        users = np.random.default_rng(seed).integers(25, size=300)
        return frame.with_columns(user=2 * users + (frame["label"] == label).to_numpy())

    train, dev = table(0, "good"), table(1, odd_users_say)
    model, validation, source = run(QUICK, train, "user", "log_loss", dev=(dev, dev["label"]))
    assert model.describe()["settings"]["metadata_scale"] == scale
    np.testing.assert_allclose(validation.scores, model.score(source.dev), atol=1e-5)


def test_ties_go_to_the_sparser_model():
    frame = reviews(200)
    model, validation, _ = run(Linear.paper("lasso"), frame, dev=(frame, frame["label"]))
    assert np.array_equal(validation.scores.argmax(axis=1), validation.rows.y)
    assert np.count_nonzero(coef(model)) <= 8


def test_dev_rows_only_select_and_blank_scores_are_the_models():
    dev = reviews(30, seed=1).with_columns(pl.col("text") + " zebra", tags=pl.lit(["new"]))
    model, validation, source = run(QUICK, reviews(), ["shop", "tags"], dev=(dev, dev["label"]))
    assert np.array_equal(coef(model), coef(run(QUICK, reviews(), ["shop", "tags"])[0]))
    for scores, rows in (
        (validation.scores, source.dev),
        (validation.blank["shop"], source.dev.blank("shop")),
        (validation.text_only, source.dev.blank("shop", "tags")),
    ):
        np.testing.assert_allclose(scores, model.score(rows), atol=1e-5)
    fields = train(source.request).trained.summary.fields
    assert {name: one["unseen"] for name, one in fields.items()} == {"shop": 0, "tags": 1}


def test_validation_cannot_memorise_its_rows():
    # Only an author's name tells the label, so with authors kept together nothing can be learnt.
    authors = np.repeat(np.arange(40), 4)
    names = [f"name{author}" for author in authors]
    texts = [f"{name} row{row}" for row, name in enumerate(names)]  # copies would share a fold
    frame = pl.DataFrame({"text": texts, "author": names, "label": authors % 2})
    for options, learnt in ({}, True), ({"groups": authors}, False), ({"times": authors}, False):
        validation = run(Linear(), frame, "author", **options)[1]
        accuracy = np.mean(validation.scores.argmax(axis=1) == validation.rows.y)
        assert accuracy > 0.9 if learnt else accuracy < 0.6
        assert (validation.unseen["author"] == 1) != learnt


def test_rows_without_weight_are_as_if_absent():
    frame = reviews(30)
    extra = frame.head(5).with_columns(text=pl.lit("zebra great"), label=pl.lit("bad"))
    weighted = run(QUICK, pl.concat([frame, extra]), sample_weight=[1] * 30 + [0] * 5)[0]
    assert np.array_equal(coef(weighted), coef(run(QUICK, frame)[0]))


def test_threads_change_nothing(monkeypatch):
    models = []
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        models.append(run(Linear(), noisy(40, 0))[0])
    assert np.array_equal(coef(models[0]), coef(models[1]))


def test_a_spent_budget_gives_a_model_of_the_first_setting():
    frame = reviews()
    with pytest.warns(UserWarning) as caught:
        classifier = TextClassifier(model=Linear(), time_budget=1e-9).fit(frame, frame["label"])
    assert "let tuning try 1 of 10 settings" in str(caught[0].message)
    assert "budget stopped the final fit at a duality gap" in str(caught[1].message)
    assert classifier.score(frame, frame["label"]) > 0.9


def test_a_fold_that_the_budget_cuts_short_is_left_out(monkeypatch):
    solved, solve = [], tuning.solve
    monkeypatch.setattr(tuning, "solve", lambda *a, **k: solved.append(1) or solve(*a, **k))
    monkeypatch.setattr(Budget, "expired", property(lambda _: len(solved) >= 12))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    validation = run(Linear(penalty="ridge"), reviews(90))[1]
    assert len(validation.rows) == len(validation.scores) == 60


TABLES = {
    "six rows": (["good", "so good", "good one", "bad", "so bad", "bad one"], "aaabbb"),
    "two rows": (["good", "bad"], "ab"),
    "a class of one": (["good", "so good", "", "bad", "so bad", "odd"], "aaabbc"),
    "no text": (["", " ", None, ""], "aabb"),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("penalty", ["auto", "lasso", "network", "lda", "lsi", "sentence", "graph"])
@pytest.mark.filterwarnings(
    "ignore::textprior.runtime.errors.InputWarning", "error::RuntimeWarning"
)
def test_tiny_tables_work(table, penalty):
    texts, labels = TABLES[table]
    classifier = TextClassifier(model=Linear(penalty=penalty)).fit(texts, list(labels))
    probabilities = classifier.predict_proba(["good", "bad", ""])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if table == "six rows":
        assert probabilities[:2].argmax(axis=1).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("starts", "good", "bad"),
    [
        (["这个", "手机", "电影", "衣服"], "很好看", "太差了"),
        (["หนัง", "ร้าน", "รถ", "เพลง"], "ดีมาก", "แย่จัง"),
    ],
)
def test_scripts_without_spaces_generalise_to_new_texts(starts, good, bad):
    texts = [start + end for start in starts for end in (good, bad)]
    classifier = TextClassifier(model=Linear()).fit(texts[:6], [1, 0] * 3)
    assert classifier.predict(texts[6:]).tolist() == [1, 0]
