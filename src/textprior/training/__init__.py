"""Fitting `auto` and `linear`, and the planning that all models share."""
