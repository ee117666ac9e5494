"""Fitting featurizers: counting, choosing vocabularies, and reading word vectors."""
