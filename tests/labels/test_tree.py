"""Trees of labels: reading them, the columns, backing off, and every task."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import f1_score

from textprior import Auto, BiLSTM, Linear, Predictor, TextClassifier, load
from textprior.cli import main
from textprior.inference.dataset import Dataset
from textprior.inference.schema import Schema
from textprior.inference.tree import PATH_CHOICES
from textprior.labels.kinds import label_kind, labels_from_state
from textprior.labels.tree import right_levels
from textprior.runtime.errors import InputError, InputWarning
from textprior.training.auto import recipe
from textprior.training.auto.features import fit_features
from textprior.training.auto.folds import Folds
from textprior.training.auto.views.base import ViewInputs
from textprior.training.auto.views.parents import parent_levels
from textprior.training.base import Task
from textprior.validation.metrics import calibration_bins, calibration_error

LEVELS = ["area", "queue", "topic"]
PATHS = [
    ("Billing", "Other", None),
    ("Billing", "Refund", "Card"),
    ("Billing", "Refund", "Cash"),
    ("Spam", None, None),
    ("Tech", None, None),
    ("Tech", "Login", "Locked"),
    ("Tech", "Login", "Reset"),
    ("Tech", "Other", None),
]
NAMES = [" > ".join(filter(None, path)) for path in PATHS]


def tickets(count, seed=0):
    """A text names its path down to some level, and a word for each step above that."""
    random, rows = np.random.default_rng(seed), []
    for place in random.integers(len(PATHS), size=count):
        told = random.choice(4, p=[0.1, 0.2, 0.2, 0.5])
        words = ["".join(map(str, PATHS[place][: level + 1])).lower() for level in range(told)]
        words += [f"w{n}" for n in random.integers(60, size=4)]
        rows.append((" ".join(words), *PATHS[place], NAMES[place]))
    return pl.DataFrame(rows, ["text", *LEVELS, "path"], orient="row")


def quick(**settings):
    return TextClassifier(model=Linear(penalty="ridge", l2=0.3), **settings)


def fit(values, levels=True, ignored=()):
    return label_kind({"levels": levels}, ignored).fit(values)


@pytest.fixture(scope="module")
def model():
    frame = tickets(2000)
    return quick(levels=True, target_precision=0.95).fit(frame, frame[LEVELS])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (pl.DataFrame(PATHS * 2, LEVELS, orient="row"), True),
        (pd.DataFrame(PATHS * 2, columns=LEVELS), True),
        (pd.DataFrame(PATHS * 2, columns=LEVELS).fillna(" "), True),
        (np.array(PATHS * 2, dtype=object), True),
        ([list(filter(None, path)) for path in PATHS * 2], True),
        (NAMES * 2, " > "),
        ([*NAMES * 2, *(name.replace(" > ", ">") + ">" for name in NAMES)], " > "),
        (NAMES * 2, ">"),
    ],
)
def test_every_form_gives_one_tree(values, levels):
    fitted = fit(values, levels)
    for labels in (fitted, labels_from_state(json.loads(json.dumps(fitted.state())))):
        assert labels.names == NAMES
        assert labels.describe()["levels"] == [3, 4, 4]
        assert labels.encode(values)[:8].tolist() == list(range(8))
        assert labels.encode(["Tech>Other", "Other", None]).tolist() == [7, -1, -1]


def test_codes_stay_text_and_a_short_one_ends_early():
    labels = fit(["010110", "0101", "1.10", "1.1", "02"] * 2, [2, 4, 6])
    assert labels.names == ["0101", "010110", "02", "1.1", "1.10"]
    assert labels.paths[:3] == [["01", "0101"], ["01", "0101", "010110"], ["02"]]
    assert fit([111110, 111120, 5415] * 2, [2, 6]).names == ["111110", "111120", "5415"]
    with pytest.warns(InputWarning, match="longer than the last level"):
        assert fit(["111110", "112120"] * 2, [2, 4]).names == ["1111", "1121"]


def test_a_mark_that_names_may_hold_needs_its_spaces():
    assert fit(["Tops - T-shirts", "Tops - Vests"] * 2, " - ").paths[0] == ["Tops", "T-shirts"]
    assert fit(["/Arts/Music", "/News"] * 2, "/").paths == [["Arts", "Music"], ["News"]]
    labels = fit(pl.DataFrame({"a": ["Age > 50", "Age"] * 2, "b": ["x", "y"] * 2}))
    assert labels.encode(labels.names).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (["A > B", "A > B", "A > > C"], {"levels": ">"}, "Row 3 .* nothing at level 2"),
        ({"a": ["A", None], "b": ["B", "C"]}, {"levels": True}, "Row 2 .* nothing at level 1"),
        (["A/B", "A/C"] * 2, {"levels": ">"}, "one step"),
        (NAMES, {"levels": [4, 2]}, "rising lengths"),
        (NAMES, {"levels": ""}, "cannot use"),
        (NAMES, {"levels": ">", "order": ["A"]}, "order= means nothing with a tree"),
        (NAMES, {"levels": ">", "per_class": True}, "per_class= means nothing with a tree"),
        (NAMES, {"levels": ">", "multilabel": True}, "not both"),
        (NAMES, {"levels": ">", "metric": "rmse"}, "is for one label a row"),
    ],
)
def test_refusals(values, settings, message):
    with pytest.raises(InputError, match=message):
        label_kind(settings).fit(values)


def test_an_ignored_label_leaves_out_its_branch():
    labels = fit(NAMES * 2, ">", ignored=["Tech > Login", "Spam"])
    assert labels.names == [*NAMES[:3], "Tech", "Tech > Other"]
    cells = ["Tech > Login > New", "Tech", "Sales > New"]
    assert labels.is_ignored(cells).tolist() == [True, False, False]
    assert labels.unknown(cells) == [[], [], ["Sales>New"]]


@pytest.mark.parametrize("choice", PATH_CHOICES)
def test_the_columns_are_those_of_a_plain_walk_over_the_paths(choice):
    target = fit(NAMES * 2, " > ").uncalibrated().with_threshold(0.45)
    target.path_choice, paths = choice, list(map(tuple, target.paths))
    chances = np.random.default_rng(0).dirichlet(np.full(8, 0.4), 300)
    columns = target.columns(chances, top=2)
    for row, own in enumerate(chances):

        def mass(start, level, own=own):
            return sum(p for p, path in zip(own, paths, strict=True) if path[:level] == start)

        path = paths[own.argmax()]
        if choice == "product of the levels":
            path = max(paths, key=lambda one: np.prod([mass(one[:n], n) for n in (1, 2, 3)]))
        elif choice == "walk from the top":
            path = ()
            for level in (1, 2, 3):
                children = {one[:level] for one in paths if one[: level - 1] == path}
                path = max(children, key=lambda child, level=level: mass(child, level))
        assert columns["prediction"][row] == columns["label_1"][row] == " > ".join(path)
        confidences = [mass(path[:level], level) for level in range(1, len(path) + 1)]
        assert [columns[f"level_{n}"][row] for n in (1, 2, 3)] == [*path, None, None][:3]
        found = [columns[f"confidence_{n}"][row] for n in (1, 2, 3)]
        np.testing.assert_allclose(found, [*confidences, np.nan, np.nan][:3])
        claimed = [*confidences[:-1], own[paths.index(path)]]
        assert columns["accepted_levels"][row] == sum(one >= 0.45 for one in claimed)
        assert columns["accepted"][row] == (claimed[-1] >= 0.45)


def labelled(labels, paths):
    return labels.attach(Dataset({"text": np.full(len(paths), "")}, {}), paths)


@pytest.mark.parametrize(("metric", "path"), [("level_accuracy", "B>x"), ("accuracy", "A>x")])
def test_the_path_choice_that_validates_best_is_taken(metric, path):
    labels = label_kind({"levels": ">", "metric": metric}).fit(["A>x", "B>x", "B>y"] * 2)
    rows = labelled(labels, np.repeat(labels.names, [400, 310, 290]))
    scores = np.log(np.tile([0.4, 0.31, 0.29], (len(rows), 1)))
    target = labels.calibrate(scores, rows, None)
    assert target.predict(target.probabilities(scores))[0] == path


def test_each_level_is_calibrated_though_some_paths_are_new():
    labels = fit([f"{top}>{leaf}" for top in "ABCD" for leaf in range(12)] * 2, ">")

    def drawn(seed):
        random = np.random.default_rng(seed)
        scores = random.normal(0, 5, (4000, 48))
        paths = labels.classes[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
        return scores, labelled(labels, [p + "new" * (n % 5 == 0) for n, p in enumerate(paths)])

    target, (scores, rows) = labels.calibrate(*drawn(0), None), drawn(1)
    errors = []
    for one in (target, replace(target, level_links=None)):
        chances = one.probabilities(scores)
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        decided = one.decide(chances)
        pairs = one.level_confidences(chances, decided).T, right_levels(one.tree, decided, rows).T
        errors.append(
            [calibration_error(calibration_bins(*pair)) for pair in zip(*pairs, strict=True)]
        )
    assert max(errors[0]) < 0.04 and errors[1][1] > 0.1


@pytest.mark.parametrize(("unsure", "accepted"), [(15, 0), (60, 1)])
def test_a_level_needs_enough_rows_to_promise_anything(unsure, accepted):
    labels = fit(["A>x", "A>y", "B>x"] * 2, ">")
    rows = labelled(labels, ["B>x"] * 20 + (["A>x", "A>y", "A>y"] * 20)[:unsure])
    chances = np.array([[0, 0, 1]] * 20 + [[0.51, 0.49, 0]] * unsure)
    target = labels.with_thresholds(labels.uncalibrated(), chances, rows, 0.9)
    assert target.accepted_levels(chances)[[0, -1]].tolist() == [2, accepted]


def test_the_promise_holds_at_each_depth_and_evaluate_agrees(model):
    frame = tickets(6000, seed=1)
    table, scores = model.predict_table(frame), model.evaluate(frame, frame[LEVELS]).to_dict()
    assert not [name for name in table.columns if name.startswith("p_")]
    right = np.ones(len(frame), bool)
    for level, name in enumerate(LEVELS, start=1):
        right &= table[f"level_{level}"].eq_missing(frame[name]).to_numpy()
        own = (table["accepted_levels"] == level).to_numpy()
        assert own.mean() > 0.1 and right[own].mean() > 0.935
        found = scores["levels"][level - 1]
        assert found["accuracy"] == pytest.approx(right.mean())
        stated = table[f"confidence_{level}"].is_not_null().to_numpy()
        bins = calibration_bins(table[f"confidence_{level}"].to_numpy()[stated], right[stated])
        assert found["calibration_error"] == pytest.approx(calibration_error(bins))
        true = frame.select(pl.concat_str(LEVELS[:level], ignore_nulls=True)).to_series()
        names = [f"level_{n}" for n in range(1, level + 1)]
        given = table.select(pl.concat_str(names, ignore_nulls=True)).to_series()
        assert found["weighted_f1"] == pytest.approx(f1_score(true, given, average="weighted"))
        assert scores["by_level"][level - 1]["rows"] == own.sum()
    assert sum(one["first_wrong"] for one in scores["levels"]) == np.sum(~right)
    assert scores["accuracy"] == model.score(frame, frame["path"]) == pytest.approx(right.mean())


def test_a_new_path_is_right_as_far_as_it_is_known(model):
    with pytest.warns(InputWarning, match="never trained on 'Tech > Login > Expired'"):
        scores = model.evaluate(["tech techlogin techloginreset"], ["Tech > Login > Expired"])
    assert [one["accuracy"] for one in scores.to_dict()["levels"]] == [1, 1, 0]
    assert "(new)" in str(scores)


def test_calibrate_sets_each_levels_threshold_again(model):
    frame = tickets(1500, seed=2)
    looser = model.calibrate(frame, frame[LEVELS[::-1]], target_precision=0.8)
    new = tickets(4000, seed=3)
    before, after = (one.evaluate(new, new[LEVELS]).to_dict() for one in (model, looser))
    assert after["coverage"] > before["coverage"]
    assert all(one["precision"] > 0.77 for one in after["by_level"] if one["rows"] > 100)
    with pytest.raises(InputError, match="per_class= means nothing"):
        model.calibrate(frame, frame[LEVELS], per_class=True)


def test_each_step_is_explained_against_those_beside_it(model):
    text = "tech techlogin techloginreset w1"
    [why] = model.explain([text])
    assert [one.name for one in why.levels] == ["Tech", "Tech > Login", "Tech > Login > Reset"]
    for one, word in zip(why.levels, text.split(), strict=False):
        weights = one.texts[0].weights
        assert one.base + weights.sum() == pytest.approx(one.score, abs=1e-4)
        assert weights[text.split().index(word)] > 5 * abs(weights[-1])
    assert [one["level"] for one in why.to_dict()["levels"]] == [1, 2, 3]
    assert "Level 2" in str(why) and "Level 2" in why._repr_html_()
    [why] = model.explain([text], versus="Billing")
    assert (why.name, why.versus) == ("Tech", "Billing") and why.score > 0
    with pytest.raises(InputError, match="no label 'Sales'"):
        model.explain([text], versus="Sales")


@pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
@pytest.mark.parametrize("kind", ["auto", "bilstm"])
def test_other_models_learn_a_tree(kind):
    settings = {}
    if kind == "bilstm":
        pytest.importorskip("torch")
        settings = {"model": BiLSTM(hidden=16, word_dim=16, epochs=12)}
    frame, new = tickets(600), tickets(300, seed=1)
    classifier = TextClassifier(levels=" > ", **settings).fit(frame, frame["path"])
    assert classifier.evaluate(new, new["path"]).to_dict()["levels"][0]["accuracy"] > 0.85


def test_a_leaf_gets_the_weights_of_its_ancestors():
    frame = tickets(300)
    labels = fit(frame[LEVELS])
    train = labels.attach(Schema.of("text", None, None, None, None).dataset(frame), frame[LEVELS])
    task = Task(labels)
    features = fit_features(recipe.FEATURIZERS, Auto(), train, None, task)
    folds = Folds.of(train, labels, len(train), seed=0)
    views = parent_levels(ViewInputs(features, folds, task.budget))
    for view, nodes, firsts in zip(
        views, labels.tree.nodes[:2], labels.tree.firsts[:2], strict=True
    ):
        np.testing.assert_array_equal(view.term.weights, view.term.weights[:, firsts[nodes]])
        assert np.mean(nodes[view.scores.argmax(axis=1)] == nodes[train.y[folds.scored]]) > 0.7


def test_audit_suggest_and_distill(model):
    frame = tickets(400)
    slipped = int(frame["text"].str.contains("techloginreset").arg_max())
    paths = frame["path"].clone().scatter(slipped, "Billing > Refund > Card")
    first = quick(levels=" > ").audit(frame, paths).row(0, named=True)
    assert (first["row"], first["suggested"]) == (slipped + 1, "Tech > Login > Reset")
    pool = tickets(400, seed=4)
    assert set(model.suggest(pool, 10)["prediction"]) <= set(NAMES)
    with pytest.warns(InputWarning, match="no threshold"):
        student = model.distill(pool)
    assert student.predict_table(["tech techlogin techloginreset"])["level_3"][0] == "Reset"


def test_the_predictor_and_the_server_give_the_same_rows(model, tmp_path):
    model.save(tmp_path / "m")
    rows = [{"text": "spam spamnone spamnonenone"}, {"text": "tech techlogin"}]
    found = Predictor.load(tmp_path / "m").predict_rows(rows)
    assert found == load(tmp_path / "m").predict_table(rows).to_dicts()
    keys = ("prediction", "level_2", "confidence_2", "accepted_levels", "accepted")
    assert [found[0][key] for key in keys] == ["Spam", None, None, 1, True]
    assert (found[1]["accepted_levels"], found[1]["accepted"]) == (2, False)
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from textprior.serve.app import create_app

    with TestClient(create_app(model), base_url="http://localhost") as client:
        assert client.post("/predict", json={"rows": rows}).json()["rows"] == found
        explained = client.post("/explain", json={"rows": rows}).json()["rows"]
        assert len(explained[1]["levels"]) == 3
        document = json.dumps(client.get("/openapi.json").json())
        assert '"level_3": {"anyOf": [{"type": "string"}, {"type": "null"}]' in document


@pytest.mark.parametrize(
    "options", [["area,queue,topic"], ["path= > "], ["area,queue,topic", "--memory=500MB"]]
)
def test_the_commands(options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tickets(900).write_csv("train.csv")
    tickets(200, seed=1).with_columns(level_1=pl.lit("mine")).write_csv("test.csv")

    def run(*arguments):
        assert main(list(arguments)) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    out = run("train", "train.csv", "--levels", *options, "--target-precision=0.9", "-o", "m")
    assert "Accepted to level" in out and "Tech > Login > Reset" in out
    out = run("evaluate", "m", "test.csv", "--report", "r.html")
    assert "Where paths go wrong" in out and 'id="levels"' in (tmp_path / "r.html").read_text()
    run("predict", "m", "test.csv", "--keep", "level_1", "-o", "out.parquet")
    table = pl.read_parquet("out.parquet")
    assert set(table["level_1_input"]) == {"mine"} and table["confidence_3"].has_nulls()
    assert set(table["prediction"]) <= set(NAMES)
    again = json.loads(run("train", "test.csv", "--like", "m", "-o", "again", "--json"))
    assert again["classes"] == NAMES
