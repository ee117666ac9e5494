"""The user's list of classes, with any descriptions of them.

Names and descriptions are texts to learn from, but they are not rows. No split holds them out, so
no score or threshold rests on them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import regex

from textprior.inference.cells import fold, text_in, tidy
from textprior.inference.rows import find_column
from textprior.labels.base import LabelKind
from textprior.labels.cells import label_columns, label_key
from textprior.runtime.display import counted, listed
from textprior.runtime.errors import InputError, Parameter, about, warn
from textprior.table.frames import as_frame
from textprior.table.options import ReadOptions
from textprior.table.read import read_table

# So a listed class is neither taken for an id, nor warned of for having a single row.
_ROWS_OF_A_LISTED_CLASS = 2
_NAME_WORD = regex.compile(r"\p{Lu}?[\p{Ll}\p{Lo}\p{Lm}\p{M}']+|\p{Lu}+(?!\p{Ll})|\d+")
_MEANINGFUL = regex.compile(r"\p{L}{3}|\p{Lo}")
# These say nothing of a text.
_PLACEHOLDERS = frozenset(
    {"label", "class", "category", "cat", "cluster", "group", "topic", "type", "code", "intent"}
    | {"true", "false", "yes", "other", "others", "none", "misc", "unknown"}
)


@dataclass(frozen=True)
class ClassTexts:
    """Texts that stand for classes: each one's words, its class, and whether it is the name."""

    texts: list[str]
    classes: np.ndarray
    is_name: np.ndarray

    @classmethod
    def of_names(cls, names: Sequence[str]) -> Self:
        """Return those names that say something of their class."""
        texts = list(map(name_as_text, names))
        # A name that several classes share, such as that of "sku-1" and "sku-2", tells none apart.
        stems = [regex.sub(r"\d+", "", text) for text in texts]
        uses = Counter(stems)
        named = [place for place, stem in enumerate(stems) if stem and uses[stem] == 1]
        return cls([texts[k] for k in named], np.array(named, np.int64), np.ones(len(named), bool))

    def __len__(self) -> int:
        return len(self.texts)

    def with_bare_names(self, names: Sequence[str], wanted: np.ndarray) -> Self:
        """Add the name, telling or not, of each `wanted` class that has no text yet."""
        places = np.setdiff1d(np.flatnonzero(wanted), self.classes)
        return type(self)(
            [*self.texts, *(names[place] for place in places)],
            np.append(self.classes, places),
            np.append(self.is_name, np.ones(len(places), bool)),
        )

    def with_descriptions(self, texts: Sequence[str], classes: Sequence[int]) -> Self:
        return type(self)(
            [*self.texts, *texts],
            np.append(self.classes, np.array(classes, np.int64)),
            np.append(self.is_name, np.zeros(len(texts), bool)),
        )


@dataclass(frozen=True)
class ClassList:
    """The rows of a table of classes. `cells` are their labels, and a text may be empty."""

    cells: pl.Series
    texts: list[str]

    @classmethod
    def read(cls, given: Any, kind: LabelKind, names: Sequence[str], options: ReadOptions) -> Self:
        """Read a file, a frame or a list of names. `names` are the rows' own label columns."""
        with about(Parameter("classes")):
            frame = read_table([given], options) if isinstance(given, str) else _as_table(given)
            cells = kind.as_column(_label_cells(frame, names))
            used = cells.struct.fields if cells.dtype == pl.Struct else [cells.name]
            others = frame.drop(find_column(frame.columns, name) for name in used)
            texts = _descriptions(others) or [""] * len(cells)
            kind.count(cells)  # a bad cell is refused here, with its row
            empty = kind.is_empty(cells)
            if empty.all():
                raise InputError("It names no class. Give a row for each, with its label.")
        if empty.any():
            rows = counted(int(empty.sum()), "row")
            warn(Parameter("classes"), f" has {rows} with an empty label, left out.")
        kept = np.flatnonzero(~empty)
        return cls(cells.gather(kept), [texts[row] for row in kept])

    def labels(self, kind: LabelKind, cells: pl.Series) -> LabelKind:
        """Return the kind with the listed classes, and those of the rows' `cells`."""
        both = kind.count(cells)
        for cell in kind.count(_typed_like(self.cells, cells)):
            both[cell] += _ROWS_OF_A_LISTED_CLASS
        return kind.fit_counts(both, cells)

    def class_texts(self, labels: LabelKind) -> ClassTexts:
        """Return the names and the descriptions. A path in a tree is one more description."""
        pairs = [
            (name_as_text(path), place)
            for place, (path, last) in enumerate(zip(labels.names, labels.short_names, strict=True))
            if path != last
        ]
        pairs += zip(self.texts, labels.encode(self.cells).tolist(), strict=True)
        pairs = [(text, place) for text, place in dict.fromkeys(pairs) if text and place >= 0]
        names = ClassTexts.of_names(labels.short_names)
        return names.with_descriptions([text for text, _ in pairs], [place for _, place in pairs])

    def check(self, labels: LabelKind, texts: ClassTexts, class_rows: np.ndarray) -> None:
        """Name the classes that only the rows have, and those with nothing to learn from."""
        names, places = np.array(labels.names), np.arange(len(labels))
        is_listed = np.isin(places, labels.encode(self.cells))
        if class_rows.any() and not class_rows[is_listed].any():
            raise InputError(
                [
                    Parameter("classes"),
                    f" has labels such as {listed(names[is_listed].tolist(), 3)}",
                ],
                f", and the rows have none of them, but {listed(names[~is_listed].tolist(), 3)}. "
                "Spell the labels alike in both.",
            )
        is_listed[labels.other_classes()] = True  # which is no class, and so need not be
        is_other = np.isin(places, labels.other_classes())
        lacking = names[~is_listed & ~is_other].tolist()
        if lacking:
            warn(
                [Parameter("classes"), f" lacks {listed(lacking, 20)}, which "],
                "the rows have. They are learnt too. Add them to it, or spell them as it does.",
            )
        is_mute = ~np.isin(places, texts.classes) & (class_rows == 0)
        mute = listed(names[is_mute].tolist())
        if np.sum(~is_mute) < 2:
            raise InputError(
                f"Names such as {mute} say nothing of a text, so there is nothing to learn from. ",
                ["Describe each class in a column 'text' of ", Parameter("classes"), "."],
            )
        if is_mute.any():
            warn(
                f"The names {mute} say little, and those classes have no row and no description. ",
                ["Describe them in the column 'text' of ", Parameter("classes"), "."],
            )

    def describe(self, labels: LabelKind, class_rows: np.ndarray) -> dict[str, int]:
        """Return how many classes are listed, how many are described, and how many have no row."""
        places = labels.encode(self.cells)
        described = places[np.array(list(map(bool, self.texts)))]
        return {
            "listed": len(set(places.tolist()) - {-1}),
            "described": len(set(described.tolist()) - {-1}),
            "without_rows": int(np.sum(class_rows == 0)),
        }

    def columns(self) -> dict[str, list]:
        """Return the table as plain JSON, which `read` takes too."""
        if self.cells.dtype == pl.Struct:
            labels = self.cells.struct.unnest().to_dict(as_series=False)
        else:
            labels = {"label": self.cells.to_list()}
        plain = {name: list(map(_as_json, cells)) for name, cells in labels.items()}
        return {**plain, "text": self.texts}


def name_as_text(name: str) -> str:
    """Return "card arrival" for "card_arrival" or "CardArrival", and "" for a code like "A12"."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    telling = any(_MEANINGFUL.search(word) and word not in _PLACEHOLDERS for word in words)
    return " ".join(words) if telling else ""


def _as_table(given: Any) -> pl.DataFrame:
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.lazy().collect()
    if hasattr(given, "columns") and hasattr(given, "items"):  # pandas
        return as_frame(dict(given.items()))
    if isinstance(given, Mapping):
        if any(isinstance(cells, str) for cells in given.values()):
            raise InputError("A dict must hold columns, as in {'label': [...], 'text': [...]}.")
        return as_frame(given)
    if not np.iterable(given):
        raise InputError(f"{given!r} is no table. Give a frame, a path, or a list of names.")
    return as_frame(list(given), text_column="label")


def _label_cells(frame: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """Return the columns that are named as the rows' are, or else the column `label`."""
    present = set(map(fold, frame.columns))
    if len(names) == 1 and (fold(names[0]) not in present or fold(names[0]) == "text"):
        names = ["label"]
    absent = [name for name in names if fold(name) not in present]
    if absent:
        raise InputError(
            f"It has no column {listed(absent)}. Its columns are {listed(frame.columns)}. "
            "Name them in its first row."
        )
    return label_columns(frame, names)


def _descriptions(frame: pl.DataFrame) -> list[str]:
    """Return the column `text` of the table's other columns, if there is one."""
    if "text" in map(fold, frame.columns):
        cells = frame[find_column(frame.columns, "text")].to_list()
        return [text_in(cell).strip() for cell in cells]
    if frame.width:
        warn(
            [Parameter("classes"), " has no column 'text', so only the names are used. If one of "],
            f"{listed(frame.columns)} describes the classes, rename it.",
        )
    return []


def _typed_like(cells: pl.Series, others: pl.Series) -> pl.Series:
    """Return labels that a file gave as text as the rows' numbers, if that changes none."""
    if cells.dtype != pl.String or not others.dtype.is_numeric():
        return cells
    numbers = cells.cast(others.dtype, strict=False)
    is_same = list(map(label_key, numbers.to_list())) == list(map(label_key, cells.to_list()))
    return numbers if is_same else cells


def _as_json(cell: Any) -> Any:
    return cell if isinstance(cell, bool | int | float | str | None) else tidy(cell)
