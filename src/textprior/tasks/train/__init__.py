"""Training a model on a table."""
