"""What the user says about a file, and what every reader needs to know."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from textprior.inference.rows import fold
from textprior.runtime.display import counted
from textprior.runtime.errors import InputError, warn

# A batch ends at this many characters too, so that long texts do not swell it.
BATCH_CHARACTERS = 16_000_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file.

    format, encoding: None detects them.
    columns: the names, for a file with no header.
    labels: the column that holds several labels a row. An empty cell there is "" and not null.
    """

    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None
    skip_bad_rows: bool = False
    labels: str | None = None


@dataclass
class Reading:
    """One file being read. `wanted` are the names by which its header can be known."""

    name: str
    options: ReadOptions
    rows: int
    wanted: Sequence[str]
    _left_out: dict[str, list[int]] = field(default_factory=dict)

    def wants(self, column: str) -> bool:
        return fold(column) in map(fold, self.wanted)

    def has_several_labels(self, column: str) -> bool:
        return self.options.labels is not None and fold(column) == fold(self.options.labels)

    def bad_row(self, line: int, cause: str, fix: str) -> None:
        """Refuse a row, or count it if the user asked to skip such rows."""
        if not self.options.skip_bad_rows:
            raise InputError(
                f"{self.name}, line {line:,}: {cause}. {fix}, or pass --skip-bad-rows."
            )
        self.leave_out(line, "bad row")

    def leave_out(self, line: int, kind: str) -> None:
        self._left_out.setdefault(kind, [line, 0])[1] += 1

    def report(self) -> None:
        """No row is dropped in silence."""
        for kind, (first, count) in self._left_out.items():
            warn(f"{self.name}: skipped {counted(count, kind)}, the first at line {first:,}.")
