"""Word groups, one builder a file."""
