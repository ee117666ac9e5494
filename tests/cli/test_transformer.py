from pathlib import Path

import pytest

from tests.neural.transformer.tiny import tiny_encoder
from textprior import load


@pytest.mark.parametrize("model", ["transformer", "auto"])
def test_every_command_takes_a_model_with_an_encoder(run, reviews, model):
    client = pytest.importorskip("fastapi.testclient").TestClient
    from textprior.serve.app import create_app

    reviews[:80].write_csv("rows.csv")
    options = ["--model", model, "--set", f"encoder={tiny_encoder()}", "--meta", "user,product"]
    trained = run("train", "rows.csv", "-o", "m.tprior", *options, "--report", "r.html")
    assert trained.status == 0, trained.err
    assert ("middles are cut" if model == "transformer" else "Encoding") in trained.err
    assert "Right on" in Path("r.html").read_text(encoding="utf-8")
    assert Path(tiny_encoder()).name in "".join(run("inspect", "m.tprior").out.split())
    assert "With user = u1" in run("explain", "m.tprior", "rows.csv", "--what-if", "user=u1").out

    classifier, rows = load("m.tprior"), reviews[:3]["text", "user", "product"]
    with client(create_app(classifier)) as server:
        for route in ("/predict", "/explain"):
            answer = server.post(route, json={"rows": rows.to_dicts()}).json()["rows"]
            assert [row["prediction"] for row in answer] == classifier.predict(rows).tolist()
