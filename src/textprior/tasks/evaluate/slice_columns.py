"""Reading the column of `evaluate --by`, which the model need not know."""

import re
from datetime import date
from typing import Any

import numpy as np

from textprior.inference.cells import plain, tidy
from textprior.inference.dates import checked_format, read_dates, settle_format
from textprior.inference.numbers import read_numbers
from textprior.inference.rows import cells_by_column, fold
from textprior.inference.schema import Schema, read_ids
from textprior.runtime.errors import InputError
from textprior.tasks.evaluate.slices import Slices

_DATE = re.compile(
    r"(\d{4}-[01]\d|\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([ T]\d.*)?"
)
_DECIMAL = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")
_FEW_VALUES = 20


class SliceColumn:
    """The model's reading of a column holds. Another is settled by its first written cells."""

    def __init__(self, given: str, schema: Schema) -> None:
        name, format = split_format(given)
        self._schema, self._format = schema, checked_format(format, name)
        self.name = next((own for own in schema.columns if fold(own) == fold(name)), name)
        self._measured = format is None and self.name in (*schema.number, *schema.date)
        self._settled = format is not None or self.name in schema.columns
        self.slices = Slices(self.name)
        if format is not None or self.name in schema.date:
            self.slices.kind = "period"
        elif self.name in schema.number:
            self.slices.kind = "range"

    def read(self, frame: Any, first_row: int) -> np.ndarray:
        """The cells, as `Slices.add` takes them."""
        try:
            # A bare list of texts would be taken for whichever column is named first.
            _, cells = cells_by_column(frame, [self._schema.text[0], self.name])
            if not self._settled:
                self._settle(cells)
            if self._measured:
                return self._schema.values(self.name, cells, first_row)
            if self._format is not None:
                return read_dates(cells, self.name, self._format, first_row)
            if self.slices.kind == "range":
                return read_numbers(cells, self.name, ".", first_row)
            return read_ids(cells, self._schema.multi.get(self.name))
        except InputError as error:
            raise InputError(f"--by: {error}".replace("--date", "--by")) from None

    def _settle(self, cells: list) -> None:
        written = {text: cell for cell in map(plain, cells) if (text := tidy(cell))}
        self._settled = bool(written)
        if not written:
            return
        if all(isinstance(cell, date) or _DATE.fullmatch(text) for text, cell in written.items()):
            self.slices.kind, self._format = "period", settle_format(cells, self.name)
        # A few decimals may be versions, and whole numbers may be ids.
        elif len(written) > _FEW_VALUES and all(map(_DECIMAL.fullmatch, written)):
            whole = all(float(text).is_integer() for text in written)
            self.slices.kind = "value" if whole else "range"


def split_format(given: object) -> tuple[str, str | None]:
    """The two parts of `COL` or `COL=FORMAT`."""
    if not isinstance(given, str) or not given.partition("=")[0].strip():
        raise InputError(f"by is {given!r}. Give the name of a column, or a list of names.")
    name, _, format = given.partition("=")
    return name.strip(), format or None
