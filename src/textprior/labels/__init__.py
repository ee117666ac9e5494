"""What a label is: one file for each kind, and what the kinds share."""
