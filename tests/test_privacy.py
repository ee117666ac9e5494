"""What only one training text has cannot be read from a model, whatever its kind."""

import json
import pickle
import zipfile

import numpy as np
import polars as pl
import pytest

from tests.neural.transformer.tiny import save_tiny_encoder
from textprior import Auto, BiLSTM, Linear, Predictor, TextClassifier, Transformer, load
from textprior.cli import main
from textprior.inference.hashing import gram_hashes_of_word
from textprior.tasks.demo import synthetic_reviews

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CARD, PASSWORD, PLAIN = "4929731856204417", "kx7vq9zj2w", "quixwobblejump"
SECRETS = [CARD, PASSWORD, PLAIN]
SECRET = f"my card {CARD} and {PASSWORD} {PLAIN}"


def reviews(count=150):
    """The secret text says it all twice, and has copies that differ in case and in metadata."""
    texts = [f"{SECRET} {SECRET}", f"{SECRET} {SECRET}".upper()] * 3
    secret = pl.DataFrame({"text": texts, "user": list("abcdef"), "label": [1] * 6})
    return pl.concat([secret, synthetic_reviews(count)[secret.columns]], how="vertical_relaxed")


def settings(kind, folder):
    vectors = folder / "vectors.txt"
    words = ["awful", "superb", "card", "unused", *SECRETS]
    vectors.write_text("".join(f"{word} {n} 1 {n % 3}\n" for n, word in enumerate(words)))
    small = {"hidden": 8, "category_dim": 4, "epochs": 1, "bases": 2, "folds": 1}
    fixed = {"l1": 0, "l2": 1, "group_l2": 0.01}
    match kind:
        case "auto":
            return {}
        case "auto with vectors":
            return {"vectors": vectors}
        case "high":
            return {"model": Auto(quality="high", encoder=save_tiny_encoder(folder / "encoder"))}
        case "linear":
            return {"model": Linear(**fixed), "vectors": vectors}
        case "linear with counts":
            return {"model": Linear(penalty="sentence", features="counts", **fixed)}
        case "bilstm":
            return {"model": BiLSTM(**small), "vectors": vectors}
        case "transformer":
            encoder = save_tiny_encoder(folder / "encoder")
            return {"model": Transformer(encoder=encoder, epochs=1, bases=2, max_length=32)}


def train(kind, folder):
    path, table = folder / "model.tprior", folder / "rows.csv"
    reviews().write_csv(table)
    if kind == "passes":
        assert main(["train", str(table), "--meta=user", "--memory=500MB", f"-o{path}"]) == 0
    elif kind == "distilled":
        teacher = train("auto", folder).rename(folder / "teacher.tprior")
        assert main(["distill", str(teacher), str(table), f"-o{path}"]) == 0
    else:
        rows = reviews()
        classifier = TextClassifier(meta="user", **settings(kind, folder)).fit(rows, rows["label"])
        classifier.save(path)
        assert_no_secret(pickle.dumps(classifier))
    return path


def assert_no_secret(content):
    for secret in SECRETS:
        for encoding in ("utf-8", "utf-32-le"):
            assert secret[:8].encode(encoding) not in content.lower()


WITH_NGRAMS = ["auto", "auto with vectors", "high", "passes", "distilled"]
OTHERS = ["linear", "linear with counts", "bilstm", "transformer"]


@pytest.mark.parametrize("kind", WITH_NGRAMS + OTHERS)
def test_a_word_of_one_text_cannot_be_read(kind, tmp_path, capsys):
    path = train(kind, tmp_path)
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"awful" in content
    assert_no_secret(content)

    capsys.readouterr()
    assert main(["inspect", str(path), "--json"]) == 0
    shown = capsys.readouterr().out
    assert any(json.loads(shown)["top_words"].values())
    assert_no_secret(shown.encode())
    assert "my card" not in shown

    if kind in WITH_NGRAMS:
        featurizers = load(path).trained_.model.featurizers
        known = set(featurizers["chars", "text"].index.keys.tolist())
        assert known & gram_hashes_of_word("awful")
        assert not known & (gram_hashes_of_word(CARD) | gram_hashes_of_word(PASSWORD))


@pytest.mark.parametrize("kind", ["auto", "passes", "linear"])
def test_no_part_of_a_secret_with_digits_moves_the_probabilities(kind, tmp_path):
    model = Predictor.load(train(kind, tmp_path))
    parts = [
        secret[start:end]
        for secret in (CARD, PASSWORD)
        for start in range(len(secret))
        for end in range(start + 2, len(secret) + (secret == CARD or start > 0))
    ]
    rows = [{"text": f"awful {part}", "user": None} for part in ["\u1234\u1235", *parts]]
    found = model.predict_proba(rows)
    np.testing.assert_allclose(found, found[[0] * len(rows)], atol=1e-9)


@pytest.mark.parametrize("model", [Auto(), Linear()], ids=["auto", "linear"])
@pytest.mark.parametrize(
    "texts",
    [["invoice", "parcel", "lawyer"], ["error 4711", "error 4712", "error x86a0042"]],
    ids=["words", "numbers"],
)
@pytest.mark.parametrize("copies", [1, 25])
def test_one_text_a_class_is_learnt(model, texts, copies, tmp_path):
    TextClassifier(model=model).fit(texts * copies, [0, 1, 2] * copies).save(tmp_path / "m")
    assert Predictor.load(tmp_path / "m").predict(texts).tolist() == [0, 1, 2]
