"""The two sources of training rows: in memory, and spooled on disk."""
