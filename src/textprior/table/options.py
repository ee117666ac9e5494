"""What the user says about a file, and what every reader needs to know."""

from collections.abc import Sequence
from dataclasses import dataclass

from textprior.inference.cells import fold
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


class Reading:
    """One file being read. `wanted` are the columns that will be used, the text first."""

    def __init__(
        self, name: str, options: ReadOptions, rows: int, wanted: Sequence[str] | None
    ) -> None:
        self.name, self.options, self.rows = name, options, rows
        self.wanted, self._needs_all = wanted or ("text", "label"), not wanted
        self._wanted = set(map(fold, self.wanted))
        self._parents = {w[:i] for w in self._wanted for i, mark in enumerate(w) if mark == "."}
        self._remarks: dict[tuple[str, str], list[int]] = {}

    def wants(self, column: str) -> bool:
        """Whether it is wanted, or holds a nested key that is."""
        return (name := fold(column)) in self._wanted or name in self._parents

    def needs(self, column: str) -> bool:
        return self._needs_all or self.wants(column)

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
        self.remark(line, kind, "skipped {count}, the first at line {line}.")

    def remark(self, line: int, noun: str, template: str) -> None:
        """Count one more for a warning, whose template takes the `count` and the first `line`."""
        self._remarks.setdefault((noun, template), [line, 0])[1] += 1

    def report(self) -> None:
        """No row is dropped or changed in silence."""
        for (noun, template), (first, count) in self._remarks.items():
            warn(f"{self.name}: {template.format(count=counted(count, noun), line=f'{first:,}')}")
