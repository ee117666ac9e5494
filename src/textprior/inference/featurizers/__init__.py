"""Fitted featurizers, one kind a file. Importing one lets saved models name it."""

from textprior.inference.featurizers import (
    category,
    encoder,
    length,
    number,
    phrases,
    spelling,
    trees,
    words,
)

__all__ = ["category", "encoder", "length", "number", "phrases", "spelling", "trees", "words"]
