"""Fitted featurizers, one kind a file. Importing one lets saved models name it."""

from textprior.inference.featurizers import category, length, phrases, spelling, words

__all__ = ["category", "length", "phrases", "spelling", "words"]
