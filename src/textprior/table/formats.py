"""The names of table formats, and the extensions and first bytes that stand for them."""

import os
import re
from pathlib import PurePath

from textprior.runtime.errors import InputError

TABLE_FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "arrow", "xlsx")
_FILE_FORMATS = (*TABLE_FORMATS, "fasttext", "ss", "eml", "mbox")
FORMATS = (*_FILE_FORMATS, "folder")
_ALIASES = {
    "tab": "tsv",
    "ndjson": "jsonl",
    "pq": "parquet",
    "feather": "arrow",
    "ipc": "arrow",
    "arrows": "arrow",
    "xlsm": "xlsx",
    "ft": "fasttext",
    "mbx": "mbox",
}

ARROW_FILE = b"ARROW1\0\0"
_SIGNATURES = {
    b"PK\x03\x04": "zip",
    b"PK\x05\x06": "zip",
    b"PAR1\x15": "parquet",
    ARROW_FILE: "arrow",
    b"\xff\xff\xff\xff": "arrow",
}
_SAVE = "Save the table as CSV or Parquet."
_UNREAD = {
    rb"\xd0\xcf\x11\xe0": (
        "an old or password-protected Excel file, or an Outlook message. "
        "Save it as xlsx, CSV or eml."
    ),
    rb".{257}ustar[\0 ]": "a tar archive. Unpack it, and name the files or the folder.",
    rb"\x80[\x04\x05]\x95|\x80[\x02\x03][c\]}(]": f"a Python pickle. {_SAVE}",
    rb"SQLite format 3\0": f"an SQLite database. {_SAVE}",
    rb".{8}DUCK.\0": f"a DuckDB database. {_SAVE}",
    rb"\x93NUMPY": f"a NumPy array. {_SAVE}",
    rb"\x89HDF": f"an HDF5 file. {_SAVE}",
    rb"Obj\x01": f"an Avro file. {_SAVE}",
    rb"ORC[\0-\x08\x11]": f"an ORC file. {_SAVE}",
    rb"FEA1\0": f"a Feather file of version 1. {_SAVE}",
    rb"\$FL[23]@": f"an SPSS file. {_SAVE}",
    rb"<stata_dta>": f"a Stata file. {_SAVE}",
    rb"\0{12}\xc2\xea\x81": f"a SAS file. {_SAVE}",
    rb"(?:RDX[23]\n)?X\n\0\0\0": f"an R data file. {_SAVE}",
    rb"!BDN": "an Outlook data file. Export its mails as mbox or eml.",
    rb"%PDF-": f"a PDF file. {_SAVE}",
}
_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX"}


def is_gzipped(path: str | os.PathLike[str]) -> bool:
    return PurePath(path).suffix.lower() == ".gz"


def is_clutter(name: str) -> bool:
    """Return whether an operating system left this in a folder or a zip."""
    return name.startswith(".") or name in _CLUTTER


def format_of(path: str | os.PathLike[str]) -> str | None:
    """Return the format that a file's extension names, in any case and under a .gz."""
    extension = PurePath(PurePath(path).name.lower().removesuffix(".gz")).suffix[1:]
    return extension if extension in _FILE_FORMATS else _ALIASES.get(extension)


def binary_format(head: bytes, name: str) -> str | None:
    """Return the format that a file's first bytes name. One that cannot be read is refused."""
    for signature, advice in _UNREAD.items():
        if re.match(signature, head, re.DOTALL):
            raise InputError(f"{name} is {advice}")
    return next((kind for start, kind in _SIGNATURES.items() if head.startswith(start)), None)
