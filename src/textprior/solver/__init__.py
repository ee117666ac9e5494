"""Convex solvers for structured penalties. They know nothing of text."""
