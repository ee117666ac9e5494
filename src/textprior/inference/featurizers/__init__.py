"""Fitted featurizers, one kind a file. Importing one lets saved models name it."""

from textprior.inference.featurizers import (
    category,
    encoder,
    number,
    spelling,
    trees,
    words,
)

__all__ = ["category", "encoder", "number", "spelling", "trees", "words"]
