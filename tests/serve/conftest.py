import pytest

from textprior import Linear, TextClassifier
from textprior.tasks.demo import synthetic_reviews

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")


@pytest.fixture(scope="session")
def reviews_model():
    frame, config = synthetic_reviews(300), Linear(penalty="ridge", l2=0.1)
    classifier = TextClassifier(meta="user", multi={"product": ";"}, model=config)
    return classifier.fit(frame, frame["label"])


@pytest.fixture(scope="session")
def tickets_model():
    """Several labels a row, a number, a date and a nested column, with markup in the names."""
    topics = {"<b>refund</b>": "money back", "delivery": "late parcel", "login": "bad password"}
    labels = [[name for bit, name in enumerate(topics) if row >> bit & 1] for row in range(160)]
    rows = [
        {
            "text": "hello " + " and ".join(topics[name] for name in own),
            "via.channel": ["web", "mail", "phone"][row % 3],
            "<i>price</i>": row % 7 + 0.5,
            "opened": f"2024-03-{row % 27 + 1:02}",
        }
        for row, own in enumerate(labels)
    ]
    classifier = TextClassifier(
        meta="via.channel",
        number=["<i>price</i>"],
        date={"opened": None},
        multilabel=True,
        model=Linear(penalty="ridge", l2=0.1),
    )
    return classifier.fit(rows, labels)
