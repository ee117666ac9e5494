"""How the page reads what is typed into a metadata field, and what it suggests typing."""

from typing import Any

from textprior.training.trained import Trained

_MOST_SUGGESTIONS = 50


def describe_field(trained: Trained, field: str, text: str) -> dict[str, Any]:
    """Return the values in `text`, whether training saw each, and the field's commonest values."""
    categories = trained.categories[field]
    # The model does not record that a column came as lists, but then it has more values than rows.
    rows = trained.describe()["training"]["rows"]
    is_list = field in trained.schema.multi or bool(categories.counts.sum() > rows)

    values = [text.strip()] if text.strip() else []
    if values and (field in trained.schema.multi or not all(_seen(trained, field, values))):
        parts = _parts(trained, field, text)
        if is_list or all(_seen(trained, field, parts)):
            values = parts

    # A value of a single row is no help as a suggestion, and may identify somebody.
    shown = min(_MOST_SUGGESTIONS, int((categories.counts > 1).sum()))
    seen = _seen(trained, field, values)
    return {
        "is_list": is_list,
        "values": [{"name": name, "seen": one} for name, one in zip(values, seen, strict=True)],
        "commonest": categories.names[:shown],
    }


def _parts(trained: Trained, field: str, text: str) -> list[str]:
    """Split at the field's separator, and then at commas that are no part of a known value."""
    pieces = _split(text, trained.schema.multi.get(field, ";"))
    parts = []
    for piece, seen in zip(pieces, _seen(trained, field, pieces), strict=True):
        parts += [piece] if seen else _split(piece, ",")
    return list(dict.fromkeys(parts))


def _split(text: str, separator: str) -> list[str]:
    return [piece.strip() for piece in text.split(separator) if piece.strip()]


def _seen(trained: Trained, field: str, values: list[str]) -> list[bool]:
    if not values:
        return []
    blank = dict.fromkeys(trained.schema.columns)
    data = trained.schema.dataset([{**blank, field: value} for value in values])
    return (~trained.categories[field].unseen(data.fields[field])).tolist()
