"""`auto` for a table that is larger than memory, fitted in passes over it."""
