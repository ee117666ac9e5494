"""The classes of a table, from the counts of its label cells."""

from collections import Counter

import polars as pl

from textprior.runtime.display import quoted
from textprior.runtime.errors import warn
from textprior.table.frames import as_series
from textprior.table.labels import LabelSet, matches
from textprior.table.multilabels import MultiLabelSet
from textprior.tasks.train.selection import Selection
from textprior.training.settings import Settings


def label_set_of(
    counts: Counter, sample: pl.Series, settings: Settings, selection: Selection
) -> LabelSet:
    if several := settings.multilabel:
        separator = several if isinstance(several, str) else None
        return MultiLabelSet.of_tally(counts, sample, separator, selection.ignore_labels)
    cells = as_series(list(counts), sample.name)  # of one type, though the files' may differ
    for value in selection.ignore_labels:
        if not matches(cells, [value]).any():
            warn(f"No row has the label {quoted(value)}, which --ignore-label names.")
    kept: Counter = Counter()
    ignored = matches(cells, selection.ignore_labels)
    for cell, rows, out in zip(cells.to_list(), counts.values(), ignored, strict=True):
        if not out:
            kept[cell] += rows
    return LabelSet.of_counts(kept, settings.order, sample.name)
