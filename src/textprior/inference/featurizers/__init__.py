"""Fitted featurizers, one kind a file. Importing one lets saved models name it."""

from textprior.inference.featurizers import (
    category,
    length,
    number,
    phrases,
    spelling,
    trees,
    words,
)

__all__ = ["category", "length", "number", "phrases", "spelling", "trees", "words"]
