"""Training on files that are larger than memory: when it is needed, and reading them for it."""
