"""The JSON rows of labelling tools, whose bookkeeping must not become a class."""

from textprior.inference.cells import fold
from textprior.runtime.errors import InputError
from textprior.table.options import Reading

_REFUSED = (
    "{count} that Prodigy marks as rejected or ignored, the first at line {line}, will count as "
    "unlabelled. To learn which suggestions were accepted, use --label answer."
)


def plain_row(row: dict, line: int, reading: Reading) -> dict:
    nested = "annotations" in row and isinstance(row.get("data"), dict)
    if nested and not reading.wants("data") and reading.wanted[0] not in row:
        raise InputError(
            "this is Label Studio's full JSON export, which nests its texts and labels. "
            "Export the project as JSON-MIN or CSV instead."
        )
    if "_task_hash" in row and row.get("answer") in ("reject", "ignore"):
        return _without_refused_label(row, line, reading)
    # spaCy gives each label a score.
    cats = row.get("cats")
    scored = isinstance(cats, dict) and all(isinstance(s, int | float) for s in cats.values())
    if cats and scored and "cats" in map(fold, reading.wanted):
        return row | {"cats": [label for label, score in cats.items() if score >= 0.5]}
    return row


def _without_refused_label(row: dict, line: int, reading: Reading) -> dict:
    """The row stays, so that `predict` answers it."""
    keys = ["label", "accept", *(["answer"] if row["answer"] == "ignore" else [])]
    if void := [key for key in keys if key in row and reading.wants(key)]:
        reading.remark(line, "row", _REFUSED)
    return row | dict.fromkeys(void)
