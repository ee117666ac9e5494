import json
import pickle
from dataclasses import replace
from io import StringIO

import numpy as np
import polars as pl
import pytest
from rich.console import Console

from tests.report.fitted import (
    KINDS,
    TEST,
    TRAIN,
    fitted,
    fitted_on_hostile_rows,
    fitted_on_prices,
    hostile_rows,
    priced_rows,
    ridge,
)
from textprior import InputError, TextClassifier
from textprior.explanation.terminal import show_explanation
from textprior.runtime.errors import InputWarning

ODD = pl.DataFrame(
    {
        "text": ["", "SUPERB!! 很好 ﬁnish 👍", "awful " * 300, "nothing known: zzz"],
        "user": ["u1", None, "never seen", "u2"],
        "product": [None, "kettle-1", "kettle-1", "lamp-1"],
    }
)
ROWS = pl.concat([TEST.drop("label").head(5), ODD])


def parts_of(found):
    words = sum(word["weight"] for text in found["texts"] for word in text["words"])
    return found["base"] + words + sum(field["weight"] for field in found["fields"].values())


def log_odds(classifier, rows):
    """The score, from the public probabilities alone."""
    logs = np.log(classifier.predict_proba(rows))
    own = logs[classifier.predict(rows)[:, None] == classifier.classes_]
    return own - (logs.sum(axis=1) - own) / (logs.shape[1] - 1)


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_is_of_the_prediction(kind):
    classifier = fitted(kind)
    found = [one.to_dict() for one in classifier.explain(ROWS)]
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert [one["prediction"] for one in found] == classifier.predict(ROWS).tolist()
    chances = [list(one["probabilities"].values()) for one in found]
    np.testing.assert_allclose(chances, classifier.predict_proba(ROWS), atol=1e-6)
    scores = [one["score"] for one in found]
    np.testing.assert_allclose(scores, log_odds(classifier, ROWS), atol=1e-4)
    assert [word["word"] for word in found[6]["texts"][0]["words"]] == [
        *("SUPERB", "!", "!", "很", "好", "ﬁnish", "👍")
    ]
    assert [one["fields"]["user"]["seen"] for one in found[5:8]] == [True, False, False]


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_the_parts_sum_to_the_score(kind):
    parts = [parts_of(one.to_dict()) for one in fitted(kind).explain(ROWS)]
    np.testing.assert_allclose(parts, log_odds(fitted(kind), ROWS), atol=1e-3)


def test_two_classes_two_texts_and_a_list_column():
    rows = TRAIN.with_columns(title="product", tags=pl.col("user") + ";all")
    classifier = TextClassifier(["title", "text"], multi={"tags": ";"}, model=ridge())
    classifier.fit(rows, rows["label"] > 3)
    found = classifier.explain(rows.head(1), what_if={"TAGS": "u1; u2"})[0].to_dict()
    assert parts_of(found) == pytest.approx(
        np.log(found["confidence"] / (1 - found["confidence"])), abs=1e-4
    )
    assert isinstance(found["prediction"], bool)
    assert [text["column"] for text in found["texts"]] == ["title", "text"]
    assert found["what_if"][0]["fields"]["tags"]["values"] == ["u1", "u2"]


def test_attention_is_given_under_each_basis_and_called_attention():
    explanation = fitted("basis").explain(ROWS.head(1))[0]
    found = explanation.to_dict()
    assert (found["kind"], found["base"], len(found["bases"])) == ("attention", None, 3)
    assert sum(basis["gamma"] for basis in found["bases"]) == pytest.approx(1, abs=1e-5)
    for one in [found, *found["bases"]]:
        assert sum(w["weight"] for w in one["texts"][0]["words"]) == pytest.approx(1, abs=1e-5)
    for shown in (str(explanation), explanation._repr_html_()):
        assert "not the cause" in shown
        assert f"Basis 3, γ = {found['bases'][2]['gamma']:.2f}" in shown


@pytest.mark.parametrize(("colours", "times"), [(None, 1), ("256", 4)])
def test_a_text_is_repeated_under_each_basis_only_where_marks_show(colours, times):
    [explanation] = fitted("basis").explain([{"text": "so good", "user": "u1", "product": None}])
    console = Console(file=StringIO(), color_system=colours, no_color=False, record=True)
    console.print(show_explanation(explanation))
    assert console.export_text().count("so good") == times


@pytest.mark.parametrize("kind", KINDS)
def test_what_if_equals_changing_the_rows(kind):
    classifier, changes = fitted(kind), [{"user": "u1"}, {"user": None, "product": "lamp-1"}]
    explanation = classifier.explain(ROWS, what_if=changes)[1]
    for change, other in zip(changes, explanation.to_dict()["what_if"], strict=True):
        changed = ROWS.with_columns(**{k: pl.lit(v, pl.String) for k, v in change.items()})
        expected = classifier.explain(changed)[1].to_dict()
        assert other.pop("changed") == list(change)
        assert other | {"what_if": []} == expected
    assert "With user = (blank), product = lamp-1" in str(explanation)
    assert explanation._repr_html_().count("What if") == 2


@pytest.mark.parametrize("kind", ["linear", "auto"])
def test_versus_explains_the_log_ratio_of_two_classes(kind):
    classifier, rows = fitted(kind), TEST.head(20)
    explanations = classifier.explain(rows, versus="3.0")
    for found in (one.to_dict() for one in explanations):
        chances = found["probabilities"]
        own, second = sorted(chances, key=chances.get, reverse=True)[:2]
        assert found["versus"] == (second if own == "3" else "3")
        expected = np.log(chances[own] / chances[found["versus"]])
        assert (found["score"], parts_of(found)) == pytest.approx((expected, expected), abs=1e-3)
    assert len({one.versus for one in explanations}) > 1
    for shown in (str(explanations[0]), explanations[0]._repr_html_()):
        assert f"Score of {explanations[0].name} against {explanations[0].versus}" in shown
    with pytest.raises(InputError, match=r"no label 'six'. Choose from: '1'"):
        classifier.explain(rows, versus="six")


def test_numbers_and_dates_are_parts_and_can_be_changed():
    classifier, rows = fitted_on_prices(), priced_rows(30, 1)
    found = [one.to_dict() for one in classifier.explain(rows, {"Price": "10", "opened": None})]
    np.testing.assert_allclose(list(map(parts_of, found)), log_odds(classifier, rows), atol=1e-3)
    assert [one["fields"]["opened"]["values"] for one in found] == [
        [str(x)] for x in rows["opened"]
    ]
    assert [one["fields"]["price"]["seen"] for one in found] == rows[
        "price"
    ].is_not_null().to_list()
    [expected] = classifier.explain(rows.head(1).with_columns(price=10, opened=None))
    assert found[0]["what_if"][0]["probabilities"] == pytest.approx(expected.probabilities)
    assert (expected.name, expected.fields[0].shown) == ("cheap", "10")
    assert expected.fields[0].weight > 1
    with pytest.raises(InputError, match="The what-if for column 'price' holds 'lots'"):
        classifier.explain(rows, {"price": "lots"})


def test_an_estimated_share_is_called_approximate():
    [exact] = fitted("linear").explain(TEST.head(1))
    estimated = replace(exact, approximate_share=0.62)
    assert (exact.to_dict()["approximate_share"], "approximate" in str(exact)) == (0, False)
    for shown in (str(estimated), estimated._repr_html_()):
        assert "62% of the words" in shown


def test_what_if_mistakes():
    classifier = fitted("linear")
    with pytest.raises(InputError, match=r"no metadata column 'usr'.*'user', 'product'"):
        classifier.explain(ROWS, what_if={"usr": "u1"})
    with pytest.raises(InputError, match="Map metadata columns to values"):
        classifier.explain(ROWS, what_if="user=u1")
    with pytest.warns(InputWarning, match="never saw 'nobody'"):
        classifier.explain(ROWS, what_if={"user": "nobody"})


def test_the_list_prints_slices_and_pickles():
    found = fitted("linear").explain(pl.concat([TEST, TEST]))
    assert len(found) == 400
    first, again = found[100].to_dict(), found[300].to_dict()
    assert again["texts"][0]["text"] == first["texts"][0]["text"]
    # A row's place in a batch changes the order of 32-bit sums.
    assert again["probabilities"] == pytest.approx(first["probabilities"], abs=1e-6)
    for shown in (repr(found), str(found), found._repr_html_()):
        assert "and 380 more rows" in shown
    assert found[:2]._repr_html_().count("Predicted") == 2
    assert str(pickle.loads(pickle.dumps(found[:2]))) == str(found[:2])
    assert fitted("linear").explain(TEST.head(0)) == []


def test_a_long_text_is_shown_where_it_matters():
    row = {"text": "zzz " * 5_000 + "superb" + " zzz" * 5_000, "user": None, "product": None}
    shown = str(fitted("linear").explain([row])[0])
    assert len(shown) < 4_000
    assert "zzz superb" in " ".join(shown.split())
    assert "of 40,006 characters" in shown


def test_markup_and_escapes_stay_text():
    found = fitted_on_hostile_rows().explain(hostile_rows(5), what_if={"<b>who": "$x^$"})
    assert "[bold]&amp;{{7*7}} w3 \\x1b[2J" in str(found)
    assert "\x1b" not in str(found) + repr(found) + found._repr_html_()
    assert not any(tag in found._repr_html_() for tag in ("<script", "<img", "<b>who"))
