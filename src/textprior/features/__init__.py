"""Tokens, n-grams, word vectors and category codes."""
