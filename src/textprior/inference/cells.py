"""What one cell says, whatever type a format or a frame gave it."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from textprior.inference.folding import normalize

_WHOLE = re.compile(r"-?(?:0|[1-9][0-9]*)\.0+")
_LIST = re.compile(r"""\[\s*(?:["'0-9-].*)?\]""", re.DOTALL)


def plain(value: Any) -> Any:
    """A NumPy, pandas or Python value as plain Python; every spelling of "missing" is None."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.floating):
        value = float(str(value))  # float32's 0.1 is 0.1, not 0.10000000149
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return None if value != value else value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    return None if type(value).__name__ in ("NAType", "NaTType") else value


def as_text(value: Any) -> str | None:
    """A plain value as a string: 2.0 is `2`, True is `true`, and a list or a dict is JSON."""
    if value is None or (type(value) is str and (value.isascii() or value.isprintable())):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if value != value:
            return None
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    # Half of a surrogate pair, as in a tweet cut inside an emoji, has no UTF-8 form.
    return str(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def tidy(value: Any) -> str:
    """A value as a trimmed, composed string, which is empty if the value is missing."""
    text = value if type(value) is str else as_text(value) or ""
    return normalize("NFC", text.strip())


def fold(name: str) -> str:
    """The form in which column names are compared."""
    return tidy(name).casefold()


def ids_in(value: Any, separator: str | None = None) -> list[str]:
    """The distinct ids in one cell of a metadata column."""
    if type(value) is str and not separator and value[:1] != "[":
        return [_one_spelling(text)] if (text := normalize("NFC", value.strip())) else []
    if isinstance(value, str) and value.startswith("["):
        value = written_list(value)
    texts = [tidy(item) for item in value] if isinstance(value, list) else [tidy(value)]
    if separator:
        texts = [part.strip() for text in texts for part in text.split(separator)]
    return list(dict.fromkeys([_one_spelling(text) for text in texts if text]))


def _one_spelling(text: str) -> str:
    """pandas writes 2 as `2.0` in a column with gaps, and each program has its own `TRUE`."""
    if text in ("True", "TRUE", "False", "FALSE"):
        return text.lower()
    return text.partition(".")[0] if "." in text and _WHOLE.fullmatch(text) else text


def written_list(text: str) -> Any:
    """A list column saved as CSV holds `["a", "b"]` or `['a', 'b']`."""
    if not _LIST.fullmatch(text):
        return text
    for parse in (json.loads, _python_list):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = parse(text)
            if type(items) is list and all(isinstance(i, str | int | float | None) for i in items):
                return items
    return text


def _python_list(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):
        # NumPy prints ['a' 'b'], which Python would read as one string.
        return ast.literal_eval(re.sub(r"'\s+'", "', '", text))
