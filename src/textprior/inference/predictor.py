"""A saved `auto` or `linear` model, for programs that only predict."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from textprior.inference import multilabel, tree, value  # noqa: F401  (each defines a kind of target)
from textprior.inference.acceleration import ACCELERATION
from textprior.inference.cascade import Cascade, scorer_from_state
from textprior.inference.categories import Categories
from textprior.inference.cells import as_text, ids_in, text_in
from textprior.inference.dataset import Dataset
from textprior.inference.model import Model, State
from textprior.inference.schema import Schema
from textprior.inference.scorer import Scorer
from textprior.inference.targets import Target, target_from_state
from textprior.runtime.archive import read_archive
from textprior.runtime.errors import InputError

Link = Callable[[np.ndarray], np.ndarray]

_ROWS_AT_ONCE = 10_000  # bounds the memory of a row's features, whatever the caller passes


class Predictor:
    """A saved `auto` or `linear` model that predicts with NumPy and safetensors alone.

    It gives the same answers as `textprior.load`, but does not explain them or warn of drift.
    Rows are a list of dicts, a list of texts, or a frame. Threads and forked processes may share
    one predictor. Open one with `Predictor.load`.

    Attributes
    ----------
    classes_ : array
        A classifier's labels, in the order of the columns of `predict_proba`.

    Examples
    --------
    >>> from textprior import Predictor, TextClassifier
    >>> texts = ["Superb lamp", "So superb", "Awful lamp", "So awful"]
    >>> TextClassifier().fit(texts, ["good", "good", "bad", "bad"]).save("tiny.tprior")
    >>> predictor = Predictor.load("tiny.tprior")
    >>> predictor.predict(["A superb kettle"]).tolist()
    ['good']
    >>> predictor.predict_rows([{"text": "An awful kettle"}])
    [{'prediction': 'bad', 'confidence': ..., 'p_bad': ..., 'p_good': ..., 'novelty': ...}]
    """

    def __init__(self, state: State) -> None:
        trained = state["trained"]
        self._schema = Schema.from_state(trained["schema"])
        self._scorer = scorer_from_state(trained["model"], saved_categories(trained, self._schema))
        self._target = target_from_state(trained["target"])
        self._as_matrix = bool(trained["summary"].get("label_matrix"))
        self._labels, sort = np.array(self._target.classes), trained["labels"]["sorts_classes"]
        self._order = np.argsort(self._labels, kind="stable") if sort else slice(None)
        self.classes_ = self._labels[self._order].copy()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a model that `save` or `textprior train` wrote. One that needs torch is refused."""
        state = read_archive(path)
        with whole_model(path):
            if _needs_torch(state["trained"]):
                raise InputError(
                    f"The model {path} needs torch, which Predictor does without. "
                    "Open it with textprior.load(path)."
                )
            return cls(state)

    def predict(self, rows: Any) -> np.ndarray:
        """Return each row's label, labels or number, in the form that training had."""
        target = self._target
        if type(target) is Target and target.class_boost is None:  # the likeliest has the top score
            return self._labels.take(self._answers(rows, np.asarray).argmax(axis=1))
        found = self._answers(rows, target.probabilities)
        return target.decide(found).astype(int) if self._as_matrix else target.predict(found)

    def predict_proba(self, rows: Any) -> np.ndarray:
        """Return a classifier's probabilities, with a column for each of `classes_`."""
        return self._answers(rows, self._target.probabilities)[:, self._order]

    def predict_rows(self, rows: Any, top: int | None = None) -> list[dict[str, Any]]:
        """Return the columns of `textprior predict`, including `accepted`.

        Parameters
        ----------
        rows : list or frame
            The rows.
        top : int, optional
            List the best so many labels, in place of every class's probability.

        Returns
        -------
        list of dict
            One dict of plain values for each row. An empty cell is None.
        """
        data = self._schema.dataset(rows)
        return as_rows(predicted_columns(self._scorer, self._target, data, top))

    def _answers(self, rows: Any, link: Link) -> np.ndarray:
        if (scores := one_row_scores(self._schema, self._scorer, rows)) is not None:
            return link(scores)
        return linked_scores(self._scorer, link, self._schema.dataset(rows), len(self._labels))


def one_row_scores(schema: Schema, model: Model, rows: Any) -> np.ndarray | None:
    """(1, classes) for the usual request, one row of strings, which needs no `Dataset`."""
    if type(rows) is not list or len(rows) != 1 or type(model) is not Scorer:
        return None
    row = {schema.text[0]: rows[0]} if type(rows[0]) is str else rows[0]
    cells: dict[str, Any] = {}
    if schema.embedding:
        return None
    if type(row) is not dict or schema.number or schema.date or model.fast.others:
        return None
    for name in schema.text:
        if type(text := row.get(name)) is not str:
            return None
        cells[name] = text_in(text)
    for name in schema.meta:
        cell = row.get(name)
        cell = str(cell) if type(cell) is int else cell
        if type(cell) is not str or (cell[-1:].isdigit() and (len(cell) > 16 or "+" in cell)):
            return None  # it may be missing, a list, or an id that was rounded
        cells[name] = ids_in(as_text(cell), schema.multi.get(name))
    return model.fast.row(cells, schema.token_rules)


def predicted_columns(
    model: Model, target: Target, data: Dataset, top: int | None = None, run: Callable = map
) -> dict[str, np.ndarray]:
    """Return the columns of `predict`, for the command, the server and Python alike."""
    if not len(data):
        nothing = np.zeros((0, len(target.classes)))
        return target.columns(nothing, top, target.novelty_of(data, nothing))

    def columns_of(part: Dataset) -> dict[str, np.ndarray]:
        scores = model.score(part)
        return target.columns(target.probabilities(scores), top, target.novelty_of(part, scores))

    parts = _in_parts(model, columns_of, data, run)
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def as_rows(columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """Return a dict of plain values for each row. An empty cell is None."""
    cells = [column.tolist() for column in columns.values()]
    return [
        {name: None if cell != cell else cell for name, cell in zip(columns, row, strict=True)}
        for row in zip(*cells, strict=True)
    ]


def linked_scores(
    model: Model, link: Link, data: Dataset, classes: int, run: Callable = map
) -> np.ndarray:
    """Return `link(model.score(data))`."""
    if not len(data):
        return np.zeros((0, classes))
    parts = _in_parts(model, lambda part: link(model.score(part)), data, run)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _in_parts(model: Model, answer: Callable[[Dataset], Any], data: Dataset, run: Callable) -> list:
    """Return the answer for each part of a table. `run` maps a function over the parts."""
    if isinstance(model, Scorer | Cascade):
        for texts in data.texts.values():
            ACCELERATION.predicting(texts)
    if len(data) <= _ROWS_AT_ONCE:
        return [answer(data)]
    parts = np.array_split(np.arange(len(data)), -(-len(data) // _ROWS_AT_ONCE))
    return list(run(lambda rows: answer(data.take(rows)), parts))


def saved_categories(trained: State, schema: Schema) -> dict[str, Categories]:
    return dict(zip(schema.meta, map(Categories.from_state, trained["categories"]), strict=True))


@contextmanager
def whole_model(path: object) -> Iterator[None]:
    """Refuse an intact archive whose state is not that of a model."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not hold a whole textprior model ({error!r}). Use the file that "
            "`textprior train` wrote."
        ) from error


def _needs_torch(trained: State) -> bool:
    if trained["kind"] in ("bilstm", "transformer"):
        return True
    if trained["kind"] not in ("auto", "linear"):
        raise InputError(f"This is a {trained['kind']!r} model, which needs a newer textprior.")
    return any(kind == "torch encoder" for kind, *_ in trained["model"]["featurizers"])
