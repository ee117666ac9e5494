"""Errors, progress, the time budget, jobs, atomic writes and the archive format."""
