"""The limits on users' input. docs/reference/inputs.md lists them."""

from textprior.runtime.errors import InputError, RowNumber

MAX_ROW_CHARACTERS = 32_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 10_000
MAX_SINGLE_ROW_CLASSES = 200
MAX_JSON_CHARACTERS = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_VECTOR_DIMENSIONS = 10_000

# A compressed file may grow to FREE_BYTES + MAX_EXPANSION × its size; text grows 3 to 10 times.
FREE_BYTES = 64_000_000
MAX_EXPANSION = 200


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than the limit of {MAX_COLUMNS:,} columns. "
            "Keep only those you need, or check the file's format."
        )


def check_row_length(length: int, name: str, place: int | RowNumber) -> None:
    """Refuse a row that is too long. `place` is its line, or its number among the rows."""
    if length > MAX_ROW_CHARACTERS:
        raise InputError(
            f"{name}, ",
            ["row ", place] if isinstance(place, RowNumber) else f"line {place:,}",
            f": the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
            "Shorten it, or check the file's format and quotes.",
        )


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse a small file that would unpack into all of memory."""
    if unpacked > FREE_BYTES + MAX_EXPANSION * packed:
        raise InputError(
            f"{name} unpacks to more than the limit of {FREE_BYTES // 10**6} MB plus "
            f"{MAX_EXPANSION} times its size. If that is intended, save it uncompressed."
        )
