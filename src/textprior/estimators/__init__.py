"""The public estimators. Each of their methods calls one task."""
