"""Users' files and frames in, one Dataset out; predictions back to files."""
