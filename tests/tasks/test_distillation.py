import numpy as np
import pytest

from textprior import InputError, Linear, TextClassifier, load
from textprior.cli import main
from textprior.labels.one_class import OneClass
from textprior.labels.several import MultiLabel
from textprior.runtime.errors import InputWarning
from textprior.tasks.demo import synthetic_reviews

ROWS = synthetic_reviews(900)
POOL, NEW = ROWS[200:700].drop("label"), ROWS[700:]


def teacher_of(labels, **options):
    return TextClassifier(model=Linear(penalty="ridge", l2=1.0), **options).fit(ROWS[:200], labels)


@pytest.fixture(scope="module")
def teacher():
    return teacher_of(ROWS["label"][:200], meta=["user"])


def test_the_student_is_like_its_teacher_and_says_how_like(teacher, tmp_path, capsys):
    student = teacher.distill(POOL)
    assert student.classes_.tolist() == teacher.classes_.tolist()
    assert student.feature_names_in_.tolist() == teacher.feature_names_in_.tolist()
    summary, agreement = student.summary_, np.mean(student.predict(NEW) == teacher.predict(NEW))
    assert (summary["metric"], summary["rows"]) == ("agreement", len(POOL))
    assert summary["majority"] + 0.2 < agreement == pytest.approx(summary["score"], abs=0.1)
    assert student.calibrate(NEW, NEW["label"]).summary_["calibration"]["rows"] == len(NEW)

    paths = [str(tmp_path / name) for name in ("m.tprior", "a.csv", "b.csv", "s.tprior")]
    teacher.save(paths[0]), POOL[:99].write_csv(paths[1]), POOL[99:].write_csv(paths[2])
    assert main(["distill", *paths[:3], "-o", paths[3]]) == 0
    assert main(["inspect", paths[3]]) == 0
    shown = "".join(capsys.readouterr())
    assert f"Agreement with the teacher: {summary['score']:.3f}" in shown
    assert "accuracy" not in shown.lower()
    np.testing.assert_allclose(
        load(paths[3]).predict_proba(NEW), student.predict_proba(NEW), atol=1e-6
    )


def test_a_class_that_the_pool_lacks_is_kept_and_warned_of():
    labels = ["rare", *(["a", "b"][text.count("e") % 2] for text in ROWS["text"][1:200])]
    with pytest.warns(InputWarning, match="no row of the pool the class 'rare'"):
        assert "rare" in teacher_of(labels).distill(POOL[:60]).classes_


def test_several_labels_are_taught_too():
    lists = [[word for word in ("the", "and", "is") if word in t.split()] for t in ROWS["text"]]
    teacher = teacher_of(lists[:200], multilabel=True)
    assert teacher.distill(POOL[:200]).summary_["score"] > 0.8


def test_the_weighted_rows_keep_the_probabilities():
    rows, classes, weights = OneClass().soft_labels(
        np.array([[0.6, 0.39, 0.01], [0.02, 0.08, 0.9]])
    )
    assert (rows.tolist(), classes.tolist()) == ([0, 0, 1], [0, 1, 2])
    np.testing.assert_allclose(weights, [0.6 / 0.99, 0.39 / 0.99, 1], atol=1e-5)
    rows, sets, weights = MultiLabel().soft_labels(np.array([[0.99, 0.66, 0.33, 0.01]]))
    np.testing.assert_allclose(weights @ sets, [1, 2 / 3, 1 / 3, 0])


def test_a_tiny_pool_is_refused(teacher):
    with pytest.raises(InputError, match="The pool has 3 rows"):
        teacher.distill(POOL[:3])
