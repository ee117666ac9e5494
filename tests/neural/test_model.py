import json
import os
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

pytest.importorskip("torch")

import torch

from tests.neural.flipping import fitted, flipping_rows, small
from textprior import BiLSTM, InputError, TextClassifier, load
from textprior.neural.config import SITES
from textprior.neural.devices import choose_device, device_to_predict
from textprior.runtime import memory
from textprior.runtime.errors import InputWarning

TEST = flipping_rows(200, seed=2)
QUICK = {"epochs": 12, "learning_rate": 0.02, "dropout": 0.0, "category_dropout": 0.0}


def accuracy(classifier, rows=TEST):
    return classifier.score(rows, rows["label"])


def attributions(classifier, rows):
    trained = classifier.trained_
    data = trained.schema.dataset(rows)
    return trained.model.explain(data, np.tile([0.0, 1.0], (len(rows), 1)))


@pytest.fixture(scope="module")
def learnt():
    return fitted(small(customize="linear,attention", **QUICK), flipping_rows())


@pytest.mark.parametrize("method", ["basis", "direct"])
@pytest.mark.parametrize("site", ["linear", "attention", "encoder", "embedding"])
def test_sites_that_can_flip_a_word_learn_to(site, method):
    classifier = small(["user"], customize=site, method=method, **QUICK)
    assert accuracy(fitted(classifier, flipping_rows())) > 0.95


@pytest.mark.parametrize(("site", "most"), [("none", 0.6), ("bias", 0.85)])
def test_the_plain_model_and_a_bias_cannot(site, most):
    # A bias can settle one of the two words for each user, which is three rows in four.
    assert accuracy(fitted(small(["user"], customize=site, **QUICK), flipping_rows())) < most


@pytest.mark.filterwarnings("ignore:'user' alone gives the label")
def test_category_dropout_makes_unseen_users_fall_back_on_the_text():
    # In training the user gives the label away, and the text hints at it.
    rows = flipping_rows(640).with_columns(good=pl.col("user").str.slice(1).cast(int) % 2 == 0)
    hint = pl.col("good") ^ pl.Series(np.random.default_rng(0).random(len(rows)) < 0.1)
    rows = rows.with_columns(
        text=pl.when(hint).then(pl.lit("nice")).otherwise(pl.lit("poor")), label="good"
    )
    strangers = rows.with_columns(user=pl.lit("new"))

    def loss_on_strangers(rate):
        classifier = small(["user"], customize="bias", method="direct", **QUICK)
        classifier.set_params(model__category_dropout=rate)
        trained = classifier.fit(rows, rows["label"], dev=(rows, rows["label"])).trained_
        scores = torch.tensor(trained.model.score(trained.schema.dataset(strangers)))
        return torch.nn.functional.cross_entropy(scores, torch.tensor(rows["good"].cast(int)))

    assert loss_on_strangers(0.3) < min(0.4, loss_on_strangers(0.0) - 0.03)


@pytest.mark.parametrize("method", ["basis", "direct"])
def test_saved_and_pickled_models_are_the_same(method, tmp_path):
    classifier = fitted(small(customize=SITES, method=method))
    classifier.save(tmp_path / "m.tprior")
    for copy in (load(tmp_path / "m.tprior"), pickle.loads(pickle.dumps(classifier))):
        np.testing.assert_array_equal(copy.predict_proba(TEST), classifier.predict_proba(TEST))
        assert copy.trained_.model.describe() == classifier.trained_.model.describe()
        user = copy.trained_.model.categories()["user"]
        assert len(user.history) == copy.trained_.model.chosen["epochs"]
        assert (user.gamma is None) == (method == "direct")
        np.testing.assert_array_equal(user.history[-1].vectors, user.vectors)


def test_a_seed_decides_the_model_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (
        fitted(small().set_params(random_state=seed)).predict_proba(TEST) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(before, torch.get_rng_state())
    assert np.float32(1e-30) * np.float32(1e-10) > 0  # denormals are not left flushed


def test_a_row_scores_the_same_beside_a_long_one(learnt):
    long = TEST[:1].with_columns(text=pl.lit("the food " * 900))
    together = learnt.predict_proba(pl.concat([TEST[:3], long]))
    alone = np.vstack([learnt.predict_proba(TEST[row]) for row in range(3)])
    np.testing.assert_allclose(together[:3], alone, atol=1e-5)


def test_unknown_and_missing_categories_are_alike(learnt):
    unknown, missing = (TEST[:5].with_columns(user=pl.lit(u, pl.String)) for u in ("new", None))
    np.testing.assert_array_equal(learnt.predict_proba(unknown), learnt.predict_proba(missing))


def test_explanations_hold_attention_gamma_and_field_effects(learnt):
    trained, rows = learnt.trained_, TEST[:4]
    data = trained.schema.dataset(rows)
    falls = trained.model.score(data)[:, 1] - trained.model.score(data.blank("user"))[:, 1]
    for text, fall, found in zip(rows["text"], falls, attributions(learnt, rows), strict=True):
        (marks,), ((first,), (second,)) = found.marks, found.basis_marks
        assert [text[start:end] for start, end in marks.spans] == text.split()
        for shares in (marks.weights, first.weights, second.weights, found.gamma):
            assert shares.sum() == pytest.approx(1, abs=1e-5)
        # The energies are linear in γ, so attention is the bases' weighted geometric mean.
        mixed = first.weights ** found.gamma[0] * second.weights ** found.gamma[1]
        np.testing.assert_allclose(marks.weights, mixed / mixed.sum(), atol=1e-4)
        assert found.fields["user"] == pytest.approx(fall)


def test_the_bases_are_described_by_the_words_that_flip(learnt):
    described = learnt.trained_.model.describe()
    json.dumps(described)
    leaning = [{word: index for word, index, _ in b["words"][:2]} for b in described["bases"]]
    assert leaning[0] == {word: 1 - index for word, index in leaning[1].items()}
    assert set(leaning[0]) == {"sweet", "salty"}
    user = learnt.trained_.model.categories()["user"]
    favourite = dict(zip(user.names, user.gamma.argmax(axis=1), strict=True))
    assert favourite["u0"] == favourite["u2"] != favourite["u1"] == favourite["u3"]


def test_top_words_belong_to_their_class():
    rows = flipping_rows().with_columns(label=pl.col("text").str.contains("sweet"))
    classifier = small([], **QUICK | {"epochs": 3}).fit(rows, rows["label"])
    described = classifier.trained_.model.describe()
    assert [words[0][0] for words in described["top_words"]] == ["salty", "sweet"]
    assert described["settings"]["customize"] == "none"
    assert classifier.trained_.model.categories() == {}


def test_validation_tells_which_field_matters(learnt):
    summary = learnt.summary_
    assert summary["score"] > 0.95 and summary["text_only"] < 0.7
    assert summary["fields"]["user"]["blank"] < 0.7 < summary["fields"]["shop"]["blank"]


def test_several_columns_are_read_and_explained_apart():
    rows = flipping_rows().with_columns(title=pl.col("label") + "!")
    classifier = small([], **QUICK | {"epochs": 3}).set_params(text=["text", "title"])
    assert accuracy(classifier.fit(rows, rows["label"]), rows) == 1
    body, title = attributions(classifier, rows[:1])[0].marks
    assert (body.column, len(body.weights), title.column, len(title.weights)) == (
        ("text", 4, "title", 2)
    )
    assert body.weights.sum() + title.weights.sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.filterwarnings("ignore::textprior.runtime.errors.InputWarning")
@pytest.mark.parametrize("texts", [["a b", "c", "", "a", "b c", "d"], [""] * 6])
@pytest.mark.parametrize("settings", [{}, {"method": "direct", "folds": 10}])
def test_six_rows_and_empty_texts(texts, settings):
    rows = pl.DataFrame(
        {
            "text": texts,
            "tags": [["x", "y"], [], ["x"], None, ["z"], ["y"]],
            "nothing": pl.Series([None] * 6, dtype=pl.String),
            "label": [0, 1] * 3,
        }
    )
    classifier = small(["tags", "nothing"], customize=SITES, **settings).fit(rows, rows["label"])
    assert np.isfinite(classifier.predict_proba(rows)).all()
    assert len(attributions(classifier, rows)[2].marks[0].weights) == 0
    assert classifier.trained_.model.describe()["parameters"] > 0


def test_a_megabyte_text_keeps_its_ends_and_says_so():
    huge = "sweet " + "the " * 250_000 + "so salty"
    rows = pl.concat([flipping_rows(40), TEST[:1].with_columns(text=pl.lit(huge))])
    with pytest.warns(InputWarning, match="1 of 41 texts in 'text' are longer than 6 tokens"):
        classifier = fitted(small(max_length=6), rows)
    with pytest.warns(InputWarning, match="middles are cut"):
        (marks,) = attributions(classifier, rows[-1:])[0].marks
    assert " ".join(huge[start:end] for start, end in marks.spans) == "sweet the the the so salty"


def test_weights_decide_between_conflicting_rows():
    rows = pl.DataFrame({"text": ["same"] * 200, "label": [0, 1] * 100})
    for heavy in (0, 1):
        weights = np.where(rows["label"] == heavy, 9.0, 1.0)
        trained = small([], **QUICK).fit(rows, rows["label"], sample_weight=weights).trained_
        assert trained.model.score(trained.schema.dataset(rows[:1])).argmax() == heavy


@pytest.mark.parametrize(("recipe", "kept"), [("default", True), ("paper", False)])
def test_pretrained_vectors_start_the_words(recipe, kept, tmp_path):
    (tmp_path / "v.txt").write_text("sweet 1 2 3\nonce 4 5 6\nfood 0 1 0\n")
    rows = pl.concat([flipping_rows(60), TEST[:1].with_columns(text=pl.lit("once"))])
    classifier = small(word_dim="auto", recipe=recipe, learning_rate=1e-9)
    model = fitted(classifier.set_params(vectors=tmp_path / "v.txt"), rows).trained_.model
    sweet, once = model.vocabulary.lexicon.find(["sweet", "once"])
    assert model.network.words.weight[sweet].tolist() == pytest.approx([1, 2, 3])
    assert (once >= 0) == kept
    with pytest.raises(InputError, match="vectors of size 3"):
        fitted(classifier.set_params(model__word_dim=8))


def test_a_direct_model_too_large_for_memory_is_refused_unallocated(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 8 * 10**9)
    rows = flipping_rows(2000).with_columns(user=pl.int_range(2000).cast(pl.String))
    classifier = small(["user"], customize="embedding", method="direct", word_dim=5000)
    with pytest.raises(InputError, match=r"50,025,\d{3},\d{3} parameters.*GB.*method=basis"):
        fitted(classifier, rows)


@pytest.mark.parametrize(
    "setting",
    [
        {"customize": "liner"},
        {"customize": 3},
        {"method": "both"},
        {"bases": 0},
        {"hidden": 7},
        {"epochs": 1.5},
        {"dropout": 1},
        {"learning_rate": "fast"},
        {"device": "tpu"},
    ],
)
def test_bad_settings_are_refused_by_name(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        fitted(TextClassifier(model=BiLSTM(**setting)))


def test_the_device_is_the_best_one_present(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    for cuda, mps, expected in [
        (True, True, "cuda:1"),
        (False, True, "cpu"),
        (False, False, "cpu"),
    ]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda cuda=cuda: cuda)
        monkeypatch.setattr(torch.mps, "is_available", lambda mps=mps: mps)
        assert str(choose_device()) == expected
    with pytest.raises(InputError, match="no device 'cuda'"):
        choose_device("cuda")


def test_mps_and_the_device_of_prediction_are_chosen_by_asking(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.mps, "is_available", lambda: True)
    assert choose_device("mps").type == "mps"
    assert [device_to_predict(d).type for d in ("auto", "cuda", "mps")] == ["cpu", "cpu", "mps"]
    monkeypatch.setenv("TEXTPRIOR_DEVICE", "mps")
    assert device_to_predict("cpu").type == choose_device().type == "mps"
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("TEXTPRIOR_DEVICE", "cuda")
    with pytest.raises(InputError, match="Set TEXTPRIOR_DEVICE to"):
        device_to_predict("cpu")


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError("Tried to allocate"), RuntimeError("MPS backend out of memory")],
)
def test_a_full_gpu_gets_a_message(monkeypatch, error):
    classifier = fitted(small(epochs=1))

    def fail(*_):
        raise error

    monkeypatch.setattr(type(classifier.trained_.model.network), "logits", fail)
    with pytest.raises(InputError, match=r"GPU has run out of memory.*TEXTPRIOR_DEVICE=cpu"):
        classifier.predict(flipping_rows(2))
    with pytest.raises(InputError, match=r"GPU has run out of memory.*batch_size"):
        fitted(small())


def test_without_torch_the_settings_import_and_fitting_names_the_extra():
    code = (
        "import sys, scipy.stats; sys.modules['torch'] = None\n"  # SciPy cannot import after this
        "from textprior import BiLSTM, TextClassifier\n"
        "TextClassifier(model=BiLSTM.paper()).fit(list('abab'), list('abab'))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[neural]"' in result.stderr.splitlines()[-1]


FORKING = """
import os, signal, sys, torch, textprior
torch.set_num_threads(2)
model, rows = textprior.load(sys.argv[1]), {"text": ["the food was sweet " * 50] * 300}
before = model.predict(rows).tolist()
torch.ones(10**6).sum()  # surely starts OpenMP's threads
if not os.fork():
    signal.alarm(120)
    torch.ones(10**6).sum()
    os._exit(model.predict(rows).tolist() != before)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this platform cannot fork")
def test_a_forked_child_predicts(tmp_path):
    fitted(small(meta=(), epochs=1)).save(tmp_path / "m")
    subprocess.run([sys.executable, "-c", FORKING, tmp_path / "m"], check=True)
