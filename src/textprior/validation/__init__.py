"""Splits, metrics, calibration and significance."""
