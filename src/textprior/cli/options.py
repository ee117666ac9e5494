"""Options that several commands share."""

import csv
import functools
import inspect
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textprior.runtime.display import quoted
from textprior.runtime.errors import InputError

if TYPE_CHECKING:
    from textprior.table.read import ReadOptions

_TABLES = "a table, a folder per class, or - for standard input"
_NAME_AND_VALUE = re.compile(r'((?:"[^"]*"|[^=])*)(.*)', re.DOTALL)
_QUOTED = re.compile(r'(?:"[^"]*")+')


def option(*names: str, value: str | None = None, help: str, **more: Any) -> Any:
    """Return a typer option, whose `value` is shown in the help as a placeholder."""
    return typer.Option(*names, metavar=value, help=help, **more)


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file from train.")]
Table = Annotated[str, typer.Argument(metavar="DATA", help=f"The rows: {_TABLES}.")]
Tables = Annotated[list[str], typer.Argument(metavar="DATA", help=f"Each is {_TABLES}.")]
OptionalTables = Annotated[
    list[str] | None, typer.Argument(metavar="DATA", help=f"Each is {_TABLES}.")
]
AsJson = Annotated[bool, option("--json", help="Print the result as JSON.")]
DryRun = Annotated[bool, option("--dry-run", help="Show the data and the memory needed, and stop.")]
Report = Annotated[Path | None, option(value="FILE.html", help="Also write an HTML report.")]
Raw = Annotated[bool, option("--raw", help="In CSV, do not mark cells that look like formulas.")]
Cluster = Annotated[str | None, option(value="ADDRESS", help="A Dask scheduler to run jobs on.")]


@dataclass(frozen=True)
class ReadingFlags:
    """How to read a table. A command takes these options as one parameter, `reading`."""

    format: Annotated[
        str | None, option("--format", value="NAME", help="The format, such as csv or jsonl.")
    ] = None
    encoding: Annotated[
        str | None, option(value="NAME", help="The encoding, such as utf-8 or cp1252.")
    ] = None
    columns: Annotated[
        str | None, option(value="A,B,C", help="Column names, for a file with no header.")
    ] = None
    skip_bad_rows: Annotated[
        bool, option("--skip-bad-rows", help="Leave out malformed rows, and count them.")
    ] = False

    @property
    def flags(self) -> list[str]:
        """The options that were given, as the words of a command."""
        words: list[str] = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value:
                flag = "--" + field.name.replace("_", "-")
                words += [flag] if value is True else [flag, value]
        return words

    @property
    def options(self) -> "ReadOptions":
        from textprior.table.read import ReadOptions

        return ReadOptions(
            format=self.format,
            encoding=self.encoding,
            columns=tuple(split_list(self.columns)) or None,
            skip_bad_rows=self.skip_bad_rows,
        )


def split_list(values: str | list[str] | None) -> list[str]:
    """Return the items of `A,B`, or of a repeated option. As in CSV, `"A,B"` is one item."""
    given = [values] if isinstance(values, str) else values or []
    rows = (row for value in given for row in csv.reader([value], skipinitialspace=True))
    try:
        return [item.strip() for row in rows for item in row if item.strip()]
    except csv.Error:
        raise InputError(
            f"Cannot read the list {quoted(','.join(given))}. Separate its items with commas, and "
            "put one that has a comma or a line break in double quotes: 'a,\"b, c\"'."
        ) from None


def split_pair(pair: str, flag: str, example: str) -> tuple[str, str]:
    """Return the two sides of `NAME=VALUE`, or refuse it with an example."""
    name, value = name_and_value(pair)
    if value is None or not name:
        raise InputError(f"{flag} got {pair!r}, but takes NAME=VALUE, as in {flag} {example}.")
    return name, value


def name_and_value(text: str) -> tuple[str, str | None]:
    """Return the sides of `NAME[=VALUE]`. A name in double quotes may hold `=` itself."""
    name, value = _NAME_AND_VALUE.findall(text)[0]
    name = name.strip()
    if _QUOTED.fullmatch(name):
        name = name[1:-1].replace('""', '"').strip()
    return name, value[1:] if value else None


def named_values(values: list[str] | None) -> dict[str, str | None]:
    """Return the items of a repeated option that takes `A,B` or `NAME=VALUE`."""
    found: dict[str, str | None] = {}
    for given in values or []:
        name, value = name_and_value(given)
        if value is None:
            found.update(dict.fromkeys(split_list(given)))
        else:
            found[name] = value
    return found


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | str | None]) -> None:
    """Refuse, before the work starts, an output that is unwritable or would replace an input."""
    from textprior.runtime.atomic import check_writable

    taken = {os.path.realpath(path) for path in inputs if path is not None}
    for path in filter(None, outputs):
        check_writable(path)
        if os.path.realpath(path) in taken:
            raise InputError(f"{path} is named twice, and writing would replace it. Rename one.")
        taken.add(os.path.realpath(path))


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter of a command as one option per field."""
    own = inspect.signature(command).parameters
    groups = {name: item.annotation for name, item in own.items() if is_dataclass(item.annotation)}
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, item in own.items()
        for parameter in (
            inspect.signature(item.annotation).parameters.values() if name in groups else [item]
        )
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {
            name: group(**{field.name: values.pop(field.name) for field in fields(group)})  # type: ignore[operator]
            for name, group in groups.items()
        }
        command(**values, **built)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
