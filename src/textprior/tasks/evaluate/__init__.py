"""Scoring a model on labelled rows, and its report."""
