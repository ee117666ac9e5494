"""What the user says about a file, and the limits that docs/reference/inputs.md lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from textprior.inference.cells import fold
from textprior.inference.schema import SavedFormat
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, Parameter, Part, RowNumber, warn

# A batch ends at this many characters too, so that long texts do not swell it.
BATCH_CHARACTERS = 16_000_000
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


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file.

    format, encoding: None detects them.
    columns: the names, for a file with no header.
    labels: the column that holds several labels a row. An empty cell there is "" and not null.
    numbers: the columns of numbers, each with its decimal mark, or None if that is not settled.
    value: the one among them that is to be predicted.
    """

    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None
    skip_bad_rows: bool = False
    labels: str | None = None
    numbers: Mapping[str, str | None] = field(default_factory=dict)
    value: str | None = None

    def may_have_comma(self, column: str) -> bool:
        """Return whether these are numbers that may be read with a decimal comma.

        There a real number must not become the text `1.125`, which would mean 1125.
        """
        marks = [mark for name, mark in self.numbers.items() if fold(name) == fold(column)]
        return any(mark != "." or isinstance(mark, SavedFormat) for mark in marks)


class ReadContext:
    """What the readers know about one file, and the warnings that they gather.

    rows: the most in a batch.
    wanted: the columns that will be used, the text first.
    """

    def __init__(
        self, name: str, options: ReadOptions, rows: int, wanted: Sequence[str] | None
    ) -> None:
        self.name = name
        self.options = options
        self.rows = rows
        self.wanted = wanted or ("text", "label")
        self.asked = wanted
        self._wanted = set(map(fold, self.wanted))
        self._parents = {w[:i] for w in self._wanted for i, mark in enumerate(w) if mark == "."}
        self._remarks: dict[tuple[str, str], list] = {}

    def wants(self, column: str) -> bool:
        """Return whether the column is wanted, or holds a nested key that is."""
        name = fold(column)
        return name in self._wanted or name in self._parents

    def needs(self, column: str) -> bool:
        return not self.asked or self.wants(column)

    def has_several_labels(self, column: str) -> bool:
        return self.options.labels is not None and fold(column) == fold(self.options.labels)

    def bad_row(self, line: int, cause: str, fix: Part) -> None:
        """Refuse a row, or count it if the user asked to skip such rows."""
        if not self.options.skip_bad_rows:
            skip = Parameter("skip_bad_rows", True)
            raise InputError(f"{self.name}, line {line:,}: {cause}. ", fix, ", or pass ", skip, ".")
        self.leave_out(line, "bad row")

    def leave_out(self, line: int, kind: str) -> None:
        self.remark(line, kind, "skipped {count}, the first at line {first:,}.")

    def remark(self, place: int | str, noun: str, template: str, *advice: Part) -> None:
        """Count one more for a warning, whose template takes the `count` and the `first` place."""
        self._remarks.setdefault((noun, template), [0, place, advice])[0] += 1

    def report(self) -> None:
        """Give the warnings, so that no row is dropped or changed in silence."""
        for (noun, template), (count, first, advice) in self._remarks.items():
            remark = template.format(count=counted(count, noun), first=first)
            warn(f"{self.name}: {remark}", advice)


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
