"""The names of table formats, and the extensions that stand for them."""

import os
from pathlib import PurePath

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx", "fasttext", "ss", "folder")
_ALIASES = {"tab": "tsv", "ndjson": "jsonl", "pq": "parquet", "xlsm": "xlsx", "ft": "fasttext"}


def is_gzipped(path: str | os.PathLike[str]) -> bool:
    return PurePath(path).suffix.lower() == ".gz"


def format_of(path: str | os.PathLike[str]) -> str | None:
    """The format that a file's extension names, in any case and under a .gz."""
    extension = PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix[1:]
    return extension if extension in FORMATS[:-1] else _ALIASES.get(extension)
