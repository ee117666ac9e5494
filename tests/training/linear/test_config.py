import pytest
from sklearn.base import clone

from tests.training.linear.samples import reviews
from textprior import InputError, Linear, TextClassifier
from textprior.runtime import memory
from textprior.training.linear.tuning import PAPER_GRID, paths


def fit(model):
    frame = reviews(12)
    return TextClassifier(model=model).fit(frame, frame["label"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "lsa"}, "penalty is 'lsa'. Choose one of: .*lsi"),
        ({"loss": "hinge"}, "squared_hinge"),
        ({"features": ["tfidf"]}, "features is"),
        ({"solver": None}, "admm"),
        ({"l1": -1}, "l1 is -1"),
        ({"l2": float("nan")}, "l2 is nan"),
        ({"l2": [0.1, 1]}, "l2 is"),
        ({"group_l2": "high"}, "group_l2 is 'high'"),
        ({"penalty": "custom"}, "needs groups"),
        ({"word_groups": "no-such-file.txt"}, "Cannot read"),
        ({"word_groups": [["zebra"]]}, "No word of word_groups occurs"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(Linear(**settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"penalty": "ridge", "l1": 1}, "has no l1"),
        ({"penalty": "ridge", "word_groups": [["great"]]}, "leaves word_groups unused"),
        ({"word_groups": [["great"], ["zebra"]]}, "1 of the 2 word groups"),
    ],
)
def test_what_goes_unused_is_reported(settings, message):
    with pytest.warns(UserWarning, match=message):
        fit(Linear(**settings))


def test_a_job_too_large_for_the_machine_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 1_000_000)
    with pytest.raises(InputError, match="memory"):
        fit(Linear())


def test_the_preset_clones_and_takes_any_setting():
    model = Linear.paper("lsi", loss="squared_hinge")
    assert clone(model) == Linear(penalty="lsi", features="counts", loss="squared_hinge")
    with pytest.raises(InputError, match="no setting 'l3'"):
        Linear.paper(l3=1)


def test_the_preset_tries_the_papers_grid_once_along_falling_paths():
    runs = paths(Linear.paper("lsi", solver="admm"), 1.0)
    grid = [(l1, 0, group, rho) for l1 in PAPER_GRID for group in PAPER_GRID for rho in PAPER_GRID]
    assert sorted(candidate[:4] for run in runs for candidate in run) == sorted(grid)
    assert all(run == sorted(run, reverse=True) for run in runs)
    assert runs[0][0][:4] == (1, 0, 1, 1)


def test_given_strengths_are_kept_and_tuned_ones_follow_the_weights():
    runs = paths(Linear.paper("elastic", l1=0.5), 2.0)
    assert {c[:3] for run in runs for c in run} == {(0.5, 2 * l2, 0) for l2 in PAPER_GRID}
